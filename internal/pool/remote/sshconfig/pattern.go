package sshconfig

import "strings"

// MatchPatterns reports whether name matches one of the patterns, and none of those that start with "!".
// A pattern may have the wildcards * and ?. Letter case matters.
func MatchPatterns(patterns []string, name string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchWildcards(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// matchList is MatchPatterns for patterns that are separated by commas.
func matchList(list, name string) bool { return MatchPatterns(strings.Split(list, ","), name) }

func matchListIgnoringCase(list, name string) bool {
	return matchList(strings.ToLower(list), strings.ToLower(name))
}

// matchWildcards goes back only to the last star after a mismatch, so many stars take no exponential time.
func matchWildcards(pattern, name string) bool {
	p, n, lastStar, starEnd := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			lastStar, starEnd, p = p, n, p+1
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p, n = p+1, n+1
		case lastStar >= 0:
			starEnd++
			p, n = lastStar+1, starEnd
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
