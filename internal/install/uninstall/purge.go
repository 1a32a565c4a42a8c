package uninstall

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
)

var errDeclined = errors.New("nothing was changed")

// announcePurge says what a purge deletes that no install brings back, and asks if it can. data has the
// CRDs and the namespace.
func (c uninstaller) announcePurge(ctx context.Context, data []install.Ref, options Options) error {
	present, err := install.Existing(ctx, c.Client, data)
	if err != nil || len(present) == 0 {
		return err
	}
	var counts []string
	for _, kind := range []struct {
		name string
		list client.ObjectList
	}{
		{"quota", &aaq.ApplicationAwareResourceQuotaList{}},
		{"cluster quota", &aaq.ApplicationAwareClusterResourceQuotaList{}},
		{"device rule", &berth.DeviceRuleList{}},
		{"AAQ object", &aaq.AAQList{}},
	} {
		if err := c.Client.List(ctx, kind.list); err != nil && !install.Absent(err) {
			return err
		}
		switch n := meta.LenList(kind.list); {
		case n == 1:
			counts = append(counts, "1 "+kind.name)
		case n > 1:
			counts = append(counts, fmt.Sprintf("%d %ss", n, kind.name))
		}
	}
	everything := "namespace " + install.Namespace + " with all that is in it"
	if len(counts) > 0 {
		everything = strings.Join(counts, ", ") + " and " + everything
	}
	c.Say("--purge deletes %s. No install brings them back.", everything)
	if options.DryRun || options.Confirm == nil {
		return nil
	}
	agreed, err := options.Confirm("Delete them?")
	if err != nil {
		return fmt.Errorf("%w: %w", errDeclined, err)
	}
	if !agreed {
		return errDeclined
	}
	return nil
}

func (c uninstaller) purge(ctx context.Context, refs []install.Ref) error {
	// The garbage collector cannot follow an owner whose kind is gone.
	var managed corev1.ResourceQuotaList
	if err := c.Client.List(ctx, &managed, client.MatchingLabels{aaq.ManagedLabel: "true"}); err != nil {
		return err
	}
	for _, quota := range managed.Items {
		if owner := metav1.GetControllerOf(&quota); owner != nil && owner.APIVersion == aaq.SchemeGroupVersion.String() {
			refs = append(refs, install.Ref{
				Kind: corev1.SchemeGroupVersion.WithKind("ResourceQuota"), Namespace: quota.Namespace, Name: quota.Name,
			})
		}
	}
	var classes resourceapi.DeviceClassList
	if err := c.Client.List(ctx, &classes, client.HasLabels{berth.RuleLabel}); err != nil && !install.Absent(err) {
		return err
	}
	for _, class := range classes.Items {
		refs = append(refs, install.Ref{Kind: resourceapi.SchemeGroupVersion.WithKind("DeviceClass"), Name: class.Name})
	}
	if err := install.Delete(ctx, c.Client, refs...); err != nil {
		return err
	}
	return c.Await(ctx, func(ctx context.Context) error {
		left, err := install.Existing(ctx, c.Client, refs)
		if len(left) > 0 {
			return fmt.Errorf("%s is still being deleted", left[0])
		}
		return err
	})
}
