package gate_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	firstImage = "registry.k8s.io/pause"
	nextImage  = "registry.k8s.io/pause:next"
)

func templateOf(name, requests string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	labels := map[string]string{"app": name}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: newPod("", "", requests).Spec}
	template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	return &metav1.LabelSelector{MatchLabels: labels}, template
}

func newDeployment(namespace, name string, replicas int32, requests string) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: in(namespace, name), Spec: appsv1.DeploymentSpec{Replicas: &replicas}}
	d.Spec.Selector, d.Spec.Template = templateOf(name, requests)
	return d
}

func newStatefulSet(namespace string, replicas int32, requests string) *appsv1.StatefulSet {
	s := &appsv1.StatefulSet{ObjectMeta: in(namespace, "db"), Spec: appsv1.StatefulSetSpec{Replicas: &replicas}}
	s.Spec.Selector, s.Spec.Template = templateOf("db", requests)
	return s
}

func newDaemonSet(namespace, name, requests string) *appsv1.DaemonSet {
	d := &appsv1.DaemonSet{ObjectMeta: in(namespace, name)}
	d.Spec.Selector, d.Spec.Template = templateOf(name, requests)
	return d
}

func (w *world) podsOf(service client.Object) []corev1.Pod {
	w.Helper()
	var pods corev1.PodList
	w.Must(w.Client.List(w.Context(), &pods, client.InNamespace(service.GetNamespace()), client.MatchingLabels{"app": service.GetName()}))
	return pods.Items
}

// serves waits until a service runs just so many pods of an image, none of which is among some earlier ones.
func (w *world) serves(service client.Object, replicas int, image string, earlier ...corev1.Pod) (running []corev1.Pod) {
	w.Helper()
	w.Eventually(func() error {
		running = slices.DeleteFunc(w.podsOf(service), func(pod corev1.Pod) bool {
			return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || pod.Spec.Containers[0].Image != image ||
				slices.ContainsFunc(earlier, func(other corev1.Pod) bool { return other.UID == pod.UID })
		})
		return verify.Equal("running replicas of "+service.GetName(), len(running), replicas)
	})
	return running
}

func (w *world) changeContainer(service client.Object, fields string) {
	w.Helper()
	w.Must(w.Client.Patch(w.Context(), service, client.RawPatch(types.StrategicMergePatchType,
		fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":"main",%s}]}}}}`, fields))))
}

func (w *world) roll(service client.Object) {
	w.Helper()
	w.changeContainer(service, fmt.Sprintf(`"image":%q`, nextImage))
}

// queued adds a pod that would take any room that is freed.
func (w *world) queued(namespace string) *corev1.Pod {
	w.Helper()
	pod := w.pod(namespace, "filler", "cpu=1")
	w.waits(pod, "exceeded quota")
	return pod
}

func TestARolloutKeepsItsRoom(t *testing.T) {
	t.Parallel()
	deployment := func(strategy appsv1.DeploymentStrategy) func(string) client.Object {
		return func(namespace string) client.Object {
			d := newDeployment(namespace, "web", 3, "cpu=1")
			d.Spec.Strategy = strategy
			return d
		}
	}
	rolling := func(surge, unavailable int32) appsv1.DeploymentStrategy {
		return appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable))}}
	}
	for name, newService := range map[string]func(namespace string) client.Object{
		"without surge": deployment(rolling(0, 1)),
		"with surge":    deployment(rolling(1, 1)),
		"recreate":      deployment(appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}),
		"StatefulSet":   func(namespace string) client.Object { return newStatefulSet(namespace, 3, "cpu=1") },
		"DaemonSet":     func(namespace string) client.Object { return newDaemonSet(namespace, "agent", "cpu=1") },
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(w *world) {
				// The pod that waits is another team's, and would hold back all others by the strict order.
				label, shared := w.sharedQuota("cpu=3")
				w.patch(shared, `{"metadata":{"annotations":{%q:%q}}}`, aaq.OrderAnnotation, aaq.OrderStrict)
				service := newService(w.namespace(label))
				w.create(service)
				w.serves(service, 3, firstImage)
				filler := w.queued(w.namespace(label))

				w.roll(service)
				w.serves(service, 3, nextImage)
				w.stillGated(filler)
				w.remove(service)
				w.released(filler)
			})
		})
	}
}

func TestAReplicaThatIsLostKeepsItsRoom(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*world, *corev1.Pod){
		"evicted": func(w *world, pod *corev1.Pod) {
			w.Must(w.Client.SubResource("eviction").Create(w.Context(), pod, &policyv1.Eviction{}))
		},
		"failed": func(w *world, pod *corev1.Pod) {
			w.Must(w.Client.Status().Patch(w.Context(), pod, merge(`{"status":{"phase":"Failed","reason":"Evicted"}}`)))
		},
		"deleted by force": func(w *world, pod *corev1.Pod) {
			w.Must(w.Client.Delete(w.Context(), pod, client.GracePeriodSeconds(0)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(w *world) {
				ns, q := w.limited("cpu=2")
				web := newDeployment(ns, "web", 2, "cpu=1")
				w.create(web)
				lost := w.serves(web, 2, firstImage)[0]
				filler := w.queued(ns)
				lose(w, &lost)
				w.serves(web, 2, firstImage, lost)
				w.stillGated(filler)

				w.patch(web, `{"spec":{"replicas":1}}`)
				w.released(filler)
				w.uses(q, "cpu=2")
			})
		})
	}
}

// Nothing answers for the node, so the pod stays past its deadline. It also names that node, so that its
// replacement cannot wait.
func TestAStatefulSetOnALostNodeKeepsItsRoom(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=1 count/pods=2")
		db := newStatefulSet(ns, 1, "cpu=1")
		db.Spec.Template.Spec.NodeName, db.Spec.Template.Spec.TerminationGracePeriodSeconds = w.unique("lost"), new(int64(1))
		db.Spec.Template.Finalizers = []string{"example.com/lost"}
		w.create(db)
		w.uses(q, "count/pods=1 cpu=1")
		filler := w.queued(ns)

		old := &corev1.Pod{ObjectMeta: in(ns, "db-0")}
		w.remove(old)
		w.Eventually(func() error {
			return denial(w.Client.Create(w.Context(), pinned(ns, "probe", "cpu=1"), client.DryRunAll), "cpu=1 is kept for the replacements")
		})
		w.patch(old, `{"metadata":{"finalizers":null}}`)
		w.Must(client.IgnoreNotFound(w.Client.Delete(w.Context(), old, client.GracePeriodSeconds(0), client.Preconditions{UID: &old.UID})))
		until(w, old, func(pod *corev1.Pod) error { return verify.Equal("replaced", pod.UID != old.UID, true) })
		w.stillGated(filler)
		w.uses(q, "count/pods=1 cpu=1")
	})
}

func TestAReplicaDoesNotLoseItsRoomToASibling(t *testing.T) {
	t.Parallel()
	for name, newService := range map[string]func(namespace string) client.Object{
		"StatefulSet": func(namespace string) client.Object { return newStatefulSet(namespace, 3, "cpu=1") },
		"DaemonSet":   func(namespace string) client.Object { return newDaemonSet(namespace, "agent", "cpu=1") },
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(w *world) {
				ns, _ := w.limited("cpu=2")
				service := newService(ns)
				w.create(service)
				lost := w.serves(service, 2, firstImage)[0]
				w.Eventually(func() error { return verify.Equal("pods", len(w.podsOf(service)), 3) })
				pods := w.podsOf(service)
				sibling := &pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return len(pod.Spec.SchedulingGates) > 0 })]
				w.waits(sibling, "exceeded quota")
				w.remove(&lost)
				w.serves(service, 2, firstImage, lost)
				w.stillGated(sibling)
			})
		})
	}
}

func TestKeptRoomPassesNoLoweredLimit(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=2")
		db := newStatefulSet(ns, 2, "cpu=1")
		w.create(db)
		w.serves(db, 2, firstImage)
		w.patch(q, `{"spec":{"hard":{"cpu":"1"}}}`)
		w.roll(db)
		replacement := until(w, &corev1.Pod{ObjectMeta: in(ns, "db-1")}, func(pod *corev1.Pod) error { return verify.Equal("image", pod.Spec.Containers[0].Image, nextImage) })
		w.waits(replacement, "used: cpu=1, limited: cpu=1")
		w.uses(q, "cpu=1")
	})
}

func TestAStatefulSetThatAskedTooMuchHeals(t *testing.T) {
	t.Parallel()
	for name, cpu := range map[string]string{"more than the limit": "3", "more than is free": "2"} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(w *world) {
				ns, _ := w.limited("cpu=2")
				db := newStatefulSet(ns, 2, "cpu=1")
				w.create(db)
				w.serves(db, 2, firstImage)
				filler := w.queued(ns)

				w.changeContainer(db, fmt.Sprintf(`"resources":{"requests":{"cpu":%q}}`, cpu))
				w.waits(until(w, &corev1.Pod{ObjectMeta: in(ns, "db-1")}, func(pod *corev1.Pod) error {
					return verify.Equal("request", spelled(pod.Spec.Containers[0].Resources.Requests), "cpu="+cpu)
				}), "requested: cpu="+cpu)
				w.waits(filler, "cpu=1 is kept for the replacements")
				w.Eventually(func() error {
					answer, err := w.asking("").Why(w.Context(), ns, filler.Name)
					return errors.Join(err, verify.Contains(answer.Message, "cpu=1 is kept for the replacements"))
				})
				w.changeContainer(db, `"resources":{"requests":{"cpu":"1"}}`)
				w.serves(db, 2, firstImage)
				w.stillGated(filler)
			})
		})
	}
}

func TestAStatefulSetThatNeverFittedHeals(t *testing.T) {
	t.Parallel()
	// Kubernetes fills in the strategy's fields only if its type is left out, and picks revisions by them.
	for name, strategy := range map[string]appsv1.StatefulSetUpdateStrategyType{"default": "", "rolling": appsv1.RollingUpdateStatefulSetStrategyType, "on delete": appsv1.OnDeleteStatefulSetStrategyType} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(w *world) {
				ns, _ := w.limited("cpu=2")
				db := newStatefulSet(ns, 1, "cpu=3")
				db.Spec.UpdateStrategy.Type = strategy
				w.create(db)
				w.waits(until(w, &corev1.Pod{ObjectMeta: in(ns, "db-0")}, func(*corev1.Pod) error { return nil }), "can never fit")
				w.changeContainer(db, `"resources":{"requests":{"cpu":"1"}}`)
				w.serves(db, 1, firstImage)
			})
		})
	}
}

func TestARolloutKeepsItsDevices(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("count=2")
		w.create(r.slice(1, "1Gi", "1Gi", "1Gi"), r.template("one", 1))
		db := newStatefulSet(r.ns, 2, "")
		db.Spec.Template.Spec = sandbox.WithTemplate(&corev1.Pod{Spec: db.Spec.Template.Spec}, "one").Spec
		w.create(db)
		w.serves(db, 2, firstImage)
		filler := r.from("filler", "one")
		w.waits(filler, "exceeded quota")

		w.roll(db)
		w.serves(db, 2, nextImage)
		w.stillGated(filler)
		r.holds("count=2")
	})
}

func TestARestartingMachineKeepsItsRoom(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu/vmi=2")
		w.step(w.kubeVirt.Install)
		machine := &kubevirtv1.VirtualMachine{ObjectMeta: in(ns, "db"), Spec: kubevirtv1.VirtualMachineSpec{RunStrategy: new(kubevirtv1.RunStrategyAlways)}}
		w.Must(w.kubeVirt.Create(w.Context(), machine))
		old := w.booted(ns, "db", 2, "1Gi")
		other := w.machine(ns, "other", 2, "1Gi")
		w.waits(other.Source, "exceeded quota")

		w.Must(w.kubeVirt.Delete(w.Context(), old.Instance))
		w.Must(client.IgnoreNotFound(w.Client.Delete(w.Context(), old.Source)))
		w.gone(old.Source)
		w.waits(w.machine(ns, "late", 2, "1Gi").Source, "cpu/vmi=2 is kept for the replacements")
		restarted := w.booted(ns, "db", 2, "1Gi")
		w.stillGated(other.Source)
		w.uses(q, "cpu/vmi=2")

		w.Must(w.kubeVirt.Patch(w.Context(), machine, merge(`{"spec":{"runStrategy":"Halted"}}`)))
		w.Must(w.kubeVirt.Delete(w.Context(), restarted.Instance))
		w.released(other.Source)
	})
}

func TestRoomIsKeptAcrossAChangeOfLeader(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=2")
		db, web := newStatefulSet(ns, 2, "cpu=1"), newDeployment(ns, "web", 1, "cpu=1")
		w.create(db)
		pods := w.serves(db, 2, firstImage)
		// This service has a pod that is older than the replacement, and it has never had room.
		w.create(web)
		w.Eventually(func() error { return verify.Equal("pods of web", len(w.podsOf(web)), 1) })
		filler := &w.podsOf(web)[0]
		w.waits(filler, "exceeded quota")
		// The record is spelled out because every later release must read it.
		until(w, &aaq.AAQJobQueueConfig{ObjectMeta: in(ns, aaq.JobQueueName)}, func(queue *aaq.AAQJobQueueConfig) error {
			return verify.Equal("record", queue.Annotations["berth.dev/replicas"], `[{"service":"StatefulSet.apps/db","count":2,"names":["0","1"],"price":{"cpu":"1"}}]`)
		})

		w.stopBerth()
		w.remove(&pods[1])
		w.Eventually(func() error {
			return verify.Equal("old pod is there", slices.ContainsFunc(w.podsOf(db), func(pod corev1.Pod) bool { return pod.UID == pods[1].UID }), false)
		})
		w.Must(w.startBerth(w.berth))
		w.serves(db, 2, firstImage, pods[1])
		w.stillGated(filler)
	})
}
