package gate_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// labelledJob is jobOfPods with the label by which podsOf finds its pods.
func labelledJob(namespace, name string, pods int32, requests string) *batchv1.Job {
	job := jobOfPods(namespace, name, pods, requests)
	job.Spec.Template.Labels = pairs("app=" + name)
	return job
}

// explains waits until the answer about a pod passes a check.
func (w *world) explains(asked *inspect.Cluster, pod *corev1.Pod, check func(inspect.Pod) error) (answer inspect.Pod) {
	w.Helper()
	w.Eventually(func() (err error) {
		if answer, err = asked.Why(w.Context(), pod.Namespace, pod.Name); err != nil {
			return err
		}
		return check(answer)
	})
	return answer
}

func withinGuarantee(blocked ledger.Blocked, obstacle berth.Obstacle) func(inspect.Pod) error {
	return func(pod inspect.Pod) error {
		if pod.Guarantee == nil || pod.Outlook == nil {
			return fmt.Errorf("%s is not within a guarantee: %s", pod.Name, pod.Message)
		}
		return errors.Join(verify.Equal("guarantee", *pod.Guarantee, berth.QuotaReference{Name: "team"}), verify.Equal("blocked", pod.Blocked, blocked),
			verify.Equal("obstacle", pod.Outlook.Obstacle, obstacle))
	}
}

func (w *world) plans(object runtime.Object, check func(inspect.Pod) error) {
	w.Helper()
	w.Eventually(func() error {
		answer, err := w.asking("").WhyPlanned(w.Context(), "", []runtime.Object{object})
		if err != nil {
			return err
		}
		return check(answer.Items[0])
	})
}

func TestABorrowerSeesThatItMayBeEvicted(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		label, pool := w.sharedQuota("cpu=4")
		lender, borrower := w.teamWithGuarantee("", "cpu=2", label), w.teamWithGuarantee("cpu=4", "cpu=2", label)
		w.clusterGuaranteeShows(pool, "AsExpected")
		tenant, first := w.asking(w.viewer(borrower.Namespace)), labelledJob(borrower.Namespace, "first", 1, "cpu=2")
		w.create(first)
		pods, _ := w.splits(first, 1, 0)
		w.explains(tenant, &pods[0], func(pod inspect.Pod) error {
			return verify.Equal("preemptible and not borrowing", pod.Preemption != nil && *pod.Preemption == berth.Preemption{Preemptible: true}, true)
		})

		// A service that has opted in is no obstacle to a guarantee.
		web := newDeployment(borrower.Namespace, "secret-web", 1, "cpu=2")
		web.Spec.Template.Labels[aaq.PreemptibleLabel] = "true"
		w.create(web)
		borrowing := func(b *berth.Borrowing) error {
			if b == nil {
				return errors.New("it is not borrowing")
			}
			left := time.Until(b.EvictableFrom.Time)
			return errors.Join(verify.Equal("lender", b.ClusterQuota, pool.Name), verify.Equal("within its minimum run", left > 8*time.Minute && left <= 10*time.Minute, true))
		}
		w.answersAbout(tenant, borrower.Namespace, "deploy/secret-web", func(o inspect.Owner) error {
			if o.Preemption == nil {
				return errors.New("nothing is said of preemption")
			}
			return borrowing(o.Preemption.Borrowing)
		})
		holders, err := tenant.Holders(w.Context(), borrower.Namespace, inspect.Quota{Name: "team"})
		w.Must(err)
		w.Must(verify.Equal("holders", len(holders.Largest), 2))
		w.Must(errors.Join(borrowing(holders.Largest[0].Borrowing), borrowing(holders.Largest[1].Borrowing)))

		w.plans(labelledJob(lender.Namespace, "sweep", 3, "cpu=1"), func(pod inspect.Pod) error {
			return errors.Join(verify.Equal("planned", *pod.Planned, inspect.Planned{Pods: 3, Guaranteed: 2}),
				verify.Equal("message", pod.Message, "cluster quota "+pool.Name+": asks 1 cpu, 0 of 4 free"))
		})
		w.remove(first)
		w.remove(&pods[0])
		w.patch(web, `{"spec":{"replicas":2}}`)
		w.serves(web, 2, firstImage)
		taker := w.pod(lender.Namespace, "taker", "cpu=2")
		answer := w.explains(w.asking(w.viewer(lender.Namespace)), taker, withinGuarantee(ledger.ByMinimumRun, ""))
		whole, err := json.Marshal(answer)
		w.Must(errors.Join(err, verify.Equal("names the other team's work", strings.Contains(string(whole), "secret"), false)))
		w.waits(taker, "within the guarantee of quota team", "minimum run")
		until(w, pool, func(q *clusterQuota) error {
			return errors.Join(verify.Equal("waiting", *q.Status.Waiting, 1), guaranteedIs(q.Status.QuotaOverview, "AsExpected"))
		})
	})
}

func TestABlockedGuaranteeShowsEverywhere(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		// The pod is there before the guarantee, or it would not have got the room.
		label, pool := w.sharedQuota("cpu=4")
		theirs := w.namespace(label)
		holder := w.pod(theirs, "holder", "cpu=4")
		w.released(holder)
		w.clusterUses(pool, "cpu=4")
		team := newQuota(w.namespace(label), "team", "")
		taker := w.pod(team.Namespace, "taker", "cpu=2")
		w.waits(taker, "exceeded quota")
		team.Spec.Guaranteed = amounts("cpu=2")
		w.create(team)

		w.explains(w.asking(""), taker, withinGuarantee(ledger.ByHolders, ""))
		w.waits(taker, "within the guarantee of quota team, but too much of the room")
		w.guaranteeShows(team, "Blocked", "not preemptible")
		w.clusterGuaranteeShows(pool, "Blocked", "quota team in namespace "+team.Namespace)
		until(w, viewOf(pool, theirs), func(view *appliedView) error { return guaranteedIs(view.Status.QuotaOverview, "AsExpected") })
		w.measures("berth_resourcequota_guarantee_blocked", "resourcequota=team namespace="+team.Namespace, 1)
		w.measures("berth_clusterresourcequota_guarantee_blocked", "clusterresourcequota="+pool.Name, 1)

		w.remove(holder)
		w.released(taker)
		w.guaranteeShows(team, "AsExpected")
		w.measures("berth_clusterresourcequota_guarantee_blocked", "clusterresourcequota="+pool.Name, 0)
	})
}

// The command line foresees what the leader decides, so each object is asked about before and after it is created.
func TestAnswersSayWhyAPodIsNotPreemptible(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		label, pool := w.sharedQuota("cpu=4")
		w.teamWithGuarantee("", "cpu=4", label)
		ns := w.namespace(label)
		until(w, viewOf(pool, ns), func(view *appliedView) error { return guaranteedIs(view.Status.QuotaOverview, "AsExpected") })
		job := func(name string, change func(*batchv1.JobSpec)) *batchv1.Job {
			j := labelledJob(ns, name, 1, "cpu=1")
			change(&j.Spec)
			return j
		}
		for words, object := range map[string]client.Object{
			"no owner":        newPod(ns, "bare", "cpu=1"),
			"lacks the label": newDeployment(ns, "web", 1, "cpu=1"),
			`is not "true"`:   job("opted-out", func(s *batchv1.JobSpec) { s.Template.Labels[aaq.PreemptibleLabel] = "false" }),
			"grace period":    job("slow", func(s *batchv1.JobSpec) { s.Template.Spec.TerminationGracePeriodSeconds = new(int64(601)) }),
			"podFailurePolicy": job("fragile", func(s *batchv1.JobSpec) {
				s.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
					Action:      batchv1.PodFailurePolicyActionFailJob,
					OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpNotIn, Values: []int32{0}},
				}}}
			}),
		} {
			var foreseen string
			held := func(pod inspect.Pod) error {
				if pod.Preemption == nil {
					return fmt.Errorf("nothing is said of the preemption of %s: %s", pod.Name, pod.Message)
				}
				return errors.Join(verify.Equal("reason", pod.Reason, ledger.NotPreemptible), verify.Contains(pod.Preemption.Message, words, foreseen))
			}
			w.plans(object.DeepCopyObject(), func(pod inspect.Pod) error {
				if pod.Preemption != nil {
					foreseen = pod.Preemption.Message
				}
				return held(pod)
			})
			w.create(object)
			w.Eventually(func() error {
				queue, err := w.asking("").Queue(w.Context(), ns)
				i := slices.IndexFunc(queue.Items, func(pod inspect.Pod) bool { return strings.HasPrefix(pod.Name, object.GetName()) })
				if err != nil || i < 0 {
					return errors.Join(err, errors.New("its pod is not in the queue"))
				}
				pod, err := w.asking("").Why(w.Context(), ns, queue.Items[i].Name)
				return errors.Join(err, held(pod))
			})
		}

		plain := job("plain", func(s *batchv1.JobSpec) { s.Template.Spec.Containers[0].Resources.Requests = amounts("cpu=4") })
		w.plans(plain.DeepCopy(), func(pod inspect.Pod) error {
			return errors.Join(verify.Equal("reason", pod.Reason, inspect.NotWaiting), verify.Equal("preemptible", pod.Preemption != nil && pod.Preemption.Preemptible, true))
		})
		w.create(plain)
		w.splits(plain, 1, 0)
	})
}

func TestAnswersSayThatFreedRoomWillNotBeLentToAPod(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		label, pool := w.sharedQuota("cpu=4")
		w.teamWithGuarantee("", "cpu=2", label)
		w.clusterGuaranteeShows(pool, "AsExpected")
		ns := w.namespace(label)
		w.released(w.pod(ns, "first", "cpu=2"))
		job := labelledJob(ns, "job", 1, "cpu=2")
		w.create(job)
		w.splits(job, 1, 0)
		w.pod(ns, "second", "cpu=2")
		w.hasOutlook(w.asking(""), ns, "second", func(o *berth.Outlook) error { return verify.Equal("cannot borrow", o.CannotBorrow, true) })
	})
}

func TestTheQueueOfAllNamespacesFollowsTheTeamsTurns(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		label, pool := w.sharedQuota("cpu=2")
		busy, idle := w.namespace(label), w.namespace(label)
		w.released(w.pod(busy, "holder", "cpu=2"))
		w.clusterUses(pool, "cpu=2")
		w.waits(w.pod(busy, "older", "cpu=1"))
		w.waits(w.pod(idle, "younger", "cpu=1"))
		w.Eventually(func() error {
			queue, err := w.asking("").Queue(w.Context(), metav1.NamespaceAll)
			var names []string
			for _, pod := range queue.Items {
				if pod.Namespace == busy || pod.Namespace == idle {
					names = append(names, pod.Name)
				}
			}
			return errors.Join(err, verify.Equal("order", strings.Join(names, " "), "younger older"))
		})
		for pod, want := range map[[2]string]bool{{busy, "older"}: true, {idle, "younger"}: false} {
			w.hasOutlook(w.asking(w.viewer(pod[0])), pod[0], pod[1], func(o *berth.Outlook) error { return verify.Equal("another team's turn", o.OtherTeamsTurn, want) })
		}
	})
}

func TestAnEventAboutAnEvictionIsNoReasonToWait(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=1")
		pod := w.pod(ns, "pod", "cpu=2")
		waiting := w.waits(pod)
		w.create(&corev1.Event{
			ObjectMeta: in(ns, "sorted-last"), InvolvedObject: waiting.InvolvedObject, Source: waiting.Source, Reason: "Preempting", Message: "It has borrowers evicted.",
		})
		w.stopBerth()
		defer func() { w.Must(w.startBerth(w.berth)) }()
		w.showsQueue(w.asking(""), ns, "does not answer", "1 pod NeverFits: "+waiting.Message)
	})
}
