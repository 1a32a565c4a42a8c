package supply

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestOneHostGivingUpFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shared[string, string]
		first, giveUp := context.WithCancel(t.Context())
		go func() {
			_, err := s.do(first, "key", func() (string, error) { <-first.Done(); return "", first.Err() })
			fails(t, err, "canceled")
		}()
		synctest.Wait()
		result := make(chan string)
		go func() { result <- must(s.do(t.Context(), "key", func() (string, error) { return "done", nil })) }()
		synctest.Wait()
		giveUp()
		equal(t, "the second host's result", <-result, "done")
	})
}

func TestWaitingHostsShareAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shared[string, string]
		tries, proceed, results := 0, make(chan struct{}), make(chan error)
		for range 5 {
			go func() {
				_, err := s.do(t.Context(), "key", func() (string, error) { tries++; <-proceed; return "", errors.New("no route") })
				results <- err
			}()
		}
		synctest.Wait()
		close(proceed)
		for range 5 {
			fails(t, <-results, "no route")
		}
		equal(t, "tries", tries, 1)
	})
}
