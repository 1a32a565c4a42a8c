package install

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
)

// AdmissionRef names an object of admissionregistration.k8s.io.
func AdmissionRef(kind, name string) Ref {
	return Ref{Kind: admissionv1.SchemeGroupVersion.WithKind(kind), Name: name}
}

func policyObjects(name string) []Ref {
	return []Ref{AdmissionRef("ValidatingAdmissionPolicyBinding", name), AdmissionRef("ValidatingAdmissionPolicy", name)}
}

func gatingObjects(gating Gating) []Ref {
	if gating == GatingPolicy {
		return []Ref{AdmissionRef("MutatingAdmissionPolicyBinding", GateName), AdmissionRef("MutatingAdmissionPolicy", GateName)}
	}
	return []Ref{AdmissionRef("MutatingWebhookConfiguration", GateName)}
}

var validationObject = AdmissionRef("ValidatingWebhookConfiguration", ValidateName)

// AdmissionObjects returns what the leader keeps for the given ways of gating.
func AdmissionObjects(ways ...Gating) (refs []Ref) {
	for _, gating := range ways {
		refs = append(refs, gatingObjects(gating)...)
	}
	return slices.Concat(refs, []Ref{validationObject, ReviewWebhook},
		policyObjects(guardName), policyObjects(launchersName), policyObjects(helpersName), policyObjects(fenceName))
}

// Reign returns the objects that belong to one line of leaders. Without them the next leader takes
// itself for the first, and waits for nothing.
func Reign() []Ref {
	return append(policyObjects(fenceName), validationObject, Ref{coordinationv1.SchemeGroupVersion.WithKind("Lease"), Namespace, Controller})
}

// WatchAdmission calls changed whenever one of the AdmissionObjects is edited or deleted, until the
// context ends. It does so at most once a second, in case another controller undoes each repair.
func WatchAdmission(ctx context.Context, client metadata.Interface, gating Gating, changed func()) error {
	var (
		informers sync.WaitGroup
		edited    atomic.Bool
	)
	for _, ref := range AdmissionObjects(gating) {
		resource, _ := meta.UnsafeGuessKindToResource(ref.Kind) // these have regular plurals
		informer := metadatainformer.NewFilteredMetadataInformer(client, resource, metav1.NamespaceAll, 0, nil,
			func(list *metav1.ListOptions) {
				list.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, ref.Name).String()
			}).Informer()
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			UpdateFunc: func(_, _ any) { edited.Store(true) }, DeleteFunc: func(any) { edited.Store(true) },
		}); err != nil {
			return err
		}
		informers.Go(func() { informer.RunWithContext(ctx) })
	}
	wait.Until(func() {
		if edited.Swap(false) {
			changed()
		}
	}, time.Second, ctx.Done())
	informers.Wait()
	return nil
}
