package verify_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func TestChecks(t *testing.T) {
	for i, c := range []struct {
		got  error
		want string
	}{
		{verify.Equal("pods", 1, 1), "<nil>"},
		{verify.Equal("pods", 1, 2), "pods:\n got 1\nwant 2"},
		{verify.Prints("names", []string{"a"}, "[a]"), "<nil>"},
		{verify.Prints("names", []string{"a"}, "[]"), "names:\n got [a]\nwant []"},
		{verify.Contains(errors.New("exceeded quota"), "quota", "exceeded"), "<nil>"},
		{verify.Contains("exceeded quota", "quota", "team"), `no "team" in: exceeded quota`},
		{verify.Contains(error(nil), "quota"), `no "quota" in: <nil>`},
	} {
		if fmt.Sprint(c.got) != c.want {
			t.Errorf("check %d returns %q, want %q", i, c.got, c.want)
		}
	}
}

// A recorder notes a failure instead of ending the test.
type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Fatal(args ...any) { r.failure = fmt.Sprint(args...) }

func TestEventuallyWaitsAsLongAsItsPatience(t *testing.T) {
	for after, want := range map[time.Duration]string{0: "", verify.Patience - time.Second: "", verify.Patience + time.Second: "not yet"} {
		synctest.Test(t, func(t *testing.T) {
			test, ready := &recorder{TB: t}, time.Now().Add(after)
			verify.T{TB: test}.Eventually(func() error {
				if time.Now().Before(ready) {
					return errors.New("not yet")
				}
				return nil
			})
			if test.failure != want {
				t.Errorf("with a check that passes after %s, the failure is %q, want %q", after, test.failure, want)
			}
		})
	}
}
