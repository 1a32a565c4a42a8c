package gate_test

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// newTraining returns an Indexed Job whose pods of one CPU each need one another.
func newTraining(namespace, name string, pods int32) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: in(namespace, name)}
	job.Spec = batchv1.JobSpec{CompletionMode: new(batchv1.IndexedCompletion), Completions: &pods, Parallelism: &pods}
	job.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}}, Spec: newPod("", "", "cpu=1").Spec}
	job.Spec.Template.Spec.Subdomain = name
	return job
}

func newMember(namespace, name, requests, gang string, size int) *corev1.Pod {
	pod := newPod(namespace, name, requests)
	pod.Labels, pod.Annotations = map[string]string{aaq.GangLabel: gang, "app": gang}, map[string]string{aaq.GangSizeAnnotation: fmt.Sprint(size)}
	return pod
}

// activePodsOf returns the pods of an owner that have not ended, without the gate and with it.
func (w *world) activePodsOf(owner client.Object) (released, gated []corev1.Pod) {
	w.Helper()
	for _, pod := range w.podsOf(owner) {
		switch {
		case charge.Ended(&pod):
		case charge.HasGate(pod.Spec.SchedulingGates):
			gated = append(gated, pod)
		default:
			released = append(released, pod)
		}
	}
	return released, gated
}

// splits waits until an owner has just so many pods without the gate and with it.
func (w *world) splits(owner client.Object, wantReleased, wantGated int) (released, gated []corev1.Pod) {
	w.Helper()
	w.Eventually(func() error {
		released, gated = w.activePodsOf(owner)
		return verify.Equal("released and gated pods of "+owner.GetName(), [2]int{len(released), len(gated)}, [2]int{wantReleased, wantGated})
	})
	return released, gated
}

// waitsWhole waits until all the pods of an owner have been judged and held.
func (w *world) waitsWhole(owner client.Object, pods int, parts ...string) {
	w.Helper()
	_, gated := w.splits(owner, 0, pods)
	w.answers(&gated[0], parts...)
	w.splits(owner, 0, pods)
}

// answers waits until the leader gives a reason with some words for a pod that waits.
func (w *world) answers(pod *corev1.Pod, parts ...string) {
	w.Helper()
	w.Eventually(func() error {
		w.stillGated(pod)
		answer, err := w.asking("").Why(w.Context(), pod.Namespace, pod.Name)
		if err != nil {
			return err
		}
		return verify.Contains(answer.Message, parts...)
	})
}

func (w *world) endIn(phase corev1.PodPhase, pods ...corev1.Pod) {
	w.Helper()
	for _, pod := range pods {
		w.Must(w.Client.Status().Patch(w.Context(), w.running(&pod), merge(`{"status":{"phase":%q}}`, phase)))
	}
}

func (w *world) deleteWithPods(owner client.Object) {
	w.Helper()
	w.Must(w.Client.Delete(w.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func TestTwoJobsThatDoNotFitTogetherRunInTurn(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=4")
		holder := w.running(w.pod(ns, "holder", "cpu=2"))
		first, second := newTraining(ns, "first", 3), newTraining(ns, "second", 3)
		w.create(first)
		w.waitsWhole(first, 3, "asks 3 cpu, 2 of 4 free")
		w.create(second)
		w.waitsWhole(second, 3, "asks 3 cpu")
		w.uses(q, "cpu=2")

		w.remove(holder)
		running, _ := w.splits(first, 3, 0)
		w.endIn(corev1.PodSucceeded, running[0])
		w.waitsWhole(second, 3, "asks 3 cpu, 2 of 4 free")
		w.endIn(corev1.PodSucceeded, running[1])
		w.splits(second, 3, 0)

		// No pod of a Job that is deleted while it waits may start on its way out.
		large := newTraining(ns, "large", 5)
		w.create(large)
		w.waitsWhole(large, 5, "can never fit")
		w.deleteWithPods(second)
		w.uses(q, "cpu=1")
		w.Must(w.Client.Patch(w.Context(), &w.podsOf(large)[0], merge(`{"metadata":{"finalizers":["example.com/keep"]}}`)))
		w.deleteWithPods(large)
		w.splits(large, 0, 0)
		w.stillGated(&w.podsOf(large)[0])
	})
}

func TestAMembersReplacementTakesItsPlace(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=2")
		job := newTraining(ns, "train", 2)
		w.create(job)
		running, _ := w.splits(job, 2, 0)
		filler := w.queued(ns)
		w.endIn(corev1.PodFailed, running[0])
		w.answers(filler, "cpu=1 is kept")
		w.serves(job, 2, firstImage, running[0])
		w.stillGated(filler)
		w.deleteWithPods(job)
		w.released(filler)
		w.uses(q, "cpu=1")
	})
}

func TestASweepThatIsTooLargeRunsPodByPod(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=4")
		web := newDeployment(ns, "web", 2, "cpu=1")
		w.create(web)
		w.serves(web, 2, firstImage)
		sweep, optedOut := newTraining(ns, "sweep", 3), newTraining(ns, "opted-out", 2)
		sweep.Spec.Template.Spec.Subdomain = ""
		optedOut.Spec.Template.Annotations = map[string]string{aaq.GangSizeAnnotation: "1"}
		w.create(sweep)
		running, _ := w.splits(sweep, 2, 1)
		w.create(optedOut)
		w.splits(optedOut, 0, 2)
		w.endIn(corev1.PodSucceeded, running...)
		w.splits(sweep, 1, 0)
		w.splits(optedOut, 1, 1)
	})
}

func TestPodsJoinAGangByLabel(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=4")
		elsewhere, _ := w.limited("cpu=4")
		first, stranger := newMember(ns, "first", "cpu=1", "g", 2), newMember(elsewhere, "stranger", "cpu=1", "g", 2)
		w.create(first, stranger)
		w.answers(first, "only 1 of the 2 pods")
		w.answers(stranger, "only 1 of the 2 pods")

		second, extra := newMember(ns, "second", "cpu=2", "g", 2), newMember(ns, "extra", "cpu=2", "g", 2)
		w.create(second, extra)
		w.released(first, second)
		w.answers(extra, "asks 2 cpu, 1 of 4 free")

		wrong := newMember(ns, "wrong", "cpu=1", "other", 10_001)
		w.create(wrong)
		w.answers(wrong, aaq.GangSizeAnnotation, "from 1 to 10000")
		w.patch(wrong, `{"metadata":{"annotations":{%q:"1"}}}`, aaq.GangSizeAnnotation)
		w.released(wrong)

		// Nothing makes bare pods again, so their room is free once they have all gone.
		for _, pod := range []*corev1.Pod{extra, first, second} {
			w.remove(pod)
		}
		w.uses(q, "cpu=1")
	})
}

func TestAGangIsAskedForAllItsDevices(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("count=3")
		w.create(r.slice(1, "1Gi", "1Gi", "1Gi", "1Gi"), r.template("one", 1))
		holder := w.running(r.from("holder", "one"))
		job := newTraining(r.ns, "train", 3)
		job.Spec.Template.Spec = sandbox.WithTemplate(&corev1.Pod{Spec: job.Spec.Template.Spec}, "one").Spec
		w.create(job)
		w.waitsWhole(job, 3, "asks 3", "2 of 3 free")
		w.remove(holder)
		w.serves(job, 3, firstImage)
		r.holds("count=3")
	})
}

// The StatefulSet makes its second pod only once the first is ready.
func TestAGangOfAStatefulSetHasRoomKeptAndKeepsItThroughARollout(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=2")
		holder := w.running(w.pod(ns, "holder", "cpu=1"))
		db := newStatefulSet(ns, 2, "cpu=1")
		db.Spec.Template.Annotations = map[string]string{aaq.GangSizeAnnotation: "2"}
		w.create(db)
		w.waitsWhole(db, 1, "asks 2 cpu, 1 of 2 free")
		filler := w.pod(ns, "filler", "cpu=2")
		w.remove(holder)
		w.serves(db, 2, firstImage)
		w.roll(db)
		w.serves(db, 2, nextImage)
		w.stillGated(filler)
		w.remove(db)
		w.released(filler)
	})
}

func TestAGangOfADeploymentCanBeRolled(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=4")
		web := newDeployment(ns, "web", 4, "cpu=1")
		web.Spec.Template.Annotations = map[string]string{aaq.GangSizeAnnotation: "4"}
		w.create(web)
		w.serves(web, 4, firstImage)
		filler := w.queued(ns)
		w.roll(web)
		w.serves(web, 4, nextImage)
		w.stillGated(filler)
	})
}

func TestAGangCanBeLargerThanTheQueue(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=4", aaq.MaxWaitingAnnotation+"=1")
		holder := w.running(w.pod(ns, "holder", "cpu=4"))
		w.queued(ns)
		w.Eventually(func() error {
			return denial(w.Client.Create(w.Context(), newPod(ns, "probe", "cpu=1"), client.DryRunAll), "too many pods wait")
		})
		job := newTraining(ns, "train", 3)
		w.create(job)
		w.waitsWhole(job, 3, "asks 3 cpu")
		w.denied(w.Client.Create(w.Context(), newMember(ns, "other", "cpu=1", "g", 2)), "too many pods wait")
		w.remove(holder)
		w.splits(job, 3, 0)
	})
}

// Kubernetes schedules no pod of a PodGroup while one of them is gated.
func TestThePodsOfAPodGroupGoTogether(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=3")
		holder := w.running(w.pod(ns, "holder", "cpu=1"))
		group := &schedulingv1beta1.PodGroup{ObjectMeta: in(ns, "group")}
		group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: 2}
		var pods []*corev1.Pod
		for i := range 3 {
			pod := newPod(ns, fmt.Sprint("pod-", i), "cpu=1")
			pod.Labels, pod.Spec.SchedulingGroup = map[string]string{"app": group.Name}, &corev1.PodSchedulingGroup{PodGroupName: &group.Name}
			pods = append(pods, pod)
			w.create(pod)
		}
		w.answers(pods[2], "PodGroup group", "does not exist")
		w.create(group)
		w.waitsWhole(group, 3, "asks 3 cpu, 2 of 3 free")
		w.remove(holder)
		for _, pod := range pods {
			w.running(pod)
		}

		// The next run under the same PodGroup is a gang again, beside the pods of the last that have succeeded.
		w.endIn(corev1.PodSucceeded, *pods[0], *pods[1])
		w.remove(pods[2])
		w.gone(pods[2])
		next := newPod(ns, "next", "cpu=1")
		next.Spec.SchedulingGroup = pods[0].Spec.SchedulingGroup
		w.create(next)
		w.answers(next, "only 1 of the 2 pods")
	})
}
