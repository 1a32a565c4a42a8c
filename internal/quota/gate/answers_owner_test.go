package gate_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func podOfNamedGang(namespace, name, requests, gang string, size int) *corev1.Pod {
	pod := newPod(namespace, name, requests)
	pod.Labels, pod.Annotations = map[string]string{aaq.GangLabel: gang}, map[string]string{aaq.GangSizeAnnotation: fmt.Sprint(size)}
	return pod
}

// ownerHasEvent waits until an owner has one event from Berth, found as kubectl describe finds it.
func (w *world) ownerHasEvent(kind string, owner client.Object, parts ...string) {
	w.Helper()
	selector := fmt.Sprintf("source=berth,involvedObject.kind=%s,involvedObject.name=%s,involvedObject.namespace=%s,involvedObject.uid=%s",
		kind, owner.GetName(), owner.GetNamespace(), owner.GetUID())
	w.Eventually(func() error {
		events, err := w.Kube.CoreV1().Events(owner.GetNamespace()).List(w.Context(), metav1.ListOptions{FieldSelector: selector})
		w.Must(err)
		if len(events.Items) != 1 {
			return fmt.Errorf("%s %s has %d events", kind, owner.GetName(), len(events.Items))
		}
		return verify.Contains(events.Items[0].Message, parts...)
	})
}

// wouldBecome waits for a verdict on the first of some objects, such as "NoRoom 8/12 split: asks 1 cpu". The last part is in its message.
func (w *world) wouldBecome(asked *inspect.Cluster, want string, objects ...runtime.Object) {
	w.Helper()
	verdict, message, _ := strings.Cut(want, ": ")
	w.Eventually(func() error {
		answer, err := asked.WhyPlanned(w.Context(), "", objects)
		if err != nil {
			return err
		}
		pod := answer.Items[0]
		got := fmt.Sprintf("%s %d/%d", pod.Reason, pod.Planned.Starting, pod.Planned.Pods)
		if pod.Planned.Gang {
			got += " gang"
		}
		if pod.Planned.Split {
			got += " split"
		}
		return errors.Join(verify.Equal("verdict on "+pod.Name, got, verdict), verify.Contains(pod.Message, message))
	})
}

func TestAnswersAndEventsAreAboutWholeWorkloads(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=4")
		tenant, web := w.asking(w.viewer(ns)), newDeployment(ns, "web", 3, "cpu=1500m")
		w.create(web)
		w.answersAbout(tenant, ns, "deployments.v1.apps/web", func(o inspect.Owner) error {
			return verify.Equal("pods", o.Pods, inspect.PodCounts{Running: 2, Waiting: 1})
		})
		train, huge := jobOfOneGang(ns, "train", 3), jobOfOneGang(ns, "huge", 5)
		w.create(train)
		w.ownerHasEvent("Job", train, "exceeded quota: team, requested: cpu=3,", "the gang of 3 pods")
		w.create(huge)
		w.ownerHasEvent("Job", huge, "exceeded quota: ", "the gang of 5 pods can never fit")
		w.ownerHasEvent("Deployment", web, "exceeded quota: team, requested: cpu=1500m,")
		w.waits(w.pod(ns, "single", "cpu=2"))

		rows := func(selector string) string {
			queue, err := tenant.QueueMatching(w.Context(), ns, selector)
			w.Must(err)
			var rows []string
			for _, group := range inspect.Groups(queue.Items) {
				name := group.First.Name
				if workload := group.First.Workload; workload != nil {
					name = inspect.KindAndName(workload.Kind, workload.Name)
				}
				rows = append(rows, fmt.Sprint(group.First.Position, " ", name, " ", group.Pods))
			}
			return strings.Join(rows, ", ")
		}
		w.Must(verify.Equal("queue", rows(""), "1 deployment/web 1, 2 job/train 3, 5 job/huge 5, 10 single 1"))
		w.Must(verify.Equal("selected queue", rows(batchv1.JobNameLabel+"=huge"), "5 job/huge 5"))
	})
}

func TestAnswersFindThePodsOfAnyOwner(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=1")
		nightly := &batchv1.CronJob{ObjectMeta: in(ns, "nightly"), Spec: batchv1.CronJobSpec{Schedule: "@yearly"}}
		run := jobOfPods(ns, "run", 3, "cpu=1")
		nightly.Spec.JobTemplate.Spec = *run.Spec.DeepCopy()
		w.create(nightly)
		run.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(nightly, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
		w.create(run, jobOfPods(ns, "unrelated", 1, "cpu=2"))
		tenant := w.asking(w.viewer(ns))
		for _, subject := range []string{"cj/nightly", "CronJob/nightly", "cronjobs.batch/nightly"} {
			w.answersAbout(tenant, ns, subject, func(o inspect.Owner) error {
				return errors.Join(verify.Equal("pods", o.Pods, inspect.PodCounts{Running: 1, Waiting: 2}), verify.Equal("groups", len(o.Waiting), 1))
			})
		}
	})
}

func TestAnswersSayWhyAnOwnerHasNoPods(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=1")
		suspended, done, refused := jobOfPods(ns, "suspended", 1, ""), jobOfPods(ns, "done", 1, ""), jobOfPods(ns, "refused", 1, "")
		suspended.Spec.Suspend, done.Spec.Template.Annotations = new(true), map[string]string{sandbox.RunForAnnotation: "0s"}
		refused.Spec.Template.Spec.ServiceAccountName = "missing"
		w.create(suspended, done, refused, newDeployment(ns, "idle", 0, ""))
		for subject, want := range map[string]string{
			"job/suspended": "it is suspended", "job/done": "it has finished", "deploy/idle": "scaled to zero", "job/refused": `serviceaccount "missing" not found`,
		} {
			w.answersAbout(w.asking(w.viewer(ns)), ns, subject, func(o inspect.Owner) error { return verify.Contains(o.Message, want) })
		}
	})
}

func TestAnswersAboutAnOwnerWhileBerthIsDown(t *testing.T) {
	w := alone(t).policy().enter(t)
	ns, _ := w.limited("cpu=1")
	train := jobOfOneGang(ns, "train", 2)
	w.create(train)
	w.ownerHasEvent("Job", train, "can never fit")
	w.stopBerth()
	defer func() { w.Must(w.startBerth(w.berth)) }()
	w.answersAbout(w.asking(w.viewer(ns)), ns, "job/train", func(o inspect.Owner) error {
		return errors.Join(verify.Contains(fmt.Sprint(o.Warnings), "does not answer"), verify.Contains(fmt.Sprint(o.Waiting), "the gang of 2 pods can never fit"))
	})
}

func TestAnswersAboutAGangThatGathersComeBeforeItsEvents(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=4")
		first, mistaken := podOfNamedGang(ns, "first", "cpu=1", "ring", 3), podOfNamedGang(ns, "mistaken", "cpu=1", "other", 0)
		w.create(first, mistaken)
		for name, want := range map[string]ledger.Kind{"first": ledger.Incomplete, "mistaken": ledger.Paused} {
			w.Eventually(func() error {
				pod, err := w.asking("").Why(w.Context(), ns, name)
				return errors.Join(err, verify.Equal("reason", pod.Reason, want), verify.Equal("outlook", pod.Outlook, nil))
			})
		}
		event := w.waits(first, "its gang needs 3 pods")
		for _, pod := range []*corev1.Pod{first, mistaken} {
			age := w.waits(pod).FirstTimestamp.Sub(pod.CreationTimestamp.Time)
			w.Must(verify.Equal(fmt.Sprint("an event after ", age, " is late enough"), age >= 10*time.Second, true))
		}

		// The next member's event comes before that of the first is due for renewal.
		second := podOfNamedGang(ns, "second", "cpu=1", "ring", 3)
		w.create(second)
		w.waits(second, "its gang needs 3 pods")
		now := w.waits(first)
		if now.Count != event.Count && now.LastTimestamp.Sub(event.LastTimestamp.Time) < eventRenewal {
			w.Errorf("a new member had the event of the first written again")
		}
	})
}

func TestAnswersAboutAFileJudgeTheWholeWorkload(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=10")
		w.released(w.pod(ns, "holder", "cpu=2"))
		tenant := w.asking(w.viewer(ns))
		sweep := func(pods int32) *batchv1.Job {
			job := jobOfOneGang(ns, "sweep", pods)
			job.Spec.Template.Spec.Subdomain = ""
			return job
		}
		annotated := newDeployment(ns, "annotated", 9, "cpu=1")
		annotated.Spec.Template.Annotations = map[string]string{aaq.GangSizeAnnotation: "9"}
		member := func(name, requests string) runtime.Object { return podOfNamedGang(ns, name, requests, "ring", 3) }

		w.wouldBecome(tenant, "NoRoom 8/12: asks 1 cpu, 0 of 10 free", jobOfPods(ns, "plain", 12, "cpu=1"))
		w.wouldBecome(tenant, "NoRoom 1/2: asks 6 cpu, 2 of 10 free", newStatefulSet(ns, 2, "cpu=6"))
		w.wouldBecome(tenant, "NotWaiting 8/8", newDeployment(ns, "web", 8, "cpu=1"))
		w.wouldBecome(tenant, "NotWaiting 8/8 gang", jobOfOneGang(ns, "fits", 8))
		w.wouldBecome(tenant, "NoRoom 0/9 gang: the gang of 9 pods asks 9 cpu, 8 of 10 free", sweep(9))
		w.wouldBecome(tenant, "NoRoom 0/9 gang", annotated)
		w.wouldBecome(tenant, "NeverFits 0/12 gang", jobOfOneGang(ns, "huge", 12))
		w.wouldBecome(tenant, "NoRoom 8/12 split", sweep(12))
		w.wouldBecome(tenant, "NoRoom 0/3 gang: asks 9 cpu", member("a", "cpu=1"), member("b", "cpu=4"), member("c", "cpu=4"))
		w.wouldBecome(tenant, "GangIncomplete 0/2 gang: only 2 of the 3", member("a", "cpu=1"), member("b", "cpu=1"))
	})
}
