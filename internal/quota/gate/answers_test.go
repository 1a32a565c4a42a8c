package gate_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// jobOfPods returns a Job that runs so many pods at once, which are no gang.
func jobOfPods(namespace, name string, pods int32, requests string) *batchv1.Job {
	template := corev1.PodTemplateSpec{Spec: newPod("", "", requests).Spec}
	return &batchv1.Job{ObjectMeta: in(namespace, name), Spec: batchv1.JobSpec{Parallelism: &pods, Completions: &pods, Template: template}}
}

// jobOfOneGang is jobOfPods for a gang that is never split, with one CPU for each pod.
func jobOfOneGang(namespace, name string, pods int32) *batchv1.Job {
	job := jobOfPods(namespace, name, pods, "cpu=1")
	job.Spec.CompletionMode, job.Spec.Template.Spec.Subdomain = new(batchv1.IndexedCompletion), name
	return job
}

// answersAbout waits until the answer about an owner, such as job/train, passes a check.
func (w *world) answersAbout(asked *inspect.Cluster, namespace, subject string, check func(inspect.Owner) error) (owner inspect.Owner) {
	w.Helper()
	kindName, name, _ := strings.Cut(subject, "/")
	kind, err := asked.ResolveKind(kindName)
	w.Must(err)
	w.Eventually(func() error {
		owner, err = asked.WhyOwner(w.Context(), namespace, kind, name)
		if err != nil {
			return err
		}
		return check(owner)
	})
	return owner
}

// hasOutlook waits until a pod, or the first waiting pod of an owner, has an outlook that passes a check.
func (w *world) hasOutlook(asked *inspect.Cluster, namespace, subject string, check func(*berth.Outlook) error) {
	w.Helper()
	checkPod := func(pod inspect.Pod) error {
		if pod.Outlook == nil {
			return fmt.Errorf("%s has no outlook: %s", pod.Name, pod.Message)
		}
		return check(pod.Outlook)
	}
	if !strings.Contains(subject, "/") {
		w.Eventually(func() error {
			pod, err := asked.Why(w.Context(), namespace, subject)
			return errors.Join(err, checkPod(pod))
		})
		return
	}
	w.answersAbout(asked, namespace, subject, func(owner inspect.Owner) error {
		if len(owner.Waiting) == 0 {
			return fmt.Errorf("no pod of %s waits: %+v", subject, owner)
		}
		return checkPod(owner.Waiting[0].First)
	})
}

func (w *world) meetsObstacle(namespace, subject string, want berth.Obstacle) {
	w.Helper()
	w.hasOutlook(w.asking(""), namespace, subject, func(o *berth.Outlook) error { return verify.Equal("obstacle", o.Obstacle, want) })
}

// spelledUsages gives each workload's name, pods and amounts.
func spelledUsages(list berth.WorkloadUsages) string {
	var parts []string
	add := func(label string, usage berth.Usage) {
		amounts := corev1.ResourceList{}
		for key, amount := range usage.Amounts {
			amounts[corev1.ResourceName(key)] = amount
		}
		for key, amount := range usage.Kept {
			amounts[corev1.ResourceName("kept:"+key)] = amount
		}
		parts = append(parts, fmt.Sprint(label, " ", usage.Pods, " ", spelled(amounts)))
	}
	for _, item := range list.Largest {
		add(item.Kind+"/"+item.Name, item.Usage)
	}
	if list.Smaller != nil {
		add("smaller", *list.Smaller)
	}
	if list.OtherNamespaces != nil {
		add("others", *list.OtherNamespaces)
	}
	return strings.Join(parts, ", ")
}

func TestAnswersNameHoldersAndThoseAheadAsFarAsTheCallerMaySee(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		label, q := w.sharedQuota("cpu=6")
		ours, theirs := w.namespace(label), w.namespace(label)
		w.create(newQuota(theirs, "team", "", aaq.WeightAnnotation+"=1000")) // so that it is their turn, though they use more
		w.released(w.pod(ours, "notebook", "cpu=1"), w.pod(theirs, "secret-holder", "cpu=5"))
		w.waits(w.pod(theirs, "secret-huge", "cpu=7")) // which can never fit, and so is ahead of nobody
		w.create(jobOfPods(theirs, "secret-sweep", 18, "cpu=1"))
		admin, tenant := w.asking(""), w.asking(w.viewer(ours))
		w.answersAbout(admin, theirs, "job/secret-sweep", func(o inspect.Owner) error { return verify.Equal("waiting", o.Pods.Waiting, 18) })
		w.create(jobOfOneGang(ours, "train", 2))

		sees := func(holders, ahead string) func(*berth.Outlook) error {
			return func(o *berth.Outlook) error {
				return errors.Join(verify.Equal("quota", o.Quota, berth.QuotaReference{Name: q.Name, Cluster: true}), verify.Equal("position", o.Position, 19),
					verify.Equal("holders", spelledUsages(o.Holders), holders), verify.Equal("ahead", spelledUsages(o.Ahead), ahead),
					verify.Equal("obstacle", o.Obstacle, ""), verify.Equal("best-effort", o.BestEffort, false), verify.Equal("latest start", o.LatestStart, nil))
			}
		}
		w.hasOutlook(admin, ours, "job/train", sees("Pod/secret-holder 1 cpu=5, Pod/notebook 1 cpu=1", "Job/secret-sweep 18 cpu=18"))
		w.hasOutlook(tenant, ours, "job/train", sees("Pod/notebook 1 cpu=1, others 1 cpu=5", "others 18 cpu=18"))
		whole, err := json.Marshal(w.answersAbout(tenant, ours, "job/train", func(inspect.Owner) error { return nil }))
		w.Must(errors.Join(err, verify.Equal("names the other team", strings.Contains(string(whole), "secret") || strings.Contains(string(whole), theirs), false)))

		shared := inspect.Quota{Name: q.Name, Cluster: true}
		for asked, want := range map[*inspect.Cluster]string{
			admin: "Pod/secret-holder 1 cpu=5, Pod/notebook 1 cpu=1", tenant: "Pod/notebook 1 cpu=1, others 1 cpu=5",
		} {
			holders, err := asked.Holders(w.Context(), ours, shared)
			w.Must(err)
			w.Must(verify.Equal("holders", spelledUsages(*holders), want))
		}
		outside := w.namespace()
		outsider := w.asking(w.viewer(outside))
		w.Eventually(func() error {
			_, err := outsider.Holders(w.Context(), outside, shared)
			return verify.Contains(fmt.Sprint(err), "no such quota applies")
		})
	})
}

func TestAnswersListTheLargestHoldersAndSumTheRest(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=2800m")
		for i := 1; i <= 7; i++ {
			w.released(w.pod(ns, fmt.Sprint("p", i), fmt.Sprintf("cpu=%d00m", i)))
		}
		w.pod(ns, "next", "cpu=1")
		w.hasOutlook(w.asking(""), ns, "next", func(o *berth.Outlook) error {
			return verify.Equal("holders", spelledUsages(o.Holders),
				"Pod/p7 1 cpu=700m, Pod/p6 1 cpu=600m, Pod/p5 1 cpu=500m, Pod/p4 1 cpu=400m, Pod/p3 1 cpu=300m, smaller 2 cpu=300m")
		})
	})
}

func TestAnswersShowKeptRoomAndCountASharedClaimOnce(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		r := w.newRig("devices=1")
		w.create(r.slice(1, "40Gi", "40Gi"), r.claim("shared", 1))
		w.released(r.naming("first", "shared", unscheduled), r.naming("second", "shared", unscheduled))
		holds := func(namespace string, parts ...string) {
			w.Eventually(func() error {
				quotas, err := w.asking("").Quotas(w.Context(), namespace)
				w.Must(err)
				holders, err := w.asking("").Holders(w.Context(), namespace, quotas.Items[0])
				if err != nil {
					return err
				}
				return verify.Contains(spelledUsages(*holders)+".", parts...)
			})
		}
		holds(r.ns, "=1, Pod/second 1 .")

		ns, _ := w.limited("cpu=2")
		web := newDeployment(ns, "web", 2, "cpu=1")
		w.create(web)
		replicas := w.serves(web, 2, firstImage)
		// A ResourceQuota refuses the replacement, so that its room stays kept.
		w.create(&corev1.ResourceQuota{ObjectMeta: in(ns, "native"), Spec: corev1.ResourceQuotaSpec{Hard: amounts("pods=0")}})
		until(w, &corev1.ResourceQuota{ObjectMeta: in(ns, "native")}, func(q *corev1.ResourceQuota) error { return verify.Equal("counted", len(q.Status.Used), 1) })
		w.remove(&replicas[0])
		holds(ns, "Deployment/web 1 cpu=1 kept:cpu=1.")
	})
}

func TestAnswersSayWhenRoomIsReservedAndGiveALatestStart(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, q := w.limited("cpu=3")
		holder := newPod(ns, "holder", "cpu=2")
		holder.Spec.ActiveDeadlineSeconds = new(int64(3600))
		w.create(holder)
		gone := w.running(holder).Status.StartTime.Add(time.Hour + corev1.DefaultTerminationGracePeriodSeconds*time.Second)
		large, asked := w.pod(ns, "large", "cpu=3"), w.asking(w.viewer(ns))
		w.hasOutlook(asked, ns, "large", func(o *berth.Outlook) error {
			return errors.Join(verify.Equal("reserved", o.Reserved, false), sameTime("reserved from", o.ReservedFrom, large.CreationTimestamp.Add(time.Hour)),
				sameTime("latest start", o.LatestStart, gone), sameTime("the holder's deadline", o.Holders.Largest[0].Deadline, gone))
		})

		w.patch(q, `{"metadata":{"annotations":{%q:"1s"}}}`, aaq.ReserveAfterAnnotation)
		w.hasOutlook(asked, ns, "large", func(o *berth.Outlook) error { return verify.Equal("reserved", o.Reserved, true) })
		w.pod(ns, "small", "cpu=1")
		w.hasOutlook(asked, ns, "small", func(o *berth.Outlook) error {
			return errors.Join(verify.Equal("reserved", o.Reserved, false), verify.Equal("ahead", spelledUsages(o.Ahead), "Pod/large 1 cpu=3"))
		})

		// Under that reservation, only a service and work that is gone in time would start.
		brief := jobOfPods(ns, "brief", 1, "cpu=1")
		brief.Spec.ActiveDeadlineSeconds = new(int64(60))
		w.wouldBecome(asked, "Reserved 0/1", jobOfPods(ns, "endless", 1, "cpu=1"))
		w.wouldBecome(asked, "NotWaiting 1/1", brief)
		w.wouldBecome(asked, "NotWaiting 1/1", newDeployment(ns, "web", 1, "cpu=1"))
	})
}

func sameTime(what string, got *metav1.Time, want time.Time) error {
	if got == nil || !got.Time.Equal(want) {
		return fmt.Errorf("%s is %v, want %v", what, got, want)
	}
	return nil
}

func TestAnswersTellARolloutThatWaitsForItselfFromOtherServices(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=3")
		web := newDeployment(ns, "web", 3, "cpu=1")
		w.create(web)
		w.serves(web, 3, firstImage)
		w.roll(web)
		w.meetsObstacle(ns, "deploy/web", berth.ObstacleOldReplicas)
		w.pod(ns, "batch", "cpu=1")
		w.meetsObstacle(ns, "batch", berth.ObstacleServices)
		w.hasOutlook(w.asking(""), ns, "batch", func(o *berth.Outlook) error { return verify.Equal("reserved from", o.ReservedFrom, nil) })
	})
}

func TestAnswersGiveTheDeadlineOfAJobThatWaits(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=1")
		w.released(w.pod(ns, "holder", "cpu=1"))
		job := jobOfPods(ns, "report", 1, "cpu=1")
		job.Spec.ActiveDeadlineSeconds = new(int64(600))
		w.create(job)
		job = until(w, job, func(j *batchv1.Job) error { return verify.Equal("started", j.Status.StartTime != nil, true) })
		w.hasOutlook(w.asking(""), ns, "job/report", func(o *berth.Outlook) error {
			return sameTime("deadline", o.Deadline, job.Status.StartTime.Add(10*time.Minute))
		})
	})
}

func TestAnswersBlameHoldersThatAreStuck(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=2")
		// No scheduler takes this pod, so that no simulated node writes its status.
		crashing, picky := newPod(ns, "crashing", "cpu=1"), newPod(ns, "picky", "cpu=1")
		crashing.Spec.SchedulerName, picky.Spec.NodeSelector = "none", map[string]string{"disk": "tape"}
		w.create(crashing, picky)
		w.released(crashing, picky)
		w.pod(ns, "large", "cpu=2")
		w.pod(ns, "small", "cpu=1")
		w.meetsObstacle(ns, "large", berth.ObstacleStuckPods)
		w.meetsObstacle(ns, "small", "") // the other holder may yet end

		w.Must(w.Client.Status().Patch(w.Context(), crashing,
			merge(`{"status":{"containerStatuses":[{"name":"main","state":{"waiting":{"reason":"CrashLoopBackOff"}}}]}}`)))
		w.hasOutlook(w.asking(""), ns, "small", func(o *berth.Outlook) error {
			return errors.Join(verify.Equal("obstacle", o.Obstacle, berth.ObstacleStuckPods),
				verify.Equal("in back-off", o.Holders.Largest[0].BackingOff, 1), verify.Equal("unschedulable", o.Holders.Largest[1].Unschedulable, 1))
		})
	})
}

func TestAnswersBlameAParentThatLeavesNoRoomForItsChild(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=2")
		driver, executor := w.running(w.pod(ns, "driver", "cpu=1")), newPod(ns, "executor", "cpu=2")
		executor.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(driver, corev1.SchemeGroupVersion.WithKind("Pod"))}
		w.create(executor)
		w.pod(ns, "stranger", "cpu=2")
		w.meetsObstacle(ns, "executor", berth.ObstacleParent)
		w.meetsObstacle(ns, "stranger", "")
	})
}

func TestAnswersBlameFinishedPodsThatFillTheCount(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("count/pods=2")
		job := jobOfPods(ns, "steps", 3, "")
		job.Spec.Template.Annotations = map[string]string{sandbox.RunForAnnotation: "0s"}
		w.create(job)
		w.hasOutlook(w.asking(""), ns, "job/steps", func(o *berth.Outlook) error {
			if len(o.Holders.Largest) != 1 {
				return fmt.Errorf("the holders are %s", spelledUsages(o.Holders))
			}
			return errors.Join(verify.Equal("obstacle", o.Obstacle, berth.ObstacleFinishedPods), verify.Equal("finished", o.Holders.Largest[0].Finished, 2))
		})
	})
}

func TestAnswersPromiseNothingInTheOrderBestEffort(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns, _ := w.limited("cpu=2", aaq.OrderAnnotation+"="+aaq.OrderBestEffort)
		w.released(w.pod(ns, "small", "cpu=1"))
		w.pod(ns, "large", "cpu=2")
		w.hasOutlook(w.asking(""), ns, "large", func(o *berth.Outlook) error {
			return errors.Join(verify.Equal("best-effort", o.BestEffort, true), verify.Equal("reserved from", o.ReservedFrom, nil))
		})
	})
}
