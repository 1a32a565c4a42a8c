// Package diagnosis says whether the scheduler could allocate a pod's DRA claims now, and what stands in the way, for "berth why".
//
// Each request is passed through filters, which count the devices that are left after each of its conditions. The verdict
// comes from the scheduler's own allocator, node by node. The package makes no request.
package diagnosis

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

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/inventory"
)

// diagnosisTime bounds the search for an allocation, which some claims make endless.
const diagnosisTime = 20 * time.Second

// A Verdict says whether the scheduler could give a pod its devices now.
type Verdict string

// The verdicts. Undecided is given when rights or time run out before the answer is known.
const (
	Fits       Verdict = "Fits"
	DoesNotFit Verdict = "DoesNotFit"
	Undecided  Verdict = "Undecided"
)

// A Result says whether a pod's claims can be allocated, and what stands in the way. It is output of
// the command line, so fields may be added but not changed.
type Result struct {
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	Claims  []Claim `json:"claims"`
	// SuitableNodes could give the pod all its devices. Its other resources are not looked at.
	SuitableNodes   []string    `json:"suitableNodes,omitempty"`
	UnsuitableNodes []NodeGroup `json:"unsuitableNodes,omitempty"`
	// Withheld has the resources that the caller may not list, and Role the ClusterRole that allows it.
	Withheld []string `json:"withheld,omitempty"`
	Role     string   `json:"role,omitempty"`
}

// A Claim is one claim of a pod.
type Claim struct {
	// Name is the pod's own name for the claim, or ExtendedUse.
	Name string `json:"name"`
	// Claim is the ResourceClaim, if there is one yet, and Template what it is made from.
	Claim    string `json:"claim,omitempty"`
	Template string `json:"template,omitempty"`
	// Problem says what is missing, or what else keeps the scheduler from using the claim.
	Problem string `json:"problem,omitempty"`
	// Allocated has the devices of a claim that has them already, each as driver/pool/device.
	Allocated []string   `json:"allocated,omitempty"`
	Requests  []*Request `json:"requests,omitempty"`

	// Object is the claim, or what it would be. It is nil if it is missing, or may not be read.
	Object *resourceapi.ResourceClaim `json:"-"`
}

// An Input is a pod, its claims, and as much of the cluster as the caller may see.
type Input struct {
	Pod    *corev1.Pod
	Claims []Claim
	// AllClaims has those of every namespace, if KnowsClaims. Nodes has all nodes, if KnowsNodes too.
	AllClaims               []*resourceapi.ResourceClaim
	Nodes                   []*corev1.Node
	KnowsClaims, KnowsNodes bool
}

// A pendingRequest is one request that is still to be allocated, with a filter for each of its subrequests.
type pendingRequest struct {
	claim   *Claim
	filters []*filter
}

func (d pendingRequest) label(s *filter) string {
	return device.Label(d.claim.Name) + ", request " + s.Name
}

// Diagnose looks for devices for a pod's claims. The catalog may be nil if the caller cannot know it.
func Diagnose(ctx context.Context, c *device.Catalog, in Input) *Result {
	ctx, cancel := context.WithTimeout(ctx, diagnosisTime)
	defer cancel()
	result := &Result{
		Claims: slices.Clone(in.Claims), Verdict: Undecided,
		Message: "your rights do not show whether there are devices for it",
	}
	var allocations *inventory.Allocations
	if c != nil && in.KnowsClaims {
		allocations = inventory.AllocationsOf(c, in.AllClaims)
	}
	var pending []pendingRequest
	for i := range result.Claims {
		claim := &result.Claims[i]
		if claim.Problem == "" && claim.Object != nil {
			claim.Problem = stateProblem(in.Pod, claim.Object)
		}
		pending = append(pending, pendingRequestsOf(ctx, c, claim, allocations)...)
	}
	if ctx.Err() != nil {
		return &Result{Claims: in.Claims, Verdict: Undecided, Message: tooSlow}
	}
	broken := slices.IndexFunc(result.Claims, func(n Claim) bool { return n.Problem != "" })
	unread := slices.ContainsFunc(result.Claims, func(n Claim) bool { return n.Object == nil })
	aborted := false
	if broken < 0 && !unread && allocations != nil && in.KnowsNodes {
		aborted = tryNodes(ctx, c, in, pending, allocations, result)
	}
	// The filters say more than the allocator does, so they have the last word on what does not fit.
	shortage, failure := explainShortages(pending, allocations, result.Verdict != Undecided)
	switch {
	case broken >= 0:
		result.Verdict, result.Message = DoesNotFit, device.Label(result.Claims[broken].Name)+": "+result.Claims[broken].Problem
	case aborted && failure != "":
		result.Message = schedulerGivesUp + failure
	case !aborted && result.Verdict != Fits && shortage != "":
		result.Verdict, result.Message = DoesNotFit, shortage
	}
	return result
}

const schedulerGivesUp = "the scheduler gives up on every node, as "

var tooSlow = fmt.Sprintf("the search for devices did not end within %s", diagnosisTime)

// explainShortages marks the step at which each filter runs short. It describes the first request that none of its subrequests
// can meet, and the first selector that fails. An extended resource counts only if the nodes were tried, as a device plugin may have it.
func explainShortages(pending []pendingRequest, allocations *inventory.Allocations, triedNodes bool) (shortage, failure string) {
	for _, d := range pending {
		for _, s := range d.filters {
			s.markShortage(allocations)
			if s.Error != "" {
				failure = cmp.Or(failure, d.label(s)+": "+s.Error)
			}
		}
		hasEnough := slices.ContainsFunc(d.filters, func(s *filter) bool { return s.shortStep() == nil })
		if shortage != "" || hasEnough || d.claim.Name == device.ExtendedUse && !triedNodes {
			continue
		}
		last := d.filters[len(d.filters)-1]
		shortage = d.label(last) + ": " + last.NearestMiss
		if len(d.filters) > 1 {
			shortage = "no alternative can be met; of the last, " + shortage
		}
	}
	return shortage, failure
}

// pendingRequestsOf fills in what is known of a claim without a look at nodes.
func pendingRequestsOf(ctx context.Context, c *device.Catalog, claim *Claim, allocations *inventory.Allocations,
) (pending []pendingRequest) {
	if claim.Object == nil {
		return nil
	}
	if allocation := claim.Object.Status.Allocation; allocation != nil {
		for _, result := range allocation.Devices.Results {
			claim.Allocated = append(claim.Allocated, result.Driver+"/"+result.Pool+"/"+result.Device)
		}
		return nil
	}
	if c == nil {
		return nil
	}
	spec := claim.Object.Spec.Devices
	claim.Problem = cmp.Or(claim.Problem, c.MissingClass(device.ShapeOf(spec.Requests)))
	if claim.Problem != "" {
		return nil
	}
	for _, request := range spec.Requests {
		subrequests := device.SubrequestsOf(request)
		if len(subrequests) == 0 {
			claim.Problem = "it has a kind of request that this version of Berth does not know"
			return nil
		}
		d := pendingRequest{claim: claim}
		for i := range subrequests {
			s := newFilter(ctx, c, &subrequests[i], spec.Constraints, allocations)
			d.filters, claim.Requests = append(d.filters, s), append(claim.Requests, s.Request)
		}
		pending = append(pending, d)
	}
	return pending
}

func inParallel(ctx context.Context, pieces int, work func(int)) {
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), pieces, work, workqueue.WithChunkSize(16))
}
