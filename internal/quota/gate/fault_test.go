package gate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func TestRestart(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=2")
		first, stays := w.running(w.pod(ns, "first", "cpu=1")), w.running(w.pod(ns, "stays", "cpu=1"))
		second, third := w.pod(ns, "second", "cpu=500m"), w.pod(ns, "third", "cpu=1")
		event := w.waits(third)

		w.stopBerth()
		err := w.Client.Create(w.Context(), newPod(ns, "meanwhile", "cpu=1"))
		w.Must(verify.Equal("accepted while Berth is down", err == nil, w.mode == "policy"))
		w.Must(verify.Equal("pinned pod accepted", w.Client.Create(w.Context(), pinned(ns, "pinned", "")) == nil, false))
		w.denied(w.Client.Patch(w.Context(), second, merge(`{"spec":{"schedulingGates":null}}`)), "only Berth may remove")
		w.patch(stays, `{"metadata":{"labels":{"updates":"still-work"}}}`)
		w.remove(first)
		w.gone(first)

		w.Must(w.startBerth(w.berth))
		w.released(second)
		w.uses(q, "cpu=1500m")
		w.waits(w.pod(ns, "after", "cpu=1"))
		if now := w.waits(third); now.Count > event.Count && now.LastTimestamp.Sub(event.LastTimestamp.Time) < eventRenewal {
			w.Error("the restart renewed an event whose reason had not changed")
		}
	})
}

// The note is spelled out because it passes between releases. Earlier ones name no prices.
func TestNoteFromTheLastLeader(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		priced, q := w.limited("cpu=3")
		unpriced, _ := w.limited("cpu=3")
		write := func(namespace, rest string) string {
			return fmt.Sprintf(`{"resource":{"group":"","version":"v1","resource":"pods"},"entry":"pods","namespace":%q,"within":"1m",%s}`, namespace, rest)
		}
		w.stopBerth()
		note := `{"wait":"0s","unsettled":[` + strings.Join([]string{
			write(priced, `"name":"coming","uid":"1","price":{"cpu":"2"},"scope":{"priorityClass":"high"}`),
			write(priced, `"name":"gone","uid":"2","revision":7,"price":{"cpu":"1"}`),
			write(priced, `"name":"gone-too","uid":"3","revision":7`),
			write(unpriced, `"name":"coming","uid":"4"`),
		}, ",") + "]}"
		w.patch(&coordinationv1.Lease{ObjectMeta: in(install.Namespace, install.Controller)}, `{"metadata":{"annotations":{"berth.dev/hand-over":%q}}}`, note)
		w.Must(w.startBerth(w.berth))

		w.create(pinned(priced, "fits", "cpu=1"))
		w.denied(w.Client.Create(w.Context(), pinned(priced, "more", "cpu=1")), "exceeded quota")
		w.uses(q, "cpu=3")
		w.Must(verify.Contains(fmt.Sprint(w.createOnce(pinned(unpriced, "held", "cpu=1"))), "last leader"))
	})
}

// createOnce does not repeat a create that is to be tried again.
func (w *world) createOnce(pod *corev1.Pod) error {
	return w.Kube.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Body(pod).MaxRetries(0).Do(w.Context()).Error()
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) { return t(request) }

// withNetwork restarts the controller with something between it and the API server, until the end of the test.
func (w *world) withNetwork(between func(request *http.Request, next http.RoundTripper) (*http.Response, error)) {
	config, test := rest.CopyConfig(w.berth), w.Context()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport(func(request *http.Request) (*http.Response, error) {
			if test.Err() != nil {
				return next.RoundTrip(request)
			}
			return between(request, next)
		})
	})
	w.stopBerth()
	w.Must(w.startBerth(config))
}

// A valve holds back what a watch delivers while it is locked.
type valve struct {
	io.ReadCloser
	shut *sync.Mutex
}

func (v valve) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.shut.Lock()
	defer v.shut.Unlock()
	return n, err
}

// withValve returns the lock of a valve on the controller's watch of a resource.
func (w *world) withValve(resource string) *sync.Mutex {
	var shut sync.Mutex
	w.withNetwork(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil && strings.HasSuffix(request.URL.Path, "/"+resource) && request.URL.Query().Has("watch") {
			response.Body = valve{response.Body, &shut}
		}
		return response, err
	})
	return &shut
}

// withSlowWatch returns a function that stalls the controller's watch of a resource for a time.
func (w *world) withSlowWatch(resource string) (stall func(time.Duration)) {
	shut := w.withValve(resource)
	return func(duration time.Duration) {
		shut.Lock()
		time.AfterFunc(duration, shut.Unlock)
	}
}

func TestPodSeenBeforeItsQuota(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		stall := w.withSlowWatch("applicationawareresourcequotas")
		ns := w.namespace()
		stall(lapse + 2*time.Second)
		w.create(newQuota(ns, "team", "pods=0"))
		pod := w.pod(ns, "pod", "")
		// Its first attempt runs out of patience, and the client repeats it.
		w.denied(w.Client.Create(w.Context(), pinned(ns, "pinned", "")), "exceeded quota")
		w.waits(pod)
	})
}

func TestPodSeenBeforeItsNamespaceJoins(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		stall := w.withSlowWatch("namespaces")
		_, q := w.sharedQuota("pods=1")
		ns := w.namespace()
		w.released(w.pod(ns, "before", ""))
		stall(2 * time.Second)
		w.patch(namespaceNamed(ns), `{"metadata":{"labels":{"pool":%q}}}`, q.Name)
		w.waits(w.pod(ns, "after", ""))
	})
}

func TestPodSeenBeforeAnotherNamespaceJoins(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		shut := w.withValve("namespaces")
		label, q := w.sharedQuota("pods=1")
		outsider, _ := w.limited("pods=1")
		member, late := w.namespace(label), w.namespace()
		w.released(w.pod(late, "before", "")) // so the watch has shown all three
		func() {
			shut.Lock()
			defer time.AfterFunc(2*time.Second, shut.Unlock)
			w.patch(namespaceNamed(late), `{"metadata":{"labels":{"pool":%q}}}`, q.Name)
			w.Must(w.createOnce(pinned(outsider, "unconcerned", "")))
		}()
		w.waits(w.pod(member, "after", ""), "exceeded quota")
	})
}

func TestObjectsRightAfterTheirQuota(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		// The write of the quota's webhook rule is answered at once, and takes effect half a second later.
		var delays atomic.Bool
		w.withNetwork(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			if request.Method == http.MethodPatch && strings.Contains(request.URL.Path, "/validatingwebhookconfigurations/") && delays.Swap(false) {
				late := request.Clone(context.Background())
				var err error
				if late.Body, err = request.GetBody(); err != nil {
					return nil, err
				}
				time.AfterFunc(time.Second/2, func() {
					if response, err := next.RoundTrip(late); err == nil {
						_ = response.Body.Close()
					}
				})
				request.URL.RawQuery += "&dryRun=All"
			}
			return next.RoundTrip(request)
		})
		label, q := w.sharedQuota("pods=1")
		ns := w.namespace(label)
		w.clusterUses(q, "pods=0")
		delays.Store(true)
		w.patch(q, `{"spec":{"quota":{"hard":{"count/limitranges":"1"}}}}`)
		w.Must(verify.Equal("admitted", w.race(5, func(i int) error {
			return w.Client.Create(w.Context(), &corev1.LimitRange{ObjectMeta: in(ns, fmt.Sprint("range-", i))})
		}), 1))
		w.remove(q)
	})
}

func TestReservationOutlastsSlowWatch(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		stall := w.withSlowWatch("pods")
		ns, _ := w.limited("pods=1")
		stall(lapse + 2*time.Second)
		w.create(pinned(ns, "first", ""))
		time.Sleep(lapse + time.Second)
		w.denied(w.Client.Create(w.Context(), pinned(ns, "second", "")), "exceeded quota")
	})
}

func TestReleaseWithoutAnswerKeepsItsRoom(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		var broken atomic.Bool
		broken.Store(true)
		w.withNetwork(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			if broken.Load() && request.Method == http.MethodPatch && strings.HasSuffix(request.URL.Path, "/pods/unlucky") {
				return nil, errors.New("connection reset")
			}
			return next.RoundTrip(request)
		})
		ns, q := w.limited("pods=0")
		unlucky := w.pod(ns, "unlucky", "")
		w.waits(unlucky)
		w.patch(q, `{"spec":{"hard":{"pods":1}}}`)
		w.uses(q, "pods=1")
		next := w.pod(ns, "next", "")
		w.waits(next)
		w.denied(w.Client.Create(w.Context(), pinned(ns, "pinned", ""), client.DryRunAll), "exceeded quota")

		// In the end it is known not to have landed, and the room goes to the next pod.
		w.released(next)
		w.remove(next)
		broken.Store(false)
		w.released(unlucky)
	})
}

func TestPodResizedAsItIsReleased(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		var once sync.Once
		ns, q := w.limited("cpu=0")
		w.withNetwork(func(request *http.Request, next http.RoundTripper) (_ *http.Response, err error) {
			if request.Method == http.MethodPatch && strings.HasSuffix(request.URL.Path, "/pods/grows") {
				once.Do(func() { err = w.resize(newPod(ns, "grows", ""), "3") })
			}
			if err != nil {
				w.Error(err)
			}
			return next.RoundTrip(request)
		})
		pod := w.pod(ns, "grows", "cpu=1")
		w.patch(q, `{"spec":{"hard":{"cpu":2}}}`)
		w.waits(pod, "requested: cpu=3")
	})
}

// releaseShare is how many releases of one namespace are on their way at most.
const releaseShare = 8

// withStuckReleases makes room for more pods than the controller has workers, and holds their releases on the way.
func (w *world) withStuckReleases() (q *quota, resume func()) {
	const pods = 50
	ns, q := w.limited("pods=0")
	var sent atomic.Int32
	held, resume := context.WithCancel(w.Context())
	w.withNetwork(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodPatch && strings.Contains(request.URL.Path, ns+"/pods/") {
			sent.Add(1)
			<-held.Done()
		}
		return next.RoundTrip(request)
	})
	for i := range pods {
		w.pod(ns, fmt.Sprint("pod-", i), "")
	}
	w.patch(q, `{"spec":{"hard":{"pods":%d}}}`, pods)
	w.Eventually(func() error { return verify.Equal("patches on their way", sent.Load(), releaseShare) })
	return q, resume
}

func TestQuotaLoweredAheadOfQueuedReleases(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		q, resume := w.withStuckReleases()
		w.patch(q, `{"spec":{"hard":{"pods":0}}}`)
		resume()
		w.uses(q, fmt.Sprint("pods=", releaseShare))
	})
}

func TestStuckReleasesHoldUpNoOtherNamespace(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		_, resume := w.withStuckReleases()
		defer resume()
		ns, q := w.limited("pods=0")
		pod := w.pod(ns, "other", "")
		w.patch(q, `{"spec":{"hard":{"pods":1}}}`)
		w.released(pod)
	})
}

func TestStatusWritesAreCoalesced(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("pods=99")
		var writes atomic.Int32
		w.withNetwork(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, ns+"/applicationawareresourcequotas/team/status") {
				writes.Add(1)
			}
			return next.RoundTrip(request)
		})
		start := time.Now()
		for i := range 40 {
			w.released(w.pod(ns, fmt.Sprint("pod-", i), ""))
		}
		w.uses(q, "pods=40")
		if float64(writes.Load()) > 2+time.Since(start).Seconds() {
			w.Errorf("%d status writes in %s", writes.Load(), time.Since(start))
		}
	})
}

func TestAdmissionIsRepaired(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		webhooks := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: in("", "berth-validate")}
		w.limited("gpu.devices.berth.dev/count=1")
		w.remove(webhooks)
		until(w, webhooks, func(c *admissionv1.ValidatingWebhookConfiguration) error {
			// There may be more, for the sidecars, waiting pods and quotas on nodes that earlier tests have left.
			missing := sets.New("pods", "objects", "hot-plugs", "quotas", "selection", "settings", "namespaces", "claims")
			for _, hook := range c.Webhooks {
				missing.Delete(strings.TrimSuffix(hook.Name, ".berth.dev"))
			}
			return verify.Equal("missing webhooks", strings.Join(sets.List(missing), " "), "")
		})

		guard := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: in("", "berth-guard")}
		w.patch(guard, `{"spec":{"policyName":"other"}}`)
		until(w, guard, func(b *admissionv1.ValidatingAdmissionPolicyBinding) error {
			return verify.Equal("policy", b.Spec.PolicyName, "berth-guard")
		})
		w.patch(guard, `{"metadata":{"labels":{"stays":"true"}},"spec":{"matchResources":{"objectSelector":{"matchLabels":{"only":"these"}}}}}`)
		until(w, guard, func(b *admissionv1.ValidatingAdmissionPolicyBinding) error {
			return errors.Join(verify.Equal("added selector", b.Spec.MatchResources, nil), verify.Equal("label", b.Labels["stays"], "true"))
		})
		w.Must(w.AwaitBerth(w.Context()))
	})
}
