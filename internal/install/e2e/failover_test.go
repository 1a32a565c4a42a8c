package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func TestCrashAndFreezeInABurst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.install()
	b := w.startBurst("busy")

	crashed, term := w.leader(0)
	w.signal(crashed, syscall.SIGKILL)
	frozen, term := w.leader(term)
	w.Eventually(func() error {
		return verify.Contains(w.logOf(frozen), fmt.Sprintf(`"Leading" term=%d wait="38s"`, term))
	})
	b.flows()

	// It wakes with a ledger that is a minute old, and with requests waiting in its sockets.
	w.signal(frozen, syscall.SIGSTOP)
	successor, next := w.leader(term)
	w.Eventually(func() error {
		return verify.Contains(w.logOf(successor), fmt.Sprintf(`"Everything is counted" term=%d`, next))
	})
	b.flows()
	w.signal(frozen, syscall.SIGCONT)
	w.Eventually(func() error {
		return verify.Contains(w.logOf(frozen), fmt.Sprintf(`"No longer leading" term=%d`, term))
	})
	b.stop()

	// A release that it had already sent, however late that arrives.
	w.team("full", 0)
	pod := w.waits(w.pod("full", "held"))
	release := func(term int32) (string, error) {
		return w.try("kubectl", "--as=system:serviceaccount:berth-system:berth-controller", "-n", "full", "patch", "--dry-run=server", "pod", pod.Name, "--as-group=system:masters",
			"--type=merge", "-p", `{"spec":{"schedulingGates":null}}`, fmt.Sprint("--field-manager=berth-term-", term))
	}
	_, err := release(term)
	w.Must(verify.Contains(err, "deposed leader"))
	_, err = release(next)
	w.Must(err)
	w.evictionsAreFenced(term, next)
	w.healthy()
}

// evictionsAreFenced sends each kind of write of an eviction, with the controller's own rights, in two leaders' terms.
func (w *world) evictionsAreFenced(deposed, leading int32) {
	w.team("lending", 2)
	pod := w.pod("lending", "victim")
	w.released(pod)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "job"}}
	job.Spec.Template.Spec = sandbox.NewPod("", "", cpus(1)).Spec
	w.Must(w.Client.Create(w.Context(), job))
	c := w.asController()
	for what, write := range map[string]func(client.FieldOwner) error{
		"eviction": func(term client.FieldOwner) error {
			return c.SubResource("eviction").Create(w.Context(), pod.DeepCopy(), &policyv1.Eviction{}, term)
		},
		"patch of a pod": func(term client.FieldOwner) error {
			return c.Patch(w.Context(), pod.DeepCopy(), strategic(`{"metadata":{"annotations":{"berth.dev/evicting":"x"}}}`), term)
		},
		"patch of a Job": func(term client.FieldOwner) error {
			return c.Patch(w.Context(), job.DeepCopy(), strategic(`{"metadata":{"annotations":{"berth.dev/requeued":"{}"}},"spec":{"suspend":true}}`), term)
		},
	} {
		if err := write(client.FieldOwner(fmt.Sprint("berth-term-", deposed))); verify.Contains(err, "deposed leader") != nil {
			w.Errorf("a deposed leader's %s was not refused by the fence: %v", what, err)
		}
		if err := write(client.FieldOwner(fmt.Sprint("berth-term-", leading))); err != nil {
			w.Errorf("the leader's %s was refused: %v", what, err)
		}
	}
}

// holdWrites makes the create of each pod labelled slow wait, after Berth has admitted it, for a verdict.
func (w *world) holdWrites() (arrived chan struct{}, verdict chan bool) {
	arrived, verdict = make(chan struct{}, 1), make(chan bool)
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
		if *request.DryRun {
			return admission.Denied("the slow webhook is there")
		}
		arrived <- struct{}{}
		select {
		case allowed := <-verdict:
			return admission.ValidationResponse(allowed, "by the slow webhook")
		case <-ctx.Done():
			return admission.Denied("too late")
		}
	})})
	w.Cleanup(server.Close)
	authority, err := cert.EncodeCertificates(server.Certificate())
	w.Must(err)
	w.Must(w.Client.Create(w.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "slow"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "slow.example.com", ClientConfig: admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: authority},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
			ObjectSelector: &metav1.LabelSelector{MatchLabels: slow("").Labels},
			SideEffects:    new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: new(int32(30)),
		}},
	}))
	w.Eventually(func() error {
		return verify.Contains(w.Client.Create(w.Context(), slow(metav1.NamespaceDefault), client.DryRunAll), "the slow webhook is there")
	})
	return arrived, verdict
}

func slow(namespace string) *corev1.Pod {
	pod := pinned(namespace, "slow")
	pod.Labels = map[string]string{"slow": "true"}
	return pod
}

func TestCleanHandOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.34")
	w.install()
	handOver := func() {
		old, term := w.leader(0)
		w.remove(old)
		successor, term := w.leader(term)
		w.Eventually(func() error {
			return verify.Contains(w.logOf(successor), fmt.Sprintf(`"Everything is counted" term=%d`, term))
		})
		w.Must(verify.Contains(w.logOf(successor), fmt.Sprintf(`"Leading" term=%d wait="0s"`, term)))
	}

	b := w.startBurst("busy")
	for range 2 {
		w.healthy()
		handOver()
		b.flows()
	}
	w.Must(errors.Join(b.stop()...))

	// A reservation whose write is still on its way when the next leader has counted.
	w.team("elsewhere", 9)
	arrived, verdict := w.holdWrites()
	for _, lands := range []bool{true, false} {
		namespace := fmt.Sprint("lands-", lands)
		quota, written := w.team(namespace, 1), make(chan error)
		w.healthy()
		go func() { written <- w.Client.Create(w.Context(), slow(namespace)) }()
		<-arrived
		w.uses(quota, 1)
		next := w.waits(w.pod(namespace, "next"))
		handOver()

		w.released(w.pod("elsewhere", namespace))
		w.Must(verify.Equal("released into reserved room", w.gated(next), true))
		w.Must(verify.Contains(w.Client.Create(w.Context(), pinned(namespace, "another")), "exceeded quota"))
		w.uses(quota, 1)
		verdict <- lands
		w.Must(verify.Equal("written", <-written == nil, lands))
		if lands {
			w.Must(verify.Equal("released past the limit", w.gated(next), true))
			w.remove(slow(namespace))
		}
		w.released(next)
	}

	// Without the lease nothing is known of the last leader, which may still run.
	_, term := w.leader(0)
	w.remove(&coordinationv1.Lease{ObjectMeta: own(install.Controller)})
	w.Eventually(func() error {
		return w.Client.Get(w.Context(), client.ObjectKey{Namespace: install.Namespace, Name: install.Controller}, &coordinationv1.Lease{})
	})
	successor, term := w.leader(term)
	w.Eventually(func() error {
		return verify.Contains(w.logOf(successor), fmt.Sprintf(`"Leading" term=%d wait="45s"`, term))
	})
}

// BenchmarkHandOver reports the longest pause in releases while the leader's pod is deleted in a burst.
func BenchmarkHandOver(b *testing.B) {
	w := newWorld(b, "")
	w.install()
	burst := w.startBurst("busy")
	var pauses []time.Duration
	for b.Loop() {
		w.healthy()
		burst.takeLongestPause()
		old, term := w.leader(0)
		w.remove(old)
		w.leader(term)
		burst.flows()
		pauses = append(pauses, burst.takeLongestPause())
	}
	slices.Sort(pauses)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(pauses[len(pauses)/2].Seconds(), "median-s")
	b.ReportMetric(slices.Max(pauses).Seconds(), "longest-s")
	w.Must(errors.Join(burst.stop()...))
}
