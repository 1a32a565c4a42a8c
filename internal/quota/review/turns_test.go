package review

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAUserWithManyReviewsDelaysAnotherByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := newTurns(1)
		var order []string
		var reviews sync.WaitGroup
		for _, user := range []string{"busy", "busy", "busy", "other"} {
			reviews.Go(func() {
				done, err := turns.take(t.Context(), user)
				if err != nil {
					t.Error(err)
					return
				}
				defer done()
				order = append(order, user)
				time.Sleep(time.Second)
			})
			synctest.Wait()
		}

		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		for _, user := range []string{"busy", "late"} {
			if _, err := turns.take(impatient, user); err == nil {
				t.Errorf("%s got a turn while none was free", user)
			}
		}
		reviews.Wait()
		if want := []string{"busy", "other", "busy", "busy"}; !slices.Equal(order, want) {
			t.Errorf("the turns went to %v, not %v", order, want)
		}
		if len(turns.users) > 0 {
			t.Errorf("%d users are still remembered", len(turns.users))
		}
	})
}
