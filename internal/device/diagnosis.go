package device

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/client-go/util/workqueue"
)

// diagnosisTime bounds the search for an allocation, which some claims make endless.
const diagnosisTime = 20 * time.Second

// ViewRole is the ClusterRole that lets a tenant see all that a Diagnosis and an Inventory are made from.
const ViewRole = "berth-view-devices"

// A Verdict says whether the scheduler could give a pod its devices now.
type Verdict string

// The verdicts. Undecided is given when rights or time run out before the answer is known.
const (
	Fits       Verdict = "Fits"
	DoesNotFit Verdict = "DoesNotFit"
	Undecided  Verdict = "Undecided"
)

// A Diagnosis says whether a pod's claims can be allocated, and what stands in the way. It is output of
// the command line, so fields may be added but not changed.
type Diagnosis struct {
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	Claims  []Need  `json:"claims"`
	// SuitableNodes could give the pod all its devices. Its other resources are not looked at.
	SuitableNodes   []string    `json:"suitableNodes,omitempty"`
	UnsuitableNodes []NodeGroup `json:"unsuitableNodes,omitempty"`
	// Withheld has the resources that the caller may not list, and Role the ClusterRole that allows it.
	Withheld []string `json:"withheld,omitempty"`
	Role     string   `json:"role,omitempty"`
}

// A Need is one claim of a pod.
type Need struct {
	// Name is the pod's own name for the claim, or ExtendedUse.
	Name string `json:"name"`
	// Claim is the ResourceClaim, if there is one yet, and Template what it is made from.
	Claim    string `json:"claim,omitempty"`
	Template string `json:"template,omitempty"`
	// Problem says what is missing.
	Problem string `json:"problem,omitempty"`
	// Allocated has the devices of a claim that has them already, each as driver/pool/device.
	Allocated []string  `json:"allocated,omitempty"`
	Requests  []*Funnel `json:"requests,omitempty"`

	// Object is the claim, or what it would be. It is nil if it is missing, or may not be read.
	Object *resourceapi.ResourceClaim `json:"-"`
}

// A Question is what Diagnose is asked.
type Question struct {
	Pod   *corev1.Pod
	Needs []Need
	// Claims has those of every namespace, if KnowsClaims. Nodes has all nodes, if KnowsNodes too.
	Claims                  []*resourceapi.ResourceClaim
	Nodes                   []*corev1.Node
	KnowsClaims, KnowsNodes bool
}

// A demand is one request that is still to be allocated, with a sieve for each of its options.
type demand struct {
	need   *Need
	sieves []*sieve
}

func (d demand) label(s *sieve) string { return Label(d.need.Name) + ", request " + s.Request }

// Diagnose answers a question. The catalog may be nil if the caller cannot know it.
func (c *Catalog) Diagnose(ctx context.Context, q Question) *Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, diagnosisTime)
	defer cancel()
	result := &Diagnosis{Claims: slices.Clone(q.Needs), Verdict: Undecided, Message: "your rights do not show whether there are devices for it"}
	var held *holdings
	if c != nil && q.KnowsClaims {
		held = c.holdingsOf(q.Claims)
	}
	var demands []demand
	for i := range result.Claims {
		demands = append(demands, c.demandsOf(ctx, &result.Claims[i], held)...)
	}
	if ctx.Err() != nil {
		return &Diagnosis{Claims: q.Needs, Verdict: Undecided, Message: tooSlow}
	}
	broken := slices.IndexFunc(result.Claims, func(n Need) bool { return n.Problem != "" })
	unread := slices.ContainsFunc(result.Claims, func(n Need) bool { return n.Object == nil })
	aborted := broken < 0 && !unread && held != nil && q.KnowsNodes && c.tryNodes(ctx, q, demands, held, result)
	// The funnels say more than the allocator does, so they have the last word on what does not fit.
	switch stop, failure := findStops(demands, held, result.Verdict != Undecided); {
	case broken >= 0:
		result.Verdict, result.Message = DoesNotFit, Label(result.Claims[broken].Name)+": "+result.Claims[broken].Problem
	case aborted && failure != "":
		result.Message = givesUp + failure
	case !aborted && result.Verdict != Fits && stop != "":
		result.Verdict, result.Message = DoesNotFit, stop
	}
	return result
}

const givesUp = "the scheduler gives up on every node, as "

var tooSlow = fmt.Sprintf("the search for devices did not end within %s", diagnosisTime)

// findStops ends the funnels. It describes the first request that none of its options can meet, and
// the first selector that fails. Only the nodes tell whether a device plugin has an extended resource.
func findStops(demands []demand, held *holdings, triedNodes bool) (stop, failure string) {
	for _, d := range demands {
		for _, s := range d.sieves {
			if s.findStop(held); s.Error != "" {
				failure = cmp.Or(failure, d.label(s)+": "+s.Error)
			}
		}
		if stop != "" || d.need.Name == ExtendedUse && !triedNodes || slices.ContainsFunc(d.sieves, func(s *sieve) bool { return s.stop() == nil }) {
			continue
		}
		last := d.sieves[len(d.sieves)-1]
		if stop = d.label(last) + ": " + last.NearestMiss; len(d.sieves) > 1 {
			stop = "no alternative can be met; of the last, " + stop
		}
	}
	return stop, failure
}

// demandsOf fills in what is known of a claim without a look at nodes.
func (c *Catalog) demandsOf(ctx context.Context, need *Need, held *holdings) (demands []demand) {
	if need.Object == nil {
		return nil
	}
	if allocation := need.Object.Status.Allocation; allocation != nil {
		for _, result := range allocation.Devices.Results {
			need.Allocated = append(need.Allocated, result.Driver+"/"+result.Pool+"/"+result.Device)
		}
		return nil
	}
	if c == nil {
		return nil
	}
	spec := need.Object.Spec.Devices
	shape := ShapeOf(spec.Requests)
	if need.Problem = c.missingClass(shape); need.Problem != "" {
		return nil
	}
	for _, options := range shape.requests {
		if len(options) == 0 {
			need.Problem = "it has a kind of request that this version of Berth does not know"
			return nil
		}
		d := demand{need: need}
		for i := range options {
			s := c.sieveOf(ctx, &options[i], spec.Constraints, held)
			d.sieves, need.Requests = append(d.sieves, s), append(need.Requests, s.Funnel)
		}
		demands = append(demands, d)
	}
	return demands
}

func inParallel(ctx context.Context, pieces int, work func(int)) {
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), pieces, work, workqueue.WithChunkSize(16))
}
