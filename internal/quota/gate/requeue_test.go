package gate_test

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const shortTimeout = aaq.GangTimeoutAnnotation + "=2s"

// onePerNode keeps a template's pods on different nodes, of which the sandbox has three.
func onePerNode(template *corev1.PodTemplateSpec) {
	term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: template.Labels}}
	template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}}
}

func TestAJobThatIsNotScheduledWholeGoesBackToTheQueue(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=4", shortTimeout)
		job := newTraining(ns, "train", 4)
		job.Spec.BackoffLimit = new(int32(0))
		onePerNode(&job.Spec.Template)
		w.create(job)
		first := w.serves(job, 3, firstImage)

		other := w.pod(ns, "other", "cpu=1")
		w.released(other)
		w.waitsWhole(job, 4, "asks 4 cpu, 3 of 4 free")
		until(w, job, func(job *batchv1.Job) error {
			return verify.Equal("suspended, failed pods, active pods", fmt.Sprint(*job.Spec.Suspend, job.Status.Failed, job.Status.Active), "false 0 4")
		})
		// The annotation is spelled out because every later release must read it.
		w.Must(verify.Contains(until(w, job, func(*batchv1.Job) error { return nil }).Annotations["berth.dev/requeued"], `{"count":1,"notBefore":"20`))
		w.remove(other)
		w.serves(job, 3, firstImage, first...)
	})
}

func TestBerthResumesOnlyWhatItHasSuspended(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=4")
		// Each is as a leader leaves it that crashes after suspending it.
		suspended := func(name string) *batchv1.Job {
			job := newTraining(ns, name, 2)
			job.Spec.Suspend, job.Annotations = new(true), map[string]string{aaq.RequeuedAnnotation: `{"count":1,"notBefore":"2020-01-01T00:00:00Z"}`}
			return job
		}
		byUser, byBerth := suspended("by-user"), suspended("by-berth")
		w.create(byUser)
		w.Must(w.Client.Create(w.Context(), byBerth, client.FieldOwner(contract.TermPrefix+"0")))
		w.splits(byBerth, 2, 0)
		w.splits(byUser, 0, 0)

		// Its annotation stays, and a user now suspends it.
		w.patch(byBerth, `{"spec":{"suspend":true}}`)
		w.splits(byBerth, 0, 0)
		later := suspended("later")
		w.Must(w.Client.Create(w.Context(), later, client.FieldOwner(contract.TermPrefix+"0")))
		w.splits(later, 2, 0)
		for _, job := range []*batchv1.Job{byUser, byBerth} {
			until(w, job, func(job *batchv1.Job) error { return verify.Equal(job.Name+" suspended", *job.Spec.Suspend, true) })
		}
	})
}

func TestOnlyPodsThatAreMadeAgainAreDeleted(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		label, _ := w.sharedQuota("cpu=6")
		ns := w.namespace(label)
		w.create(newQuota(ns, "team", "cpu=6", shortTimeout))
		placed, unplaced := newMember(ns, "placed", "cpu=1", "bare", 2), newMember(ns, "unplaced", "cpu=1", "bare", 2)
		unplaced.Spec.NodeSelector = map[string]string{"no": "such-node"}
		w.create(placed, unplaced)
		w.running(placed)

		db := newStatefulSet(ns, 4, "cpu=1")
		db.Spec.PodManagementPolicy, db.Spec.Template.Annotations = appsv1.ParallelPodManagement, map[string]string{aaq.GangSizeAnnotation: "4"}
		onePerNode(&db.Spec.Template)
		w.create(db)
		w.serves(db, 3, firstImage)

		w.released(w.pod(w.namespace(label), "neighbour", "cpu=1"))
		w.waitsWhole(db, 4, "asks 4 cpu, 3 of 6 free")
		w.running(placed)
		w.released(unplaced)
	})
}

// installKind adds a CRD that takes any object. It stands in for a framework's, and has no controller.
func (w *world) installKind(group, version, kind, plural string) {
	w.Helper()
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: in("", plural+"."+group)}
	crd.Spec = apiextensionsv1.CustomResourceDefinitionSpec{
		Group: group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: version, Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{
			OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
		}}},
	}
	w.Must(client.IgnoreAlreadyExists(w.Client.Create(w.Context(), crd)))
}

// The test plays the training operator, whose CRD is installed while Berth runs.
func TestAFrameworksObjectSizesItsGangAndIsSuspended(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=2", shortTimeout)
		w.installKind("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs")
		job := &unstructured.Unstructured{}
		w.Must(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: torch, namespace: %s},
  spec: {pytorchReplicaSpecs: {Master: {replicas: 1}, Worker: {replicas: 1}}}}`, ns), job))
		w.Eventually(func() error { return w.Client.Create(w.Context(), job) })
		replica := func(role string) *corev1.Pod {
			pod := newPod(ns, role, "cpu=1")
			pod.Labels = map[string]string{
				"training.kubeflow.org/job-name": "torch", "training.kubeflow.org/replica-type": role, "training.kubeflow.org/operator-name": "pytorchjob-controller",
			}
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())}
			pod.Spec.NodeSelector = map[string]string{"no": "such-node"}
			w.create(pod)
			return pod
		}
		suspended := func(want bool) {
			w.Helper()
			w.Eventually(func() error {
				w.Must(w.Client.Get(w.Context(), client.ObjectKeyFromObject(job), job))
				got, found, _ := unstructured.NestedBool(job.Object, "spec", "runPolicy", "suspend")
				return verify.Equal("set and suspended", [2]bool{found, got}, [2]bool{true, want})
			})
		}

		master := replica("master")
		w.answers(master, "only 1 of the 2 pods")
		worker := replica("worker")
		w.released(master, worker)
		other := w.queued(ns)
		suspended(true)
		w.remove(master)
		w.remove(worker)
		suspended(false)
		w.released(other)
	})
}

func TestANewLeaderFinishesARelease(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=2")
		holder := w.running(w.pod(ns, "holder", "cpu=2"))
		older := w.queued(ns)
		job := newTraining(ns, "train", 2)
		w.create(job)
		w.waitsWhole(job, 2, "asks 2 cpu")

		w.stopBerth()
		w.remove(holder)
		w.gone(holder)
		asBerth, err := client.New(w.berth, client.Options{})
		w.Must(err)
		w.Must(asBerth.Patch(w.Context(), &w.podsOf(job)[0], merge(`{"spec":{"schedulingGates":null}}`)))
		w.Must(w.startBerth(w.berth))
		w.splits(job, 2, 0)
		w.waits(older, "exceeded quota")
	})
}
