package poolfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxProblems bounds the work and the output for input that is no pool file at all.
const maxProblems = 100

// A Problem is one mistake in a file.
type Problem struct {
	File string
	Line int
	// Field is a path such as spec.machines[0].host. It is empty for a mistake in the YAML itself.
	Field   string
	Message string
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.describe()) }

func (p Problem) describe() string {
	if p.Field == "" {
		return p.Message
	}
	return p.Field + ": " + p.Message
}

// Problems are in the order of their lines, with those of the pool file first.
type Problems []Problem

func (ps Problems) Error() string {
	if len(ps) == 1 {
		return ps[0].String()
	}
	var text strings.Builder
	if ps.full() {
		text.WriteString("the first ")
	}
	fmt.Fprintf(&text, "%d mistakes:", len(ps))
	for _, p := range ps {
		text.WriteString("\n" + p.String())
	}
	return text.String()
}

func (ps Problems) full() bool { return len(ps) >= maxProblems }

func (ps Problems) sorted(first string) Problems {
	rank := func(p Problem) int {
		if p.File == first {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Or(rank(a)-rank(b), a.Line-b.Line) })
	return ps
}

// A source knows where the fields of one document stand, and takes the problems with them.
type source struct {
	file     string
	problems *Problems
	// lines has the fields that have a value. The document itself is "".
	lines map[string]int
	// lost has the fields that were written but could not be read. That has been reported, and whatever
	// follows from their absence is not.
	lost map[string]bool
	// secret keeps keys out of messages too: a slip in the syntax can turn a value into a key.
	secret bool
}

func newSource(file string, line int, problems *Problems) *source {
	return &source{file: file, problems: problems, lines: map[string]int{"": line}, lost: map[string]bool{}}
}

// reportingTo returns the same document with another list for its problems.
func (s *source) reportingTo(problems *Problems) *source {
	other := *s
	other.problems = problems
	return &other
}

func (s *source) reportAt(line int, field, format string, args ...any) {
	if s.problems.full() {
		return
	}
	// A setting that many machines share is checked more than once.
	if problem := (Problem{File: s.file, Line: line, Field: field, Message: fmt.Sprintf(format, args...)}); s.secret || !slices.Contains(*s.problems, problem) {
		*s.problems = append(*s.problems, problem)
	}
}

// report places a problem at a field or, if that is left out, at what would hold it.
func (s *source) report(field, format string, args ...any) {
	if s.isLost(field) {
		return
	}
	at := field
	for !s.has(at) {
		at = parent(at)
	}
	s.reportAt(s.lines[at], field, format, args...)
}

func (s *source) has(field string) bool {
	_, found := s.lines[field]
	return found
}

func (s *source) isLost(field string) bool {
	for field != "" && !s.lost[field] {
		field = parent(field)
	}
	return s.lost[field]
}

func parent(field string) string { return field[:max(0, strings.LastIndexAny(field, ".["))] }

func lastName(field string) string { return field[strings.LastIndex(field, ".")+1:] }

func child(field, name string) string { return strings.TrimPrefix(field+"."+name, ".") }

func item(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }

func entry(field, key string) string {
	quoted := fmt.Sprintf("%q", key)
	return field + "[" + quoted[1:len(quoted)-1] + "]"
}
