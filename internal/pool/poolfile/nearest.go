package poolfile

import (
	"slices"
	"strings"
)

// synonyms has the words of other tools, which no edit distance would find.
var synonyms = map[string]string{
	"hosts": "machines", "nodes": "machines", "vip": "virtualIP", "ip": "address", "hostname": "host",
	"username": "user", "keypath": "identityFile", "bastion": "jumpHosts", "proxyjump": "jumpHosts",
	"publickeys": "hostKeys", "podsubnet": "pods", "servicesubnet": "services", "networking": "network",
	"worker": "Node", "control-plane": "Master", "controller": "Master", "password": "sudo-password",
}

// nearest returns the choice that a word is probably a slip for, or nothing.
func nearest(word string, choices []string) string {
	word = strings.ToLower(word)
	if slices.Contains(choices, synonyms[word]) {
		return synonyms[word]
	}
	best, least := "", min(3, (len(word)+2)/3)+1
	for _, choice := range choices {
		if len(word)-len(choice) >= least || len(choice)-len(word) >= least {
			continue
		}
		if d := distance(word, strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	return best
}

// distance counts the bytes to add, drop or replace to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// suggest returns the end of a message that offers the nearest choice, or nothing.
func suggest(word string, choices []string) string {
	if near := nearest(word, choices); near != "" {
		return "; did you mean " + near + "?"
	}
	return ""
}
