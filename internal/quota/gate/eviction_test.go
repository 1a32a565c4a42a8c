package gate_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// twoTeams makes a cluster quota with two namespaces, of which the first has a guarantee. It returns once Berth knows that.
func (w *world) twoTeams(hard, guaranteed, minimumRun string) (owner, borrower string) {
	w.Helper()
	label, shared := w.sharedQuota(hard)
	w.patch(shared, `{"metadata":{"annotations":{%q:%q}}}`, aaq.MinimumRunAnnotation, minimumRun)
	owner, borrower = w.namespace(label), w.namespace(label)
	own := newQuota(owner, "team", hard)
	own.Spec.Guaranteed = amounts(guaranteed)
	w.create(own)
	until(w, own, func(q *quota) error { return enforced(q.Status.QuotaOverview, metav1.ConditionTrue) })
	return owner, borrower
}

// newTasks returns a Job that is no gang, and that fails with its first failed pod.
func newTasks(namespace, name string, pods int32) *batchv1.Job {
	job := newTraining(namespace, name, pods)
	job.Spec.CompletionMode, job.Spec.Template.Spec.Subdomain, job.Spec.BackoffLimit = nil, "", new(int32(0))
	return job
}

// isIntact waits until a Job has all its pods again, and checks that it has counted none as failed.
func (w *world) isIntact(job *batchv1.Job) {
	w.Helper()
	until(w, job, func(now *batchv1.Job) error {
		return verify.Equal("suspended, failed pods, active pods", fmt.Sprint(*now.Spec.Suspend, now.Status.Failed, now.Status.Active),
			fmt.Sprint(false, 0, *job.Spec.Parallelism))
	})
}

func (w *world) hasEvent(object client.Object, reason string, parts ...string) {
	w.Helper()
	w.Eventually(func() error {
		events, err := w.Kube.CoreV1().Events(object.GetNamespace()).List(w.Context(),
			metav1.ListOptions{FieldSelector: fmt.Sprintf("reason=%s,involvedObject.uid=%s", reason, object.GetUID())})
		w.Must(err)
		if len(events.Items) == 0 {
			return fmt.Errorf("%s has no event %s", object.GetName(), reason)
		}
		return verify.Contains(events.Items[0].Message, parts...)
	})
}

// stillRun checks how many of some pods have not been touched.
func (w *world) stillRun(want int, pods ...corev1.Pod) {
	w.Helper()
	untouched := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
		now, err := stored(w, &pod)
		return err != nil || now.DeletionTimestamp != nil || !slices.Equal(now.Finalizers, pod.Finalizers)
	})
	w.Must(verify.Equal("pods that still run", len(untouched), want))
}

func TestABorrowingGangGivesRoomBackAndKeepsItsAge(t *testing.T) {
	inBothModes(t, func(w *world) {
		owner, borrower := w.twoTeams("cpu=4", "cpu=2", "2s")
		train := newTraining(borrower, "train", 4)
		train.Spec.BackoffLimit = new(int32(0))
		w.create(train)
		first := w.serves(train, 4, firstImage)
		// The receipt is spelled out because every later release must read it.
		w.Must(verify.Contains(first[0].Annotations["berth.dev/receipt"], `"preemption":{"preemptible":true,"since":1`))
		later := newTraining(borrower, "later", 4)
		w.create(later)
		w.waitsWhole(later, 4, "asks 4 cpu")

		taker := w.pod(owner, "taker", "cpu=1")
		w.released(taker)
		w.stillRun(0, first...)
		w.waitsWhole(train, 4, "asks 4 cpu, 3 of 4 free")
		w.isIntact(train)
		w.hasEvent(train, "Preempted", "borrowed cpu", "namespace "+owner)
		w.hasEvent(taker, "Preempting", "guarantee of quota team", "4 pods of namespace "+borrower)

		w.remove(taker)
		w.serves(train, 4, firstImage, first...)
		w.splits(later, 0, 4)
	})
}

// https://github.com/volcano-sh/volcano/issues/5994
func TestAJobThatIsNoGangGivesUpOnlyThePodsThatAreNeeded(t *testing.T) {
	inBothModes(t, func(w *world) {
		owner, borrower := w.twoTeams("cpu=5", "cpu=3", "2s")
		tasks := newTasks(borrower, "tasks", 5)
		w.create(tasks)
		first := w.serves(tasks, 5, firstImage)
		later := w.queued(borrower)

		taker := newTasks(owner, "taker", 2)
		w.create(taker)
		w.splits(taker, 2, 0)
		w.splits(tasks, 3, 2)
		w.stillRun(3, first...)
		w.isIntact(tasks)
		w.hasEvent(tasks, "Preempted")
		w.hasEvent(taker, "Preempting")

		w.deleteWithPods(taker)
		w.splits(tasks, 5, 0)
		w.stillGated(later)
	})
}

func TestAJobThatGivesUpAllItsPodsGetsItsTimeBack(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		owner, borrower := w.twoTeams("cpu=2", "cpu=2", "2s")
		tasks := newTasks(borrower, "tasks", 2)
		tasks.Spec.ActiveDeadlineSeconds = new(int64(3600))
		w.create(tasks)
		w.serves(tasks, 2, firstImage)
		w.released(w.pod(owner, "taker", "cpu=2"))
		w.isIntact(tasks)
		until(w, tasks, func(job *batchv1.Job) error {
			return verify.Equal("a later start", job.Status.StartTime != nil && job.Status.StartTime.After(job.CreationTimestamp.Add(time.Second)), true)
		})
	})
}

func TestTheLastPodsOfAWorkQueueAreNotEvicted(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		owner, borrower := w.twoTeams("cpu=2", "cpu=2", "0s")
		workers := newTasks(borrower, "workers", 2)
		workers.Spec.Completions = nil
		w.create(workers)
		running := w.serves(workers, 2, firstImage)
		w.endIn(corev1.PodSucceeded, running[0])
		until(w, workers, func(job *batchv1.Job) error { return verify.Equal("succeeded", job.Status.Succeeded, 1) })
		w.answers(w.pod(owner, "taker", "cpu=2"), "evictions are being refused")
		w.stillRun(1, running[1])
	})
}

func TestAGangIsEvictedAlsoIfItsOwnerCannotBeChanged(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		owner, borrower := w.twoTeams("cpu=2", "cpu=2", "0s")
		train := newTraining(borrower, "train", 2)
		train.Spec.BackoffLimit, train.Annotations = new(int32(0)), map[string]string{"a": strings.Repeat("x", validation.TotalAnnotationSizeLimitB-1)}
		w.create(train)
		w.serves(train, 2, firstImage)
		w.released(w.pod(owner, "taker", "cpu=1"))
		w.splits(train, 0, 2)
		w.isIntact(train)
	})
}

// https://github.com/kubernetes-sigs/kueue/issues/9876
func TestABorrowerHasItsMinimumRun(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		owner, borrower := w.twoTeams("cpu=2", "cpu=2", "1h")
		tasks := newTasks(borrower, "tasks", 2)
		w.create(tasks)
		first := w.serves(tasks, 2, firstImage)
		more := newTasks(borrower, "more", 1)
		w.create(more)
		taker := w.pod(owner, "taker", "cpu=2")
		w.answers(taker, "minimum run")

		// Room that comes free meanwhile is kept.
		w.endIn(corev1.PodSucceeded, first[0])
		w.waitsWhole(more, 1, "kept for work that is within a guarantee")
		w.stillRun(1, first[1])
		w.endIn(corev1.PodSucceeded, first[1])
		w.released(taker)
	})
}

func newBudget(owner client.Object, minAvailable intstr.IntOrString) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: in(owner.GetNamespace(), owner.GetName()), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": owner.GetName()}}, MinAvailable: &minAvailable,
	}}
}

func (w *world) budgetAllows(budget *policyv1.PodDisruptionBudget, healthy, allowed int32) {
	w.Helper()
	until(w, budget, func(b *policyv1.PodDisruptionBudget) error {
		return verify.Equal("generation, healthy and allowed", fmt.Sprint(b.Status.ObservedGeneration, b.Status.CurrentHealthy, b.Status.DisruptionsAllowed),
			fmt.Sprint(b.Generation, healthy, allowed))
	})
}

func TestOnlyWorkThatComesBackBorrowsGuaranteedRoom(t *testing.T) {
	inBothModes(t, func(w *world) {
		_, borrower := w.twoTeams("cpu=8", "cpu=8", "1h")
		job := func(name string, change func(*batchv1.Job)) *batchv1.Job {
			job := newTasks(borrower, name, 1)
			change(job)
			return job
		}
		protected, optedIn := job("protected", func(*batchv1.Job) {}), newDeployment(borrower, "opted-in", 1, "cpu=1")
		budget := newBudget(protected, intstr.FromInt32(1))
		w.create(budget)
		w.budgetAllows(budget, 0, 0)
		optedIn.Spec.Template.Labels[aaq.PreemptibleLabel] = "true"
		bare := newPod(borrower, "bare", "cpu=1")
		bare.Labels = map[string]string{"app": "bare", aaq.PreemptibleLabel: "true"}
		// One member of this gang would be preemptible on its own.
		half, otherHalf := job("half", func(*batchv1.Job) {}), job("other-half", func(j *batchv1.Job) { j.Spec.Template.Labels[aaq.PreemptibleLabel] = "false" })
		for _, member := range []*batchv1.Job{half, otherHalf} {
			member.Spec.Template.Labels[aaq.GangLabel], member.Spec.Template.Annotations = "mixed", map[string]string{aaq.GangSizeAnnotation: "2"}
		}
		held := []client.Object{
			bare, protected, half, otherHalf, newDeployment(borrower, "service", 1, "cpu=1"),
			job("opted-out", func(j *batchv1.Job) { j.Spec.Template.Labels[aaq.PreemptibleLabel] = "False" }),
			job("owner-opted-out", func(j *batchv1.Job) { j.Labels = map[string]string{aaq.PreemptibleLabel: "false"} }),
			job("slow", func(j *batchv1.Job) { j.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(601)) }),
			job("brittle", func(j *batchv1.Job) {
				codes := &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpNotIn, Values: []int32{3}}
				j.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{Action: batchv1.PodFailurePolicyActionFailJob, OnExitCodes: codes}}}
			}),
		}
		// This budget's status knows of no pod when the first is judged.
		several := newTasks(borrower, "several", 3)
		w.create(newBudget(several, intstr.FromInt32(1)), several)
		w.splits(several, 3, 0)
		borrowing := []client.Object{optedIn, job("plain", func(j *batchv1.Job) { j.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(600)) })}
		w.create(slices.Concat(held, borrowing)...)
		for _, owner := range borrowing {
			w.splits(owner, 1, 0)
		}
		for _, owner := range held {
			w.waitsWhole(owner, 1, "not preemptible")
		}
		w.denied(w.Client.Create(w.Context(), pinned(borrower, "pinned", "cpu=1")), "not preemptible")
		// All of the room is guaranteed to the other team, so the alert for pods that cannot fit must fire.
		w.measures("berth_waiting_pods", "namespace="+borrower+" reason=NeverFits", float64(len(held)))

		w.remove(budget)
		w.splits(protected, 1, 0)
	})
}

func TestPreemptibilityIsFixedAtTheRelease(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		owner, borrower := w.twoTeams("cpu=2", "cpu=1", "0s")
		steady := newTasks(borrower, "steady", 1)
		steady.Spec.Template.Labels[aaq.PreemptibleLabel] = "false"
		tasks := newTasks(borrower, "tasks", 1)
		w.create(tasks)
		borrowing := w.serves(tasks, 1, firstImage)[0]
		w.create(steady)
		staying := w.serves(steady, 1, firstImage)[0]

		w.patch(&borrowing, `{"metadata":{"labels":{%q:"false"}}}`, aaq.PreemptibleLabel)
		w.patch(&staying, `{"metadata":{"labels":{%q:"true"}}}`, aaq.PreemptibleLabel)
		until(w, &staying, func(p *corev1.Pod) error {
			return verify.Contains(p.Annotations[contract.ReceiptAnnotation], `"preemptible":false`)
		})
		w.restartBerth()
		w.released(w.pod(owner, "taker", "cpu=1"))
		w.stillRun(0, borrowing)
		w.stillRun(1, staying)
	})
}

func TestAGuaranteeHoldsAgainstJobsThatRanBeforeIt(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		label, shared := w.sharedQuota("cpu=2")
		w.patch(shared, `{"metadata":{"annotations":{%q:"0s"}}}`, aaq.MinimumRunAnnotation)
		tasks := newTasks(w.namespace(label), "tasks", 2)
		w.create(tasks)
		w.serves(tasks, 2, firstImage)
		own := newQuota(w.namespace(label), "team", "")
		taker := w.queued(own.Namespace)

		own.Spec.Guaranteed = amounts("requests.cpu=1")
		w.create(own)
		w.released(taker)
		w.splits(tasks, 1, 1)
		w.isIntact(tasks)
	})
}

func TestNothingIsEvictedWhereItsReplacementWouldNotWait(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		owner, borrower := w.twoTeams("cpu=2", "cpu=2", "0s")
		tasks := newTasks(borrower, "tasks", 2)
		w.create(tasks)
		running := w.serves(tasks, 2, firstImage)
		w.patch(namespaceNamed(borrower), `{"metadata":{"labels":{%q:null}}}`, aaq.GatingLabel)
		w.answers(w.pod(owner, "taker", "cpu=1"), "work that is not preemptible")
		w.stillRun(2, running...)
	})
}

func TestDisruptionBudgetsAreHonoured(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		owner, borrower := w.twoTeams("cpu=5", "cpu=5", "0s")
		train, tasks := newTraining(borrower, "train", 2), newTasks(borrower, "tasks", 3)
		w.create(train, tasks)
		members, singles := w.serves(train, 2, firstImage), w.serves(tasks, 3, firstImage)
		// Each pod passes a dry run, and still the gang must stay, and so must all but one of the other Job's pods.
		forGang, forTasks := newBudget(train, intstr.FromInt32(1)), newBudget(tasks, intstr.FromInt32(2))
		w.create(forGang, forTasks)
		w.budgetAllows(forGang, 2, 1)
		w.budgetAllows(forTasks, 3, 1)

		large := w.pod(owner, "large", "cpu=2")
		w.answers(large, "evictions are being refused")
		w.stillRun(5, slices.Concat(members, singles)...)
		w.remove(large)
		w.released(w.pod(owner, "small", "cpu=1"))
		w.stillRun(2, members...)
		w.stillRun(2, singles...)
	})
}

func TestNoRoomIsKeptForAnEvictedReplica(t *testing.T) {
	inBothModes(t, func(w *world) {
		owner, borrower := w.twoTeams("cpu=4", "cpu=4", "0s")
		web, db := newDeployment(borrower, "web", 2, "cpu=1"), newStatefulSet(borrower, 2, "cpu=1")
		db.Spec.PodManagementPolicy, db.Spec.Template.Annotations = "Parallel", map[string]string{aaq.GangSizeAnnotation: "2"}
		web.Spec.Template.Labels[aaq.PreemptibleLabel], db.Spec.Template.Labels[aaq.PreemptibleLabel] = "true", "true"
		w.create(web, db)
		w.serves(web, 2, firstImage)
		w.serves(db, 2, firstImage)

		taker := w.pod(owner, "taker", "cpu=3")
		w.released(taker)
		w.splits(web, 1, 1)
		w.splits(db, 0, 2)
		w.hasEvent(web, "Preempted")
		w.remove(taker)
		w.serves(web, 2, firstImage)
		w.serves(db, 2, firstImage)
	})
}

// https://github.com/kubernetes-sigs/kueue/issues/5243
func TestNothingIsEvictedForAPodThatNoNodeCouldTake(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		card := "example.com/" + w.unique("card")
		var nodes corev1.NodeList
		w.Must(w.Client.List(w.Context(), &nodes))
		for _, node := range nodes.Items[:3] {
			offer := func(amount string) error {
				return w.Client.Status().Patch(context.Background(), &node, merge(`{"status":{"capacity":{%[1]q:%[2]s},"allocatable":{%[1]q:%[2]s}}}`, card, amount))
			}
			w.Must(offer(`"2"`))
			w.Cleanup(func() { w.Must(offer("null")) })
		}
		asking := func(spec *corev1.PodSpec, cards int) {
			spec.Containers[0].Resources = corev1.ResourceRequirements{Limits: amounts(fmt.Sprint(card, "=", cards))}
		}
		owner, borrower := w.twoTeams("requests."+card+"=6", "requests."+card+"=6", "0s")
		tasks := newTasks(borrower, "tasks", 6)
		asking(&tasks.Spec.Template.Spec, 1)
		w.create(tasks)
		first := w.serves(tasks, 6, firstImage)
		taker := func(name string, cards int, selector map[string]string) *corev1.Pod {
			pod := newPod(owner, name, "")
			asking(&pod.Spec, cards)
			pod.Spec.NodeSelector = selector
			w.create(pod)
			return pod
		}

		tooLarge := taker("too-large", 3, nil)
		w.answers(tooLarge, "no node could take it")
		w.stillRun(6, first...)
		w.remove(tooLarge)

		// Both victims must be on one node, and then on the one that is asked for.
		anywhere := w.running(taker("anywhere", 2, nil))
		other := nodes.Items[slices.IndexFunc(nodes.Items, func(n corev1.Node) bool { return n.Name != anywhere.Spec.NodeName })]
		w.running(taker("selective", 2, map[string]string{corev1.LabelHostname: other.Name}))
		w.stillRun(2, first...)

		// An autoscaler may make a node of a kind that does not exist yet.
		w.released(taker("on-a-new-node", 1, map[string]string{"pool": "scaled-to-zero"}))
		w.stillRun(1, first...)
	})
}

func TestANewLeaderUndoesAnEvictionThatItDoesNotNeed(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		_, borrower := w.twoTeams("cpu=1", "cpu=1", "0s")
		tasks := newTasks(borrower, "tasks", 1)
		w.create(tasks)
		pod := &w.serves(tasks, 1, firstImage)[0]
		// It is as a leader leaves it that crashes just before the eviction.
		w.patch(pod, `{"metadata":{"finalizers":["example.com/other"],"annotations":{"berth.dev/evicting":%q}}}`, pod.UID)
		until(w, pod, func(p *corev1.Pod) error {
			return verify.Equal("finalizers and annotation", fmt.Sprint(slices.Sorted(slices.Values(p.Finalizers)), p.Annotations[aaq.EvictingAnnotation]),
				"[batch.kubernetes.io/job-tracking example.com/other]")
		})
		w.patch(pod, `{"metadata":{"finalizers":["batch.kubernetes.io/job-tracking"]}}`)
	})
}

func TestTheTeamThatHasUsedLeastIsNextAlsoUnderANewLeader(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		label, shared := w.sharedQuota("cpu=4")
		w.patch(shared, `{"metadata":{"annotations":{%q:"10m"}}}`, aaq.HalfLifeAnnotation)
		busy, modest, third := w.namespace(label), w.namespace(label), w.namespace(label)
		past := w.running(w.pod(busy, "past", "cpu=4"))
		holder := w.pod(third, "holder", "cpu=4")
		w.waits(holder, "exceeded quota")
		time.Sleep(time.Second) // use counts by the second
		w.remove(past)
		w.running(holder)

		early := newPod(busy, "early", "cpu=4")
		early.Spec.PriorityClassName = "system-node-critical"
		w.create(early)
		w.waits(early, "exceeded quota")
		late := w.pod(modest, "late", "cpu=4")
		w.waits(late, "exceeded quota")
		w.restartBerth()
		w.remove(holder)
		w.released(late)
		w.stillGated(early)
	})
}
