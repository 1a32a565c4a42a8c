package gate_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func managed(q *quota) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{ObjectMeta: in(q.Namespace, q.Name+"-non-schedulable-resources-managed-rq-x")}
}

func (w *world) managedIs(q *quota, hard string) *corev1.ResourceQuota {
	w.Helper()
	return until(w, managed(q), func(m *corev1.ResourceQuota) error {
		return errors.Join(
			verify.Equal("hard", spelled(m.Spec.Hard), hard), verify.Equal("enforced", spelled(m.Status.Hard), hard),
			verify.Equal("label", m.Labels["aaq.kubevirt.io"], "true"), verify.Equal("owned", metav1.IsControlledBy(m, q), true))
	})
}

func claim(namespace, name, class, size string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: in(namespace, name), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{Requests: amounts("storage=" + size)},
	}}
}

func TestManagedQuota(t *testing.T) {
	inBothModes(t, func(w *world) {
		q := newQuota(w.ungatedNamespace(), "team", "pods=3 secrets=1 requests.storage=5Gi")
		w.create(q)
		ns, m := q.Namespace, w.managedIs(q, "requests.storage=5Gi secrets=1")
		w.Eventually(func() error {
			return denial(w.Client.Create(w.Context(), claim(ns, "large", "", "6Gi"), client.DryRunAll), "exceeded quota")
		})
		w.create(&corev1.Secret{ObjectMeta: in(ns, "one")}, claim(ns, "data", "", "2Gi"))
		w.denied(w.Client.Create(w.Context(), &corev1.Secret{ObjectMeta: in(ns, "two")}), "exceeded quota")
		w.uses(q, "pods=0 requests.storage=2Gi secrets=1")

		w.patch(m, `{"metadata":{"labels":null},"spec":{"hard":{"secrets":"9"}}}`)
		w.remove(w.managedIs(q, "requests.storage=5Gi secrets=1"))
		w.managedIs(q, "requests.storage=5Gi secrets=1")

		// Native quota cannot change its scopes.
		w.patch(q, `{"spec":{"hard":{"pods":null,"secrets":null},"scopes":["VolumeAttributesClass"]}}`)
		w.Must(verify.Equal("scopes", fmt.Sprint(w.managedIs(q, "requests.storage=5Gi").Spec.Scopes), "[VolumeAttributesClass]"))

		w.patch(q, `{"spec":{"hard":{"pods":"1","requests.storage":null},"scopes":null}}`)
		w.gone(m)
		w.patch(q, `{"spec":{"hard":{"secrets":"2"}}}`)
		w.managedIs(q, "secrets=2")
		w.remove(q)
		w.gone(m)
	})
}

func TestManagedQuotaThatCannotBeWritten(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns := w.namespace()
		policy := w.refuse(ns, "resourcequotas", admissionv1.Create, "false")
		w.Eventually(func() error {
			return verify.Contains(fmt.Sprint(w.Client.Create(w.Context(), &corev1.ResourceQuota{ObjectMeta: in(ns, "probe")}, client.DryRunAll)), "house rules")
		})
		// The longest name leaves no room for the suffix.
		q := newQuota(ns, strings.Repeat("n", 253), "secrets=1")
		w.create(q, &corev1.Secret{ObjectMeta: in(ns, "one")})
		until(w, q, func(q *quota) error { return enforced(q.Status.QuotaOverview, metav1.ConditionFalse, "house rules") })
		w.remove(policy)
		w.Must(enforced(w.uses(q, "secrets=1").Status.QuotaOverview, metav1.ConditionTrue))
	})
}

func TestClusterQuotaCountsObjects(t *testing.T) {
	inBothModes(t, func(w *world) {
		label, q := w.sharedQuota("pods=9")
		members := []string{w.namespace(label), w.namespace(label)}
		existing := &corev1.Secret{ObjectMeta: in(members[0], "existing")}
		w.create(existing)
		w.patch(q, `{"spec":{"quota":{"hard":{"pods":null,"secrets":"4"}}}}`)
		admitted := w.race(20, func(i int) error {
			return w.Client.Create(w.Context(), &corev1.Secret{ObjectMeta: in(members[i%2], fmt.Sprint("secret-", i))})
		})
		w.Must(verify.Equal("admitted", admitted, 3))
		w.clusterUses(q, "secrets=4")
		w.create(&corev1.Secret{ObjectMeta: in(w.namespace(), "outside")})

		w.remove(existing)
		w.clusterUses(q, "secrets=3")
		w.create(&corev1.Secret{ObjectMeta: in(members[1], "in-its-place")})
	})
}

func TestClusterQuotaOnGrowth(t *testing.T) {
	inBothModes(t, func(w *world) {
		class := &storagev1.StorageClass{ObjectMeta: in("", w.unique("fast")), Provisioner: "example.com/none", AllowVolumeExpansion: new(true)}
		w.create(class)
		byClass := class.Name + ".storageclass.storage.k8s.io/requests.storage"
		label, q := w.sharedQuota(byClass + "=6Gi requests.storage=10Gi services.nodeports=1")
		ns := w.namespace(label)

		var claims []*corev1.PersistentVolumeClaim
		for i := range 4 {
			// Only a bound claim can grow.
			c := claim(ns, fmt.Sprint("claim-", i), class.Name, "1Gi")
			c.Spec.VolumeName = w.unique("volume")
			w.create(c, &corev1.PersistentVolume{ObjectMeta: in("", c.Spec.VolumeName), Spec: corev1.PersistentVolumeSpec{
				StorageClassName: class.Name, Capacity: amounts("storage=1Gi"), AccessModes: c.Spec.AccessModes,
				ClaimRef:               &corev1.ObjectReference{Namespace: ns, Name: c.Name},
				PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "none.example.com", VolumeHandle: c.Name}},
			}})
			claims = append(claims, c)
		}
		for _, c := range claims {
			until(w, c, func(c *corev1.PersistentVolumeClaim) error {
				return verify.Equal("phase", c.Status.Phase, corev1.ClaimBound)
			})
		}
		grown := w.race(4, func(i int) error {
			return w.Client.Patch(w.Context(), claims[i], merge(`{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}`))
		})
		w.Must(verify.Equal("grown", grown, 2))
		w.denied(w.Client.Create(w.Context(), claim(ns, "large", "other", "5Gi")), "requests.storage=5Gi", "free: requests.storage=4Gi")

		var services []*corev1.Service
		for i := range 3 {
			services = append(services, &corev1.Service{ObjectMeta: in(ns, fmt.Sprint("service-", i)), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
			w.create(services[i])
		}
		w.Must(verify.Equal("opened", w.race(3, func(i int) error {
			return w.Client.Patch(w.Context(), services[i], merge(`{"spec":{"type":"NodePort"}}`))
		}), 1))
		w.clusterUses(q, byClass+"=6Gi requests.storage=6Gi services.nodeports=1")
	})
}

func TestClusterQuotaBeforeItsCRD(t *testing.T) {
	inBothModes(t, func(w *world) {
		group := w.unique("group") + ".example.com"
		label, q := w.sharedQuota("count/widgets." + group + "=1")
		ns := w.namespace(label)
		w.create(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: in("", "widgets."+group), Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "widgets", Kind: "Widget"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
			}},
		}})
		create := func(name string) error {
			widget := &unstructured.Unstructured{}
			w.Must(widget.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion":"%s/v1","kind":"Widget","metadata":{"namespace":%q,"name":%q}}`, group, ns, name)))
			return w.Client.Create(w.Context(), widget)
		}
		w.Eventually(func() error { return create("one") })
		w.denied(create("two"), "exceeded quota")
		w.clusterUses(q, "count/widgets."+group+"=1")
	})
}
