package quotacmd

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/inspect"
)

// A branch is a quota at its place in the tree.
type branch struct {
	inspect.Quota
	depth int
}

func (b branch) indent() string {
	if b.depth == 0 {
		return ""
	}
	return strings.Repeat("  ", b.depth-1) + "└ "
}

func hasGuarantees(q inspect.Quota) bool { return len(q.Guarantees)+len(q.GuaranteedToTeams) > 0 }

// quotaTree puts each quota below its parent. Without guarantees and nested cluster quotas, it leaves the list as it is.
func quotaTree(quotas []inspect.Quota) (tree []branch) {
	children, shown := map[string][]int{}, map[string]bool{}
	if slices.ContainsFunc(quotas, func(q inspect.Quota) bool { return hasGuarantees(q) || q.Cluster && q.Parent != "" }) {
		for i, q := range quotas {
			children[q.Parent] = append(children[q.Parent], i)
			shown[q.Name] = shown[q.Name] || q.Cluster
		}
	}
	placed := make([]bool, len(quotas))
	var place func(i, depth int)
	place = func(i, depth int) {
		if placed[i] {
			return
		}
		tree, placed[i] = append(tree, branch{quotas[i], depth}), true
		if quotas[i].Cluster {
			for _, child := range children[quotas[i].Name] {
				place(child, depth+1)
			}
		}
	}
	for i, q := range quotas {
		if !shown[q.Parent] {
			place(i, 0)
		}
	}
	// While a selector changes, two statuses may name each other.
	for i := range quotas {
		place(i, 0)
	}
	return tree
}

// guaranteeHeaders go with guaranteeCells.
var guaranteeHeaders = []string{"GUARANTEED", "OWN", "BORROWED"}

func guaranteeCells(quota inspect.Quota, key string) []string {
	if i := slices.IndexFunc(quota.Guarantees, func(g inspect.Guarantee) bool { return g.Resource == key }); i >= 0 {
		g := quota.Guarantees[i]
		borrowed := g.Borrowed.String()
		if !g.Borrowed.IsZero() {
			borrowed = display.Caution.Render(borrowed)
		}
		return []string{g.Guaranteed.String(), g.Own.String(), borrowed}
	}
	if sum, found := quota.GuaranteedToTeams[corev1.ResourceName(key)]; found {
		return []string{sum.String() + " inside", display.None, display.None}
	}
	return []string{display.None, display.None, display.None}
}

// onlyGuaranteed returns the guarantees of the keys that a quota does not limit.
func onlyGuaranteed(quota inspect.Quota) []inspect.Guarantee {
	return slices.DeleteFunc(slices.Clone(quota.Guarantees), func(g inspect.Guarantee) bool {
		return slices.ContainsFunc(quota.Resources, func(limit inspect.Usage) bool { return limit.Resource == g.Resource })
	})
}
