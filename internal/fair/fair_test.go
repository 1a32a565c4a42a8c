package fair_test

import (
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/fair"
)

func TestTenantsTakeTurns(t *testing.T) {
	queue := fair.NewQueue(func(item string) string { return item[:1] })
	defer queue.ShutDown()
	var order []string
	take := func(n int) {
		for range n {
			item, _ := queue.Get()
			order = append(order, item)
			queue.Done(item)
		}
	}
	for item := range strings.FieldsSeq("a1 a2 a3 a4 a5 a1 b1 b2") {
		queue.Add(item)
	}
	take(5)
	queue.Add("c1")
	queue.Add("b3")
	take(queue.Len())
	if got, want := strings.Join(order, " "), "a1 b1 a2 b2 a3 a4 c1 b3 a5"; got != want {
		t.Errorf("the order is %s, want %s", got, want)
	}
}
