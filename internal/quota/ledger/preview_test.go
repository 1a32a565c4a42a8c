package ledger

import (
	"fmt"
	"testing"
)

// Anyone who may view a namespace can ask for previews without end.
func TestPreviewsLeaveNothingBehind(t *testing.T) {
	l, id := New(), QuotaID{Namespace: "team", Name: "strict"}
	l.SetNamespace(id.Namespace, true, nil)
	l.SetQuota(Quota{ID: id, Hard: Amounts{"cpu": Units(1)}, Order: Strict, Covers: func(Scope) bool { return true }})
	for i := range 2 * maxKnownScopes {
		cost := Cost{Scope: Scope{Pod: true, PriorityClass: fmt.Sprint(i)}, Price: NewPrice(Amounts{"cpu": Units(1)})}
		if reason := l.Preview(Object{ID: ID{Namespace: id.Namespace}, Cost: cost, Waiting: true}); reason.Kind != Unjudged {
			t.Fatalf("a pod that fits would wait as %s", reason.Kind)
		}
	}
	if q := l.quotas[id]; len(q.fifos) > 0 || len(q.covered) > maxKnownScopes {
		t.Errorf("the quota has kept %d fifos and %d scopes", len(q.fifos), len(q.covered))
	}
}

func TestAPodIsListedUntilItsReleaseIsSeen(t *testing.T) {
	l, pod := New(), Object{ID: ID{Namespace: "team", Name: "pod"}, Version: Version{UID: "uid", Revision: 1}, Waiting: true}
	l.SetNamespace("team", true, nil)
	counts := func() [2]int { return [2]int{len(l.Waiters("team")), len(l.BeingReleased("team"))} }
	l.Observe(pod)
	queued := counts()
	l.Decide()
	decided := counts()
	pod.Version.Revision, pod.Waiting = 2, false
	l.Observe(pod)
	if got, want := [3][2]int{queued, decided, counts()}, [3][2]int{{1, 0}, {0, 1}, {0, 0}}; got != want {
		t.Errorf("waiting and being released: %v, want %v", got, want)
	}
}
