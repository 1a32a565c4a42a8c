package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/berth-dev/berth/internal/pool/render"
)

const (
	// manifestRecord is a Secret in kube-system with a key for the digest of each file that has been applied.
	// It is no ConfigMap, since the value of a file's Secret could be guessed from that digest.
	manifestRecord = "berth-manifests"
	// manifestOwner is not that of Berth's own objects, so a manifest can add fields to one of them.
	manifestOwner = client.FieldOwner("berth-manifests")
	// refusalPatience lets the API server catch up with an earlier object, such as a CRD's new schema.
	refusalPatience = 3 * time.Second
)

func (m *Master) appliedManifests(ctx context.Context) ([]string, error) {
	var record corev1.Secret
	err := m.getIfExists(ctx, metav1.NamespaceSystem, manifestRecord, &record)
	// An API server that cannot decrypt Secrets must still be readable, so that it can be mended.
	if apierrors.IsInternalError(err) {
		return nil, nil
	}
	return slices.Sorted(maps.Keys(record.Data)), err
}

func (m *Master) changeManifestRecord(ctx context.Context, limit time.Duration, change func(applied map[string][]byte)) error {
	return Await(ctx, limit, func(ctx context.Context) error {
		record := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: manifestRecord}}
		_, err := controllerutil.CreateOrUpdate(ctx, m.client, record, func() error {
			if record.Data == nil {
				record.Data = map[string][]byte{}
			}
			change(record.Data)
			return nil
		})
		return err
	})
}

// ForgetManifests keeps only the listed ones in the record of what has been applied.
func (m *Master) ForgetManifests(ctx context.Context, limit time.Duration, listed []render.UserManifest) error {
	return m.changeManifestRecord(ctx, limit, func(applied map[string][]byte) {
		maps.DeleteFunc(applied, func(digest string, _ []byte) bool {
			return !slices.ContainsFunc(listed, func(manifest render.UserManifest) bool { return manifest.Digest == digest })
		})
	})
}

// ApplyManifest applies a file's objects in order, and then records that. Each is tried until the limit
// while its kind, its namespace or a webhook is not there yet.
func (m *Master) ApplyManifest(ctx context.Context, limit time.Duration, manifest render.UserManifest) error {
	// This client discovers kinds, and does so anew for one that it does not know. Discovery takes no context.
	config := rest.CopyConfig(m.Config)
	config.Timeout = time.Minute
	discovering, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	for _, object := range manifest.Objects {
		if err := applyPatiently(ctx, discovering, limit, object); err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"), err)
		}
	}
	return m.changeManifestRecord(ctx, limit, func(applied map[string][]byte) { applied[manifest.Digest] = []byte(manifest.Name) })
}

func applyPatiently(ctx context.Context, c client.Client, limit time.Duration, object *unstructured.Unstructured) error {
	var (
		refusal      error
		firstRefused time.Time
	)
	err := Await(ctx, limit, func(ctx context.Context) error {
		err := applyOnce(ctx, c, object.DeepCopy())
		refused := isRefusal(err)
		if render.IsSecret(object) {
			err = withoutValues(err)
		}
		if refused && firstRefused.IsZero() {
			firstRefused = time.Now()
		} else if refused && time.Since(firstRefused) > refusalPatience {
			refusal = err
			return nil
		}
		return err
	})
	return errors.Join(err, refusal)
}

// applyOnce treats namespaces as kubectl does. It drops what an export from another cluster has, and an apply may not.
func applyOnce(ctx context.Context, c client.Client, object *unstructured.Unstructured) error {
	switch namespaced, err := c.IsObjectNamespaced(object); {
	case err != nil:
		return err
	case !namespaced:
		object.SetNamespace("")
	case object.GetNamespace() == "":
		object.SetNamespace(metav1.NamespaceDefault)
	}
	object.SetUID("")
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
	return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), manifestOwner, client.ForceOwnership)
}

// isRefusal reports whether the fault is in the object, so that waiting is of no use.
func isRefusal(err error) bool {
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case err == nil:
		return false
	case apierrors.IsForbidden(err):
		// Controllers have yet to make a new namespace's ServiceAccount, or to count for a new quota.
		return !says("error looking up service account") && !says("status unknown for quota")
	}
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err) || breaksSchema(err)
}

// breaksSchema goes by the text, since the API server gives such an error no reason.
func breaksSchema(err error) bool {
	return strings.Contains(err.Error(), "failed to create typed patch object")
}

// withoutValues replaces what the API server or a webhook has said of a Secret, which may quote it.
func withoutValues(err error) error {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) || apierrors.IsNotFound(err) {
		return err
	}
	status := answer.Status()
	summary := fmt.Sprintf("the API server has answered %d %s", status.Code, status.Reason)
	switch {
	case breaksSchema(err):
		summary = "it has an unknown field, or a value that is no string"
	case strings.Contains(status.Message, "failed calling webhook"):
		summary = "a webhook does not answer"
	case apierrors.IsInvalid(err) && status.Details != nil:
		for _, cause := range status.Details.Causes {
			if cause.Field != "" {
				summary += ", for " + cause.Field
			}
		}
	}
	return errors.New(summary + ". The message is withheld, since it may quote the Secret; kubectl apply --server-side --dry-run=server shows it")
}
