package gate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const keepsItsProgram = "may change the images or the resources"

var otherImage = client.RawPatch(types.JSONPatchType, []byte(`[{"op":"replace","path":"/spec/containers/0/image","value":"mine"}]`))

// namespaceAdmin returns a client that has the role admin in one namespace, and no other.
func (w *world) namespaceAdmin(namespace string) client.Client {
	w.Helper()
	w.create(&rbacv1.RoleBinding{
		ObjectMeta: in(namespace, "tenant"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "admin"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: namespace}},
	})
	config := rest.CopyConfig(w.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: namespace}
	c, err := client.New(config, client.Options{})
	w.Must(err)
	w.Eventually(func() error { return c.List(w.Context(), &corev1.PodList{}, client.InNamespace(namespace)) })
	return c
}

func TestMigrationIsRecoveredAtFullQuota(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("pods=1", "berth.dev/order=strict")
		m := w.booted(ns, "a", 1, "1Gi")
		w.waits(w.pod(ns, "ahead", ""), "exceeded quota")
		w.step(m.Migrate, m.Recover)
		job, pods := kubevirt.NewRecovery(m.Migration), &corev1.PodList{}
		w.Eventually(func() error {
			w.Must(w.Client.List(w.Context(), pods, client.InNamespace(ns), client.MatchingLabels{"job-name": job.Name}))
			return verify.Equal("pods of the Job", len(pods.Items), 1)
		})
		pod := &pods.Items[0]
		w.released(pod)
		w.uses(q, "pods=1")

		tenant := w.namespaceAdmin(ns)
		w.denied(tenant.Patch(w.Context(), job.DeepCopy(), merge(`{"spec":{"parallelism":9}}`)), onlyKubeVirt)
		w.Must(tenant.Patch(w.Context(), job.DeepCopy(), merge(`{"metadata":{"labels":{"team":"mine"}}}`)))
		w.denied(tenant.Patch(w.Context(), pod, otherImage), keepsItsProgram)
		job.Name = "copy"
		w.denied(tenant.Create(w.Context(), job), onlyKubeVirt)
		w.denied(tenant.Create(w.Context(), &corev1.Pod{ObjectMeta: in(ns, "copy"), Spec: job.Spec.Template.Spec}), "only the Job controller may")
	})
}
