package supply

import (
	"fmt"
	"slices"
	"strings"
)

// problems are collected so that the user learns of all of them in one run.
type problems []string

func (p *problems) add(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(*p, text) {
		*p = append(*p, text)
	}
}

// under returns an error with a line for each problem, or nil if there are none.
func (p problems) under(heading string) error {
	if len(p) == 0 {
		return nil
	}
	return fmt.Errorf("%s:\n  %s", heading, strings.Join(p, "\n  "))
}
