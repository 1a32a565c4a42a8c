// Package verify has the helpers that tests share. Its checks return errors, so that the same check can be required at
// once, waited for, or joined with others.
package verify

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen. It only bounds a test that has failed.
const Patience = 3 * time.Minute

// Equal returns an error that names what was compared, unless got is want.
func Equal[V comparable](what string, got, want V) error {
	if got != want {
		return fmt.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
	return nil
}

// Prints is Equal for a value as fmt.Sprint writes it.
func Prints[V any](what string, got V, want string) error { return Equal(what, fmt.Sprint(got), want) }

// Contains returns an error unless every part is in a text, or in an error or another value as fmt.Sprint writes it.
func Contains[V any](value V, parts ...string) error {
	text := fmt.Sprint(value)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in: %s", part, text)
		}
	}
	return nil
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually repeats a check until it passes. After Patience it ends the test with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	start, err := time.Now(), check()
	for ; err != nil && time.Since(start) < Patience; err = check() {
		// A check may cost a request or a process, so a long wait looks less often.
		time.Sleep(min(50*time.Millisecond+time.Since(start)/10, 500*time.Millisecond))
	}
	Must(t, err)
}

// T is a test with Must and Eventually as its methods, for a suite's own type to embed.
type T struct{ testing.TB }

// Must ends the test if there is an error.
func (t T) Must(err error) {
	t.Helper()
	Must(t.TB, err)
}

// Eventually repeats a check until it passes. After Patience it ends the test with the last error.
func (t T) Eventually(check func() error) {
	t.Helper()
	Eventually(t.TB, check)
}
