// Package rule says whether a pod may be preemptible by what it says itself. The controller and berth why -f both go by it.
package rule

import (
	"fmt"
	"strings"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A Label is what a pod's label berth.dev/preemptible says.
type Label uint8

// Any value but "true" opts out.
const (
	Unlabelled Label = iota
	OptedIn
	OptedOut
)

// LabelIn reads the label.
func LabelIn(labels map[string]string) Label {
	switch value, labelled := labels[aaq.PreemptibleLabel]; {
	case !labelled:
		return Unlabelled
	case strings.EqualFold(value, "true"):
		return OptedIn
	default:
		return OptedOut
	}
}

// The obstacles that do not follow from a Template.
const (
	NoOwner      = "it has no owner that would make it again"
	JobWouldFail = "the podFailurePolicy of its Job would fail the Job for an evicted pod"
	GangMember   = "another pod of its gang is not preemptible"
)

// OwnerOptedOut returns the obstacle for the pods of an owner that has the label itself.
func OwnerOptedOut(kind string) string {
	return fmt.Sprintf(`the label %s of its %s is not "true"`, aaq.PreemptibleLabel, kind)
}

// A Template describes the pods of an owner.
type Template struct {
	OfJob bool
	Label Label
	// Grace is the grace period in seconds.
	Grace int64
}

// Obstacle says why the pods are not preemptible, or nothing if they may be.
func (t Template) Obstacle() string {
	switch {
	case t.Label == Unlabelled && !t.OfJob:
		return "its owner is no Job, and it lacks the label " + aaq.PreemptibleLabel + `: "true"`
	case t.Label == OptedOut:
		return "its label " + aaq.PreemptibleLabel + ` is not "true"`
	case t.Grace > ledger.LongestGrace:
		return fmt.Sprintf("its grace period is over %d minutes", ledger.LongestGrace/60)
	}
	return ""
}
