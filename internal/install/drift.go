package install

import (
	"context"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
)

// Watch calls changed whenever one of the objects that Apply writes is edited or deleted, until the
// context ends.
func (a Admission) Watch(ctx context.Context, client metadata.Interface, changed func()) error {
	type object struct{ resource, name string }
	objects := []object{{"validatingwebhookconfigurations", validateName}}
	for _, name := range []string{guardName, launchersName} {
		objects = append(objects, object{"validatingadmissionpolicies", name}, object{"validatingadmissionpolicybindings", name})
	}
	if a.Gating == GatingPolicy {
		objects = append(objects, object{"mutatingadmissionpolicies", gateName}, object{"mutatingadmissionpolicybindings", gateName})
	} else {
		objects = append(objects, object{"mutatingwebhookconfigurations", gateName})
	}
	var informers sync.WaitGroup
	for _, o := range objects {
		informer := metadatainformer.NewFilteredMetadataInformer(client, admissionv1.SchemeGroupVersion.WithResource(o.resource), metav1.NamespaceAll, 0, nil,
			func(list *metav1.ListOptions) {
				list.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, o.name).String()
			}).Informer()
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, _ any) { changed() }, DeleteFunc: func(any) { changed() }}); err != nil {
			return err
		}
		informers.Go(func() { informer.RunWithContext(ctx) })
	}
	informers.Wait()
	return nil
}
