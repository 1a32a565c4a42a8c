// Package quotaimpact works out which limits an upgrade or a takeover would start to enforce or would overdraw, and shows
// how to keep each as it is. It changes nothing.
package quotaimpact

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/takeover"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// firstStatus is how long a leader may take to write the status of a new quota.
const firstStatus = 10 * time.Second

// A cause is a reason for which an upgrade changes what a limit holds back.
type cause int

const (
	unchanged cause = iota
	// switchedOn is for a cluster quota that AAQ's switch had turned off.
	switchedOn
	// newKey is for a key that held nothing back.
	newKey
	// newMode is for an ordinary key that virtual machines did not pay under, since no mode is set.
	newMode
	// impliedLimit is for a key of limits that a launcher without limits did not pay under.
	impliedLimit
	// higherPrice is for a limit that held virtual machines already, and that their new price overdraws.
	higherPrice
)

// A Change has the limits of one quota that an upgrade would start to enforce or would overdraw.
type Change struct {
	quota  lookup.Quota
	causes map[corev1.ResourceName]cause
	// used is the use after the upgrade.
	used ledger.Amounts
	// installation is the name of the AAQ object, or empty if there is none.
	installation string
}

// formerRules is how the controller that is being replaced charges quotas.
type formerRules struct {
	// byAAQ is set if that controller is AAQ's.
	byAAQ         bool
	clusterQuotas bool
	mode          aaq.VmiCalcConfigName
}

// Find returns what an installation would do to the quotas that are there.
func Find(ctx context.Context, c client.Client, in takeover.AAQ) (changes []Change, err error) {
	installation := specs.InForce(in.Objects)
	spec := installation.Spec
	former := formerRules{
		byAAQ: len(in.Remains()) > 0, clusterQuotas: spec.Configuration.AllowApplicationAwareClusterResourceQuota,
		mode: spec.Configuration.VmiCalculatorConfiguration.ConfigName,
	}
	if former.byAAQ {
		former.mode = in.Mode()
		spec.Configuration.VmiCalculatorConfiguration.ConfigName = former.mode // The takeover writes it down.
	} else if former.mode == "" {
		former.mode = aaq.DedicatedVirtualResources
	}
	quotas, err := quotasUnderFormerRules(ctx, c, former.byAAQ)
	if err != nil || len(quotas) == 0 {
		return nil, err
	}
	settings, err := specs.NewSettings(spec, install.Namespace)
	if err != nil {
		return nil, fmt.Errorf("the AAQ object has a mistake: %w", err)
	}
	count, err := recountUsage(ctx, c, quotas, settings)
	if err != nil {
		return nil, err
	}
	for _, quota := range quotas {
		members := count.ledger.Members(quota.ID)
		if !quota.ID.IsCluster() && !count.gated.HasAny(members...) {
			continue // It holds no pod, before or after.
		}
		change := Change{quota, map[corev1.ResourceName]cause{}, count.ledger.Usage(quota.ID).Used, installation.Name}
		for key := range quota.Spec.Hard {
			if found := former.causeFor(change, key, settings.VMMode, count.withMachines.HasAny(members...)); found != unchanged {
				change.causes[key] = found
			}
		}
		if len(change.causes) > 0 {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

// quotasUnderFormerRules returns the quotas that no controller with this program's rules has enforced yet.
// Versions cannot tell that, since those of development builds are equal or unknown. But such a controller
// gives every quota the condition Effective, and no earlier one does.
func quotasUnderFormerRules(ctx context.Context, c client.Client, byAAQ bool) ([]lookup.Quota, error) {
	quotas, err := lookup.Quotas(ctx, c)
	if err != nil || len(quotas) == 0 {
		return nil, err
	}
	installed, err := lookup.IsInstalled(ctx, c)
	if err != nil {
		return nil, err
	}
	unreported := func(q lookup.Quota) bool { return len(q.Conditions) == 0 && len(q.Used) == 0 }
	// A quota that has only just been made gets a moment for its first status.
	deadline := time.Now().Add(firstStatus)
	for installed && !byAAQ && slices.ContainsFunc(quotas, unreported) && time.Now().Before(deadline) {
		time.Sleep(250 * time.Millisecond)
		quotas, err = lookup.Quotas(ctx, c)
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(quotas, func(q lookup.Quota) bool {
		// A first installation is meant to start enforcing the quotas that were written for it.
		firstInstallation := !installed && !byAAQ && unreported(q)
		return firstInstallation || meta.FindStatusCondition(q.Conditions, aaq.ConditionEffective) != nil
	}), nil
}

// causeFor says why an upgrade to the given mode changes what one limit of a quota holds back.
func (f formerRules) causeFor(change Change, key corev1.ResourceName, mode aaq.VmiCalcConfigName, hasMachines bool) cause {
	before, after := charge.Amount(change.quota.Used[key]), change.used[ledger.Key(key)]
	chargesLauncher := mode == aaq.VmiPodUsage || mode == aaq.GuestEffectiveResources
	switch {
	case change.quota.ID.IsCluster() && !f.clusterQuotas:
		return switchedOn
	case vm.IsGuestKey(key) && mode == aaq.IgnoreVmiCalculator:
		return unchanged
	case !f.holds(change.quota.Spec.Hard, key, before):
		return newKey
	case !hasMachines:
		return unchanged
	case vm.IsComputeKey(key) && mode != f.mode:
		return newMode
	case after.Exceeds(before) && (key == corev1.ResourceLimitsEphemeralStorage ||
		chargesLauncher && (key == corev1.ResourceLimitsCPU || key == corev1.ResourceLimitsMemory)):
		return impliedLimit
	case after.Exceeds(before) && after.Exceeds(change.quota.Hard[ledger.Key(key)]):
		return higherPrice
	default:
		return unchanged
	}
}

var (
	// guestKeysOfAAQ has the keys that AAQ charges a guest under, in the mode DedicatedVirtualResources alone.
	guestKeysOfAAQ = sets.New(aaq.ResourcePodsOfVmi, aaq.ResourcePodsOfVmiShort,
		aaq.ResourceRequestsVmiCPU, aaq.ResourceRequestsVmiCPUShort, aaq.ResourceRequestsVmiMemory, aaq.ResourceRequestsVmiMemoryShort)
	// formerGuestKeys has those that earlier releases of Berth do.
	formerGuestKeys = guestKeysOfAAQ.Clone().Insert(aaq.ResourceRequestsVMCPU, aaq.ResourceRequestsVMMemory,
		aaq.ResourceLimitsVMCPU, aaq.ResourceLimitsVMMemory)
)

// holds reports whether a key of a quota holds anything back under the former rules, which report a use of it.
func (f formerRules) holds(hard corev1.ResourceList, key corev1.ResourceName, used ledger.Amount) bool {
	_, extended := charge.ExtendedResource(key)
	switch dedicated := f.mode == aaq.DedicatedVirtualResources; {
	case vm.IsGuestKey(key) && f.byAAQ:
		// AAQ's gate passes over a quota that has no key of native quota's, such as one with only cpu/vmi.
		return dedicated && guestKeysOfAAQ.Has(key) && slices.ContainsFunc(slices.Collect(maps.Keys(hard)), charge.IsNativePodKey)
	case vm.IsGuestKey(key):
		return dedicated && formerGuestKeys.Has(key)
	case extended:
		// Another spelling has a use only if a sidecar evaluator charges it.
		return charge.IsNativePodKey(key) || !used.IsZero()
	case f.byAAQ:
		return !strings.Contains(string(key), charge.DeviceDomain)
	default:
		return true
	}
}
