package gate

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// gatingPatience is how long a create may wait for the watches before its pod is simply gated.
const gatingPatience = 250 * time.Millisecond

// Leaderless answers what a replica can while no ledger does. It gates every pod, lets it wait however many
// do, and has the create of one that a leader left ungated repeated. It returns false for any other request.
func Leaderless(path string, request admission.Request) (admission.Response, bool) {
	var pod struct {
		Spec struct {
			NodeName        string                     `json:"nodeName"`
			SchedulingGates []corev1.PodSchedulingGate `json:"schedulingGates"`
		} `json:"spec"`
	}
	if path == PathWaiting {
		return admission.Allowed(""), true
	}
	if path != PathGate && (path != PathReserve || !createsPod(request)) {
		return admission.Response{}, false
	}
	if err := Decode(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err), true
	}
	if path == PathGate {
		return withGate(pod.Spec.SchedulingGates, pod.Spec.NodeName == ""), true
	}
	return createAgain("Berth's leader has changed"), pod.Spec.NodeName == ""
}

// withGate leaves a pod with the gate once, or not at all. Kubernetes does not allow it twice, which AAQ's
// webhook does not check.
func withGate(present []corev1.PodSchedulingGate, wanted bool) admission.Response {
	gate := corev1.PodSchedulingGate{Name: aaq.SchedulingGate}
	gates := slices.DeleteFunc(slices.Clone(present), func(other corev1.PodSchedulingGate) bool { return other == gate })
	if wanted {
		gates = append(gates, gate)
	}
	if len(gates) == len(present) {
		return admission.Allowed("")
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/schedulingGates", gates))
}

// admitCreate gates a new pod, unless it is certain that the pod is next and fits. It is called again if
// a later plugin changes the pod. Its answer binds nobody: validation confirms it on the final pod.
func (g *Gate) admitCreate(ctx context.Context, request admission.Request) admission.Response {
	stored := &corev1.Pod{}
	if err := Decode(request.Object.Raw, stored); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// Kubernetes allows no gate on a pod that names its node, which another plugin may have added since
	// the first call.
	gates, canWait := stored.Spec.SchedulingGates, stored.Spec.NodeName == ""
	if !canWait || !g.options.Decides || ptr.Deref(request.DryRun, false) || g.sidecars.configured.Load() {
		return withGate(gates, canWait)
	}
	current := g.catchUpOnTerms(ctx, request.Namespace, gatingPatience) == nil

	stored.Namespace, stored.Spec.SchedulingGates, stored.Status = request.Namespace, nil, corev1.PodStatus{}
	from, own := originOf(stored)
	r := newPodRecord(stored)
	r.object.ID.Name = cmp.Or(stored.Name, stored.GenerateName)
	othersGate := slices.ContainsFunc(gates, func(gate corev1.PodSchedulingGate) bool { return gate.Name != aaq.SchedulingGate })
	gated := true
	g.update(func() {
		if own {
			g.depart(g.arrivals.find(from, anyArrival)) // that of the first call
		}
		// A create under a name that is taken will fail, and must not hold room meanwhile.
		if othersGate || stored.Name != "" && g.pod(r.object.ID) != nil {
			return
		}
		// A create that must leave room to a waiting pod takes none either, since it may be one that fails.
		if g.alwaysGated(stored, r) || g.givesWay(r.object) != nil {
			g.arrive(from, ledger.Object{ID: r.object.ID}).unsure = true
			g.arrivals.unsure[r.Namespace]++
			return
		}
		a := g.arrive(from, r.object)
		if gated = !current || charge.HasGate(gates) || !g.hasRoom(a) || !g.open(r.Namespace); !gated {
			a.gated = false
			g.arrivals.ungated++
		}
	})
	return withGate(gates, gated)
}

// alwaysGated reports whether the gating webhook cannot know a pod's price, and so gates it however much room
// there is. The API server fills in a pod's own resources only after every mutation.
func (g *Gate) alwaysGated(stored *corev1.Pod, r *record) bool {
	return stored.Spec.Resources != nil || !g.pricedAsOrdinary(r)
}

// pricedAsOrdinary reports whether a pod's price needs nothing that only its release could settle.
func (g *Gate) pricedAsOrdinary(r *record) bool {
	claims := func(use device.Use) bool { return use.Name != device.ExtendedUse }
	return r.launcher == nil && g.settings.Sidecars == 0 && (r.wants == nil || !g.devices.served.Load() ||
		!slices.ContainsFunc(r.wants.Uses, claims) && len(g.devices.catalog.Backed(r.wants)) == 0)
}

// confirm gives the room of an arrival to the pod that it has become, or has the create repeated. By now
// the pod has its UID and its final size, and can no longer be given the gate. It leaves unanswered a pod
// that would come without the gate again.
func (g *Gate) confirm(d *draft, w write) (response admission.Response, answered bool) {
	from, own := originOf(d.stored)
	g.update(func() {
		// A replica asks again if the answer is lost.
		if g.ledger.Reserved(w.object.ID, w.object.Version) && g.take(w) == nil {
			response, answered = admission.Allowed(""), true
			return
		}
		priced := func(a *arrival) bool { return !a.gated && !w.object.Cost.Exceeds(a.object.Cost) }
		exact := func(a *arrival) bool { return priced(a) && !a.object.Cost.Exceeds(w.object.Cost) }
		a := g.arrivals.find(from, exact, priced, wasUngated, func(*arrival) bool { return own })
		// If the arrival was gated, either another plugin took the gate off, or it is that of another pod from the
		// same template. Only the first is possible for a pod that has its own name, or that is always gated.
		stripped := a != nil && a.gated && (d.stored.GenerateName == "" || a.unsure && g.alwaysGated(d.stored, d.record))
		if d.stored.Spec.NodeName != "" || stripped {
			g.depart(a)
			return
		}
		ordinary := g.pricedAsOrdinary(d.record)
		if a == nil || !priced(a) || !ordinary {
			if a != nil && !a.gated {
				g.arrivals.beWary(d.Namespace, waryTime)
			}
			g.depart(a)
			a = g.arrive(from, w.object)
		}
		next := ordinary && g.hasRoom(a)
		g.depart(a)
		if response, answered = admission.Allowed(""), true; next && g.take(w) == nil {
			g.tellAdmitted()
			return
		}
		g.arrivals.beWary(d.Namespace, arrivalTime) // or the next attempt could end in the same way
		response = createAgain("the pod has lost the room that it was to go ahead with")
	})
	return response, answered
}

// abandon gives back the room of a pod that the gating webhook let go ahead, and that validation refuses.
func (g *Gate) abandon(d *draft) {
	from, _ := originOf(d.stored)
	g.update(func() { g.depart(g.arrivals.find(from, wasUngated)) })
}

// createAgain refuses a create in the way that makes Kubernetes' clients repeat it by themselves.
func createAgain(cause string) admission.Response {
	response, status := admission.Denied(""), apierrors.NewTooManyRequests(cause+"; create the pod again, and it will wait for its quotas", 1).Status()
	response.Result = &status
	return response
}

// Close has every new pod gated from now on. It waits, until the context ends, for validation to confirm
// those that were not.
func (g *Gate) Close(ctx context.Context) {
	_ = g.await(ctx, func() bool { // the next leader confirms what is left, if there is still room
		g.arrivals.closed = true
		return g.arrivals.ungated == 0
	})
}
