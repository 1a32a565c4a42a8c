package fair_test

import (
	"strings"
	"testing"

	"k8s.io/client-go/util/workqueue"

	"github.com/berth-dev/berth/internal/quota/fair"
)

type trial struct {
	*testing.T
	workqueue.TypedInterface[string]
}

func newTrial(t *testing.T, share int) trial {
	queue := fair.NewQueue(share, func(item string) string { return item[:1] }, workqueue.TypedQueueConfig[string]{})
	t.Cleanup(queue.ShutDown)
	return trial{t, queue}
}

func each(items string, do func(string)) {
	for item := range strings.FieldsSeq(items) {
		do(item)
	}
}

// handsOut takes all that is ready, and finishes none of it.
func (t trial) handsOut(want string) {
	t.Helper()
	var order []string
	for t.Len() > 0 {
		item, _ := t.Get()
		order = append(order, item)
	}
	if got := strings.Join(order, " "); got != want {
		t.Fatalf("the queue hands out %q, want %q", got, want)
	}
}

func TestTenantsTakeTurns(t *testing.T) {
	q := newTrial(t, 10)
	each("a1 a2 a3 a4 a1 b1 b2 c1", q.Add)
	q.handsOut("a1 b1 c1 a2 b2 a3 a4")
}

func TestLateTenantsJoinTheTurns(t *testing.T) {
	q := newTrial(t, 10)
	each("a1 a2 a3 a4 a5 a1 b1 b2", q.Add)
	each("a1 b1 a2 b2 a3", func(want string) {
		if got, _ := q.Get(); got != want {
			t.Fatalf("the queue hands out %q, want %q", got, want)
		}
		q.Done(want)
	})
	each("c1 b3", q.Add)
	q.handsOut("a4 c1 b3 a5")
}

func TestTenantKeepsToItsShare(t *testing.T) {
	q := newTrial(t, 2)
	each("a1 a2 a3 a4 a5", q.Add)
	q.handsOut("a1 a2")
	each("a6 b1", q.Add)
	q.handsOut("b1")
	each("b1 a2", q.Done)
	q.handsOut("a3")
	each("a1 a3", q.Done)
	q.handsOut("a4 a5")

	// An item that is added again while it is worked on comes back once that is done.
	q.Add("a4")
	each("a4 a5", q.Done)
	q.handsOut("a6 a4")
	each("a6 a4", q.Done)
	each("a7 a8 a9", q.Add)
	q.handsOut("a7 a8")
}
