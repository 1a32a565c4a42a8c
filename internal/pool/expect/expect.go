// Package expect checks what commands print, for the pool's tests and for its steps on emulated machines.
package expect

import (
	"fmt"
	"regexp"
	"strings"
)

// Mismatch returns the first pattern that a text fails. One with ! in front must not match.
func Mismatch(text string, patterns ...string) error {
	for _, pattern := range patterns {
		expression, absent := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?m)"+expression).MatchString(text) == absent {
			return fmt.Errorf("want %q of:\n%s", pattern, text)
		}
	}
	return nil
}
