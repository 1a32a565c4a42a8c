package review

import (
	"fmt"
	"strings"
	"testing"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/snapshot"
)

func TestPagesMissNoPodWhileTheQueueMoves(t *testing.T) {
	reason := &ledger.Reason{Cause: ledger.Cause{Kind: ledger.NoRoom}}
	// The oldest pods have the last names, and are released between the pages.
	rowsWithout := func(released int) (rows []*row) {
		for _, namespace := range []string{"a", "a-b"} {
			var queue snapshot.Queue
			for i := released; i < 5; i++ {
				name := fmt.Sprint("pod-", 9-i)
				queue.Waiters = append(queue.Waiters, ledger.Waiter{Name: name, Place: ledger.Place{Created: int64(i), UID: namespace}, Reason: reason})
			}
			rows = appendRows(rows, namespace, queue)
		}
		return rows
	}
	var got []string
	spec := berth.QueueReviewSpec{AllNamespaces: true}
	for pages := 0; pages == 0 || spec.Continue != ""; pages++ {
		status := page(rowsWithout(min(pages, 1)), "", spec, 3)
		for _, pod := range status.Pods {
			got = append(got, fmt.Sprint(pod.Namespace, "/", pod.Name, "#", pod.Position))
		}
		if len(status.Reasons) != 1 {
			t.Errorf("page %d has %d reasons, though its pods share one", pages, len(status.Reasons))
		}
		spec.Continue = status.Continue
	}
	const want = "a/pod-5#9 a/pod-6#7 a/pod-7#5 a/pod-8#1 a-b/pod-5#8 a-b/pod-6#6 a-b/pod-7#4 a-b/pod-8#2"
	if strings.Join(got, " ") != want {
		t.Errorf("the pages have\n%s, not\n%s", got, want)
	}
}
