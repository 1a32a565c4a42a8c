package e2e_test

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

var controllerUser = serviceaccount.MakeUsername(install.Namespace, install.ServiceAccount)

func (w *world) controllerConfig() *rest.Config {
	config := rest.CopyConfig(w.Config)
	config.Impersonate.UserName = controllerUser
	return config
}

// asController returns a client that has the controller's rights, and stores nothing.
func (w *world) asController() client.Client {
	w.Helper()
	c, err := install.NewClient(w.controllerConfig())
	w.Must(err)
	return client.NewDryRunClient(c)
}

func (w *world) confined(what string, err error) {
	w.Helper()
	if !apierrors.IsForbidden(err) || verify.Contains(err, "Berth's account may") != nil {
		w.Errorf("%s was not refused by the policy: %v", what, err)
	}
}

func strategic(patch string) client.Patch {
	return client.RawPatch(types.StrategicMergePatchType, []byte(patch))
}

func (w *world) podWritesAreConfined() {
	c, ctx := w.asController(), w.Context()
	w.team("held", 0)
	pod := func(namespace, name, ownerKind string, changes ...func(*corev1.Pod)) *corev1.Pod {
		p := sandbox.NewPod(namespace, name, cpus(1))
		p.Labels, p.Annotations = map[string]string{"app": name}, map[string]string{"note": name}
		p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/other"}}
		if ownerKind != "" {
			// The garbage collector would delete the pod, whose owner does not exist.
			p.Finalizers, p.OwnerReferences = []string{"example.com/keep"}, []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, Name: name, UID: "1", Controller: new(true)}}
		}
		for _, change := range changes {
			change(p)
		}
		w.Must(w.Client.Create(ctx, p))
		return p
	}
	system, waiting := pod(metav1.NamespaceSystem, "system", ""), pod("held", "waiting", "")
	for _, patch := range []string{
		`{"spec":{"containers":[{"name":"` + system.Spec.Containers[0].Name + `","image":"other"}]}}`,
		`{"spec":{"activeDeadlineSeconds":1}}`,
		`{"spec":{"nodeSelector":{"kubernetes.io/hostname":"simulated-1"}}}`,
		`{"spec":{"schedulingGates":null}}`,
		`{"metadata":{"labels":{"app":"other"}}}`,
		`{"metadata":{"labels":null}}`,
		`{"metadata":{"annotations":{"note":null}}}`,
		`{"metadata":{"annotations":{"more":"x"}}}`,
		`{"metadata":{"finalizers":["example.com/keep"]}}`,
	} {
		w.confined(patch, c.Patch(ctx, system.DeepCopy(), strategic(patch)))
	}
	w.Must(c.Patch(ctx, system.DeepCopy(), strategic(`{"metadata":{"annotations":{"berth.dev/receipt":"{}"}}}`)))
	w.Must(c.Patch(ctx, waiting.DeepCopy(), strategic(fmt.Sprintf(`{"spec":{"schedulingGates":[{"name":%q,"$patch":"delete"}]}}`, aaq.SchedulingGate))))
	w.confined("removing every gate", c.Patch(ctx, waiting.DeepCopy(), strategic(`{"spec":{"schedulingGates":null}}`)))

	victim := pod(metav1.NamespaceSystem, "victim", "")
	w.Must(w.Client.Patch(ctx, victim, strategic(fmt.Sprintf(`{"metadata":{"finalizers":["example.com/keep",%q]}}`, batchv1.JobTrackingFinalizer))))
	const withoutFinalizer = `{"metadata":{"annotations":{"berth.dev/evicting":"x"},"$deleteFromPrimitiveList/finalizers":[%q]}}`
	w.Must(c.Patch(ctx, victim.DeepCopy(), strategic(fmt.Sprintf(withoutFinalizer, batchv1.JobTrackingFinalizer))))
	w.Must(c.Patch(ctx, system.DeepCopy(), strategic(fmt.Sprintf(`{"metadata":{"finalizers":[%q]}}`, batchv1.JobTrackingFinalizer))))
	w.confined("removing another finalizer", c.Patch(ctx, victim.DeepCopy(), strategic(fmt.Sprintf(withoutFinalizer, "example.com/keep"))))
	w.confined("removing every finalizer", c.Patch(ctx, victim.DeepCopy(), strategic(`{"metadata":{"finalizers":null}}`)))

	w.Must(c.Delete(ctx, pod("held", "replica", "StatefulSet")))
	w.confined("deleting a waiting pod with no owner", c.Delete(ctx, waiting))
	w.confined("deleting a waiting pod of a ReplicaSet", c.Delete(ctx, pod("held", "other", "ReplicaSet")))
	w.confined("deleting a StatefulSet's pod without the gate", c.Delete(ctx, pod(metav1.NamespaceSystem, "replica", "StatefulSet")))

	released := func(p *corev1.Pod) { p.Spec.SchedulingGates, p.Spec.SchedulerName = nil, "nobody" }
	// To delete a pod in its grace period does nothing and skips admission. The garbage collector leaves one whose owner's version it does not know.
	bound := func(p *corev1.Pod) { p.Spec.NodeName, p.OwnerReferences[0].APIVersion = "simulated-1", "apps/v0" }
	w.Must(c.Delete(ctx, pod(metav1.NamespaceSystem, "unscheduled", "ReplicaSet", released)))
	w.confined("deleting a released pod that nothing makes again", c.Delete(ctx, pod(metav1.NamespaceSystem, "bare", "", released)))
	w.confined("deleting a pod that has a node", c.Delete(ctx, pod(metav1.NamespaceSystem, "bound", "ReplicaSet", released, bound)))

	member := func(name, ownerKind string) *corev1.Pod {
		p := pod(metav1.NamespaceSystem, name, ownerKind)
		w.Must(w.Client.Patch(ctx, p, strategic(`{"metadata":{"annotations":{"berth.dev/gang-size":"2"}}}`)))
		return p
	}
	w.Must(c.Delete(ctx, member("member", "ReplicaSet")))
	w.confined("deleting a gang's pod that nothing makes again", c.Delete(ctx, member("bare-member", "")))

	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "held", Name: "job"}}
	job.Spec.Template.Spec = sandbox.NewPod("", "", cpus(1)).Spec
	w.Must(w.Client.Create(ctx, job))
	const requeued = `"metadata":{"annotations":{"berth.dev/requeued":"{}"}}`
	w.Must(c.Patch(ctx, job.DeepCopy(), strategic(`{`+requeued+`,"spec":{"suspend":true}}`)))
	for _, patch := range []string{`{"spec":{"suspend":true}}`, `{` + requeued + `,"spec":{"parallelism":9}}`, `{"metadata":{"annotations":{"berth.dev/requeued":"{}","more":"x"}}}`} {
		w.confined(patch, c.Patch(ctx, job.DeepCopy(), strategic(patch)))
	}
}

func (w *world) otherWritesAreConfined() {
	c, ctx := w.asController(), w.Context()
	template := func(spec string) error {
		return c.Patch(ctx, &appsv1.Deployment{ObjectMeta: own(install.Controller)}, strategic(`{"spec":{"template":{"spec":`+spec+`}}}`))
	}
	const sidecar = `{"containers":[{"name":"extra","image":"x","securityContext":{"allowPrivilegeEscalation":false%s}%s}]}`
	for _, spec := range []string{
		`{"containers":[{"name":"berth","image":"other"}]}`,
		`{"containers":[{"name":"berth","command":["other"]}]}`,
		`{"initContainers":[{"name":"first","image":"x"}]}`,
		`{"serviceAccountName":"default"}`,
		`{"automountServiceAccountToken":true}`,
		`{"hostPID":true}`,
		`{"volumes":[{"name":"root","hostPath":{"path":"/"}}]}`,
		`{"containers":[{"name":"extra","image":"x","securityContext":{"privileged":true}}]}`,
		fmt.Sprintf(sidecar, `,"capabilities":{"add":["NET_ADMIN"]}`, ""),
		fmt.Sprintf(sidecar, `,"runAsNonRoot":false`, ""),
		fmt.Sprintf(sidecar, "", `,"volumeMounts":[{"name":"controller-token","mountPath":"/token"}]`),
	} {
		w.confined(spec, template(spec))
	}
	w.Must(template(fmt.Sprintf(sidecar, "", "")))
	w.confined("scaling up", c.Patch(ctx, w.deployment(), strategic(`{"spec":{"replicas":500}}`)))

	token := &corev1.Secret{ObjectMeta: own(install.Certificates), Type: corev1.SecretTypeServiceAccountToken}
	token.Annotations = map[string]string{corev1.ServiceAccountNameKey: "default"}
	w.confined("a Secret for a token", c.Create(ctx, token))
	w.confined("another Secret", c.Create(ctx, &corev1.Secret{ObjectMeta: own("other")}))
	w.confined("another ConfigMap", c.Create(ctx, &corev1.ConfigMap{ObjectMeta: own("other")}))
	w.Must(client.IgnoreAlreadyExists(c.Create(ctx, &corev1.ConfigMap{ObjectMeta: own("berth-recent-use")})))
	w.Must(verify.Equal("forbidden to create it elsewhere",
		apierrors.IsForbidden(c.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "berth-recent-use"}})), true))
	w.confined("another lease", c.Create(ctx, &coordinationv1.Lease{ObjectMeta: own("other")}))
	w.confined("another account", c.Create(ctx, &corev1.ServiceAccount{ObjectMeta: own("other")}))
	w.confined("another Service", c.Create(ctx, &corev1.Service{ObjectMeta: own("other"), Spec: install.ServiceSpec()}))
	service := get(w, theService())
	service.Spec.ExternalIPs = []string{"192.0.2.1"}
	w.confined("an external address", c.Update(ctx, service))
	w.confined("a driver's DeviceClass", c.Patch(ctx, &resourceapi.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: sandbox.GPUClass}},
		strategic(`{"metadata":{"labels":{"berth.dev/rule":"x"}},"spec":{"selectors":null}}`)))
	for _, object := range install.Confinement() {
		ref := install.RefOf(object)
		w.Must(verify.Equal("forbidden to delete "+ref.String(), apierrors.IsForbidden(c.Delete(ctx, ref.Object())), true))
	}
}

func (w *world) readsConfigMaps(want bool) {
	w.Helper()
	c := w.asController()
	w.Eventually(func() error {
		return verify.Equal("reads ConfigMaps", c.List(w.Context(), &corev1.ConfigMapList{}) == nil, want)
	})
}

// countConfigMaps leaves a cluster quota that counts them, and no grant of an administrator's. So it is
// before an upgrade from a release whose own role had that right.
func (w *world) countConfigMaps() *aaq.ApplicationAwareClusterResourceQuota {
	w.Helper()
	shared := &aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "maps"}}
	shared.Spec.Selector.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "mapped"}}
	shared.Spec.Quota.Hard = corev1.ResourceList{"count/configmaps": resource.MustParse("0")}
	refusal := w.Client.Create(w.Context(), shared)
	w.Must(verify.Contains(refusal, "no right to count configmaps", "read all of them in full"))
	_, commands, _ := strings.Cut(refusal.Error(), "right: ")
	for command := range strings.SplitSeq(commands, "&&") {
		words := strings.Fields(command)
		w.run(words[0], words[1:]...)
	}
	w.Eventually(func() error { return w.Client.Create(w.Context(), shared) })
	w.run("kubectl", "delete", "clusterrolebinding,clusterrole", "berth-count-configmaps")
	w.readsConfigMaps(false)
	return shared
}

func (w *world) configMapsNeedAQuota() {
	w.readsConfigMaps(false)
	shared := w.countConfigMaps()
	w.Must(verify.Contains(w.install(), "A cluster quota counts ConfigMaps"))
	w.readsConfigMaps(true)
	w.team("mapped", 1)
	w.Eventually(func() error {
		return verify.Contains(w.Client.Create(w.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "mapped", Name: "one"}}, client.DryRunAll), "exceeded quota")
	})
	w.remove(shared)
	w.install()
	w.readsConfigMaps(false)
}
