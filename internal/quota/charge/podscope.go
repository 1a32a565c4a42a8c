package charge

import (
	"cmp"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// PodScope is the part of a ledger.Scope that a pod can have. It is stored, so fields may be added but not changed.
type PodScope struct {
	Terminating            bool              `json:"terminating,omitempty"`
	BestEffort             bool              `json:"bestEffort,omitempty"`
	CrossNamespaceAffinity bool              `json:"crossNamespaceAffinity,omitempty"`
	PriorityClass          string            `json:"priorityClass,omitempty"`
	Preemptible            bool              `json:"preemptible,omitempty"`
	Avoids                 ledger.NodeLabels `json:"avoids,omitempty"`
}

// PodScopeOf returns the stored form of a pod's scope.
func PodScopeOf(s ledger.Scope) PodScope {
	return PodScope{s.Terminating, s.BestEffort, s.CrossNamespaceAffinity, s.PriorityClass, s.Preemptible, s.Avoids}
}

// Scope undoes PodScopeOf.
func (s PodScope) Scope() ledger.Scope {
	return ledger.Scope{
		Pod: true, Terminating: s.Terminating, BestEffort: s.BestEffort, CrossNamespaceAffinity: s.CrossNamespaceAffinity,
		PriorityClass: s.PriorityClass, Preemptible: s.Preemptible, Avoids: s.Avoids,
	}
}

// Compare puts scopes in a fixed order.
func (s PodScope) Compare(other PodScope) int {
	return cmp.Or(cmp.Compare(s.flags(), other.flags()), cmp.Compare(s.PriorityClass, other.PriorityClass), cmp.Compare(s.Avoids, other.Avoids))
}

func (s PodScope) flags() (bits int) {
	for i, set := range [...]bool{s.Terminating, s.BestEffort, s.CrossNamespaceAffinity, s.Preemptible} {
		if set {
			bits |= 1 << i
		}
	}
	return bits
}
