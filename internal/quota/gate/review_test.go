package gate_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// asking returns what the command line uses, for a user or, if that is empty, for an administrator.
func (w *world) asking(user string) *inspect.Cluster {
	w.Helper()
	config := rest.CopyConfig(w.Config)
	config.Impersonate.UserName = user
	asked, err := inspect.Connect(config)
	w.Must(err)
	return asked
}

// viewer returns a new user who has the role view in a namespace.
func (w *world) viewer(namespace string) string {
	w.Helper()
	user := w.unique("viewer")
	w.create(&rbacv1.RoleBinding{
		ObjectMeta: in(namespace, user), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	})
	return user
}

func (w *world) clientOf(user string) client.Client {
	w.Helper()
	config := rest.CopyConfig(w.Config)
	config.Impersonate.UserName = user
	c, err := install.NewClient(config)
	w.Must(err)
	return c
}

// showsQueue waits until the queue of a namespace has the given lines and warning.
func (w *world) showsQueue(asked *inspect.Cluster, namespace, warning string, want ...string) {
	w.Helper()
	w.Eventually(func() error {
		queue, err := asked.Queue(w.Context(), namespace)
		var lines []string
		for _, pod := range queue.Items {
			lines = append(lines, fmt.Sprintf("%d %s %s: %s", pod.Position, pod.Name, pod.Reason, pod.Message))
		}
		return errors.Join(err, verify.Equal("queue", strings.Join(lines, "\n"), strings.Join(want, "\n")),
			verify.Contains(queue.Warning, warning), verify.Equal("has a warning", queue.Warning != "", warning != ""))
	})
}

func (w *world) planned(asked *inspect.Cluster, pod *corev1.Pod, reason ledger.Kind, message string) {
	w.Helper()
	w.Eventually(func() error {
		answer, err := asked.WhyPlanned(w.Context(), pod.Namespace, []runtime.Object{pod})
		if err != nil {
			return err
		}
		return errors.Join(verify.Equal("reason", answer.Items[0].Reason, reason), verify.Contains(answer.Items[0].Message, message))
	})
}

func TestATenantSeesItsOwnQueueAndNoOtherTeamsPods(t *testing.T) {
	inBothModes(t, func(w *world) {
		label, q := w.sharedQuota("cpu=4")
		w.patch(q, `{"metadata":{"annotations":{%q:%q}}}`, aaq.OrderAnnotation, aaq.OrderStrict)
		ours, theirs := w.namespace(label), w.namespace(label)
		w.released(w.pod(theirs, "running", "cpu=3"))
		w.waits(w.pod(theirs, "secret-project", "cpu=2"))
		w.pod(ours, "small", "cpu=1")
		held := newPod(ours, "held", "cpu=1")
		held.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/approval"}}
		w.create(held)

		user := w.viewer(ours)
		w.showsQueue(w.asking(user), ours, "",
			"1 small Behind: behind a pod of another namespace in the strict order of cluster quota "+q.Name,
			"0 held OtherGates: held by other scheduling gates, and judged once they are gone: example.com/approval")
		all, err := w.asking("").Queue(w.Context(), metav1.NamespaceAll)
		w.Must(errors.Join(err, verify.Contains(fmt.Sprint(all.Items), "behind pod secret-project")))

		for _, namespace := range []string{theirs, metav1.NamespaceAll} {
			_, err := w.asking(user).Queue(w.Context(), namespace)
			w.Must(verify.Equal("forbidden in "+namespace, apierrors.IsForbidden(err), true))
		}
		// The right to create a review in one namespace shows no other.
		wide := &berth.QueueReview{ObjectMeta: in(ours, "queue"), Spec: berth.QueueReviewSpec{AllNamespaces: true}}
		w.denied(w.clientOf(user).Create(w.Context(), wide, client.DryRunAll), "may not list pods in all namespaces")
	})
}

func TestBadQueueReviewsAreRefused(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=1")
		w.denied(w.Client.Create(w.Context(), &berth.QueueReview{ObjectMeta: in(ns, "queue")}), "never stored")
		for want, spec := range map[string]berth.QueueReviewSpec{
			"at most two digits":  {NewPod: &berth.NewPod{Requests: map[string]string{"cpu": "1e-999999999"}}},
			"at most 4096 keys":   {NewPod: &berth.NewPod{Unstated: make([]string, 5000)}},
			"set at most one of ": {AllNamespaces: true, PodName: "pod"},
		} {
			err := w.Client.Create(w.Context(), &berth.QueueReview{ObjectMeta: in(ns, "queue"), Spec: spec}, client.DryRunAll)
			w.Must(verify.Contains(fmt.Sprint(err), want))
		}
	})
}

func TestANewPodCountsUnderEveryKeyThatMeansTheSame(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("requests.cpu=1 requests.example.com/gpu=1")
		for _, key := range []string{"cpu", "requests.cpu", "example.com/gpu", "limits.example.com/gpu"} {
			w.Eventually(func() error {
				review := &berth.QueueReview{ObjectMeta: in(ns, "queue")}
				review.Spec.NewPod = &berth.NewPod{Requests: map[string]string{key: "2"}}
				err := w.Client.Create(w.Context(), review, client.DryRunAll)
				return errors.Join(err, verify.Contains(fmt.Sprint(review.Status.Reasons), string(ledger.NeverFits)))
			})
		}
	})
}

func TestAUserWhoMayOnlyListPodsIsToldWhichRightIsMissing(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=1")
		w.waits(w.pod(ns, "large", "cpu=2"))
		user := w.unique("lister")
		w.create(
			&rbacv1.Role{ObjectMeta: in(ns, user), Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}}},
			&rbacv1.RoleBinding{
				ObjectMeta: in(ns, user), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: user}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
			})
		w.showsQueue(w.asking(user), ns, `cannot create resource "queuereviews"`, "1 large Undecided: no event from Berth says why it waits")
	})
}

func TestAPlannedPodDoesNotPayAgainForASharedClaim(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("devices=1")
		w.create(r.slice(1, "40Gi", "40Gi"), r.claim("shared", 1), r.claim("other", 1))
		w.released(r.naming("first", "shared", unscheduled))
		r.holds("devices=1")
		for claim, want := range map[string]ledger.Kind{"shared": inspect.NotWaiting, "other": ledger.NoRoom} {
			pod := newPod(r.ns, "planned", "")
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim}}
			w.planned(w.asking(""), pod, want, "")
		}
	})
}

func TestAPlannedPodIsRefusedByAFullQueue(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=2", aaq.MaxWaitingAnnotation+"=1")
		w.released(w.pod(ns, "running", "cpu=1"))
		w.waits(w.pod(ns, "waiting", "cpu=2"))
		w.planned(w.asking(""), newPod(ns, "planned", "cpu=2"), explain.TooManyWaiting, "1 do, and at most 1 may")
		w.planned(w.asking(""), newPod(ns, "planned", "cpu=1"), inspect.NotWaiting, "it fits its quotas")
	})
}

func TestTheQueueIsShownAsLastReportedWhileBerthIsDown(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=2")
		w.released(w.pod(ns, "running", "cpu=2"))
		// Their names are in the other order, and they may well be of one second.
		older, newer := w.waits(w.pod(ns, "z", "cpu=1")), w.waits(w.pod(ns, "a", "cpu=3"))
		until(w, &aaq.AAQJobQueueConfig{ObjectMeta: in(ns, aaq.JobQueueName)}, func(queue *aaq.AAQJobQueueConfig) error {
			return verify.Equal("listed pods", len(queue.Status.PodsInJobQueue), 2)
		})
		asked := w.asking(w.viewer(ns))
		w.Must(verify.Equal("outage", asked.Outage(w.Context(), ns), ""))

		w.stopBerth()
		defer func() { w.Must(w.startBerth(w.berth)) }()
		const down = "Berth's leader does not answer"
		w.showsQueue(asked, ns, down, "1 z NoRoom: "+older.Message, "2 a NeverFits: "+newer.Message)
		w.Must(verify.Contains(asked.Outage(w.Context(), ns), down))
		why, err := asked.Why(w.Context(), ns, "a")
		w.Must(errors.Join(err, verify.Contains(fmt.Sprint(why.Warnings), down), verify.Equal("names the webhook's path", strings.Contains(fmt.Sprint(why), contract.PathReview), false)))
		w.planned(asked, newPod(ns, "planned", "cpu=1"), inspect.Undecided, down)
	})
}
