package contract

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
)

// An InFlightWrite is a write that a leader has let through, and that may still be stored. A leader that resigns
// passes these to the next, which may be another release of Berth, so fields may be added but not changed.
type InFlightWrite struct {
	Resource metav1.GroupVersionResource `json:"resource"`
	// Entry, Namespace and Name are the ledger's ID. UID and Revision are the version that the write replaces.
	Entry     string `json:"entry"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	Revision  uint64 `json:"revision,omitempty"`
	// Within is how much longer the API server may work on the write.
	Within metav1.Duration `json:"within"`
	// Spec is set for a write to a quota, a namespace or the AAQ object. Counts and Claims then say which writes the
	// quota needs to see at admission, as Counted and Claims do in Rules.
	Spec   bool     `json:"terms,omitempty"`
	Counts []string `json:"counts,omitempty"`
	Claims bool     `json:"claims,omitempty"`
	// Binding is set for the binding of a pod, which can be stored on any later version too.
	Binding bool `json:"binding,omitempty"`
	// Price and Scope are set if they are all that the write costs.
	Price charge.List     `json:"price,omitempty"`
	Scope charge.PodScope `json:"scope,omitzero"`
}
