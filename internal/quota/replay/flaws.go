package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// flaws returns what the condition Guaranteed would say of a policy's quotas, apart from work that waits.
func (r *replay) flaws(policy *Policy) (flaws []string) {
	for _, quota := range policy.quotas {
		state := r.ledger.GuaranteeState(quota.ID)
		// A guarantee has each key under all of its names, and one of them is enough.
		if i := slices.IndexFunc(state.Flaws, func(f ledger.Flaw) bool { return f.In == quota.ID }); i >= 0 {
			flaws = append(flaws, describe(state.Flaws[i]))
		}
		if !quota.ID.IsCluster() && len(policy.clusterQuotasOf(quota.ID.Namespace)) == 0 {
			continue // see IdleGuarantees
		}
		for _, key := range slices.Sorted(maps.Keys(state.Own)) {
			if !slices.ContainsFunc(specs.Aliases(corev1.ResourceName(key)), func(alias ledger.Key) bool { return state.Own[alias].Holds }) {
				flaws = append(flaws, fmt.Sprintf("a guarantee of %s has no effect, since no wider cluster quota limits %s", nameOf(quota.ID), usualName(key)))
				break
			}
		}
	}
	return flaws
}

func describe(flaw ledger.Flaw) string {
	switch flaw.Kind {
	case ledger.OverHard:
		return fmt.Sprintf("the guarantees of %s in %s add up to more than its limit, so not all of them can be kept at once", usualName(flaw.Key), nameOf(flaw.In))
	case ledger.OverGuarantee:
		return fmt.Sprintf("the guarantees of %s in %s add up to more than its own", usualName(flaw.Key), nameOf(flaw.In))
	default:
		return fmt.Sprintf("%s and %s overlap without nesting, so a guarantee under both may not be kept", nameOf(flaw.In), nameOf(flaw.Other))
	}
}

// usualName prefers, among the names of a key, the one that most quotas have.
func usualName(key ledger.Key) ledger.Key {
	for _, alias := range specs.Aliases(corev1.ResourceName(key)) {
		if strings.HasPrefix(string(alias), corev1.DefaultResourceRequestsPrefix) {
			return alias
		}
	}
	return key
}

func nameOf(quota ledger.QuotaID) string {
	if quota.IsCluster() {
		return explain.QuotaName(quota)
	}
	return explain.QuotaName(quota) + " in namespace " + quota.Namespace
}
