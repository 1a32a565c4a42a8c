package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
)

// restore puts back the service account, the Service and the number of replicas. A Deployment with no
// replicas has been stopped on purpose, which is how every uninstall begins, so nothing is put back then.
func (o *Operator) restore(ctx context.Context, d *appsv1.Deployment) error {
	if *d.Spec.Replicas == 0 || d.DeletionTimestamp != nil {
		return nil
	}
	return errors.Join(o.restoreAccount(ctx, d), o.restoreService(ctx, d), o.restoreReplicas(ctx, d))
}

// restoreAccount works only while the API server still has the controller's token in its cache, since
// the token has ended with the account.
func (o *Operator) restoreAccount(ctx context.Context, d *appsv1.Deployment) error {
	if only[corev1.ServiceAccount](o.accounts) != nil {
		return nil
	}
	return o.recreate(ctx, "service account", &corev1.ServiceAccount{ObjectMeta: beside(d, install.ServiceAccount, nil)})
}

func (o *Operator) restoreService(ctx context.Context, d *appsv1.Deployment) error {
	wanted, stored := install.ServiceSpec(), only[corev1.Service](o.services)
	if stored == nil {
		return o.recreate(ctx, "Service", &corev1.Service{ObjectMeta: beside(d, install.Controller, install.ControllerLabels), Spec: wanted})
	}
	if rolling(d) || routesAlike(stored.Spec, wanted) {
		return nil
	}
	service := stored.DeepCopy()
	service.Spec = wanted // the API server keeps the cluster IP
	return restored("Service", o.Client.Update(ctx, service, install.FieldOwner))
}

func routesAlike(a, b corev1.ServiceSpec) bool {
	return a.Type == b.Type && maps.Equal(a.Selector, b.Selector) && slices.Equal(a.Ports, b.Ports) && slices.Equal(a.ExternalIPs, b.ExternalIPs)
}

func (o *Operator) restoreReplicas(ctx context.Context, d *appsv1.Deployment) error {
	if rolling(d) || *d.Spec.Replicas == install.Replicas {
		return nil
	}
	scaled := d.DeepCopy()
	scaled.Spec.Replicas = new(int32(install.Replicas))
	// The lock keeps this from undoing an uninstall that has just begun.
	patch := client.MergeFromWithOptions(d, client.MergeFromWithOptimisticLock{})
	return restored("number of replicas", o.Client.Patch(ctx, scaled, patch, install.FieldOwner))
}

// rolling reports whether replicas are being replaced. Edits are left alone meanwhile, since they may be
// those of the next release.
func rolling(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < d.Status.Replicas
}

// recreate takes an object that exists for one that the cache has yet to show.
func (o *Operator) recreate(ctx context.Context, what string, object client.Object) error {
	return client.IgnoreAlreadyExists(restored(what, o.Client.Create(ctx, object, install.FieldOwner)))
}

func restored(what string, err error) error {
	if err != nil {
		return fmt.Errorf("put back Berth's %s: %w", what, err)
	}
	klog.InfoS("Put back", "what", what)
	return nil
}

// beside returns the metadata of an object that belongs to the same Helm release as the Deployment, if any.
func beside(d *appsv1.Deployment, name string, labels map[string]string) metav1.ObjectMeta {
	const managedBy = "app.kubernetes.io/managed-by"
	object := metav1.ObjectMeta{Namespace: d.Namespace, Name: name, Labels: maps.Clone(labels)}
	if manager := d.Labels[managedBy]; manager != "" {
		metav1.SetMetaDataLabel(&object, managedBy, manager)
	}
	for key, value := range d.Annotations {
		if strings.HasPrefix(key, "meta.helm.sh/") {
			metav1.SetMetaDataAnnotation(&object, key, value)
		}
	}
	return object
}
