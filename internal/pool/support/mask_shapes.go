package support

import (
	"bytes"
	"regexp"
)

// A shape is a secret that follows a word in any case. It is the first group of the pattern that has matched.
var shapes = []struct {
	word    string
	pattern *regexp.Regexp
}{
	{"eyj", regexp.MustCompile(`^(eyJ[\w-]{5,}(?:\.[\w-]*){2,4}|eyJ[\w-]{5,}\.eyJ[\w-]*)`)}, // a JWT
	{"bearer", regexp.MustCompile(`^(?i)bearer +([\w.~+/=-]{8,})`)},
	{"basic", regexp.MustCompile(`^Basic +([\w+/]*[A-Z\d][\w+/]{4,}=*)`)},
	{"age-secret-key-", regexp.MustCompile(`^(?i)(age-secret-key-[a-z\d-]+)`)},
	{"auth_pass", regexp.MustCompile(`^auth_pass[ \t]+((?:"[^"\n]*"|\\.|[^\s"\\])+)`)},
	// Digits and a slash after the colon are a port and a path. A long user name alone is a token.
	{"://", regexp.MustCompile(`^://(?:[^\s/:"\[]*:([^\s/"]+|\d*[^\s/"\d][^\s"@]*)|([\w-]{20,}))@`)},
	// The base64 of "-----BEGIN", as in a kubeconfig or a Secret.
	{"ls0tls1crudjt", regexp.MustCompile(`^(LS0tLS1CRUdJT[A-Za-z\d+/]*=*)`)},
	// The kubelet logs all of a container that it cannot start, whoever it belongs to.
	{"envvar{name:", regexp.MustCompile(`^EnvVar\{Name:[^,\n]*,Value:(?m:(.*?)(?:,ValueFrom:|$))`)},
}

func (s *search) shapes() {
	for _, shape := range shapes {
		for at := range occurrences(s.lower, []byte(shape.word)) {
			groups := shape.pattern.FindSubmatchIndex(s.text[at:])
			for i := 2; i < len(groups); i += 2 {
				s.hide(at+groups[i], at+groups[i+1])
			}
		}
	}
}

// bootstrapTokens leaves the part before the dot, which is public and tells one join from another.
func (s *search) bootstrapTokens() {
	const public, secret = 6, 16
	fits := func(from, to int) bool {
		for i := from; i < to; i++ {
			if !s.alphanumeric(i) || s.text[i] != s.lower[i] {
				return false
			}
		}
		return true
	}
	for dot, from := range occurrences(s.text, []byte(".")) {
		if fits(from, from+secret) && fits(dot-public, dot) && !s.alphanumeric(from+secret) {
			s.hide(from, from+secret)
		}
	}
}

// keyReach is more than the longest key takes, with a journal's words before each line.
const keyReach = 16 << 10

var (
	keyMark = regexp.MustCompile(`^-----(BEGIN|END) [A-Z\d ]*PRIVATE KEY[A-Z ]*-*`)
	keyLine = regexp.MustCompile(`([A-Za-z\d+/]{16,}=*|[A-Za-z\d+/]{10,}=+)`)
	// The line before the end mark may be short.
	lastKeyLine = regexp.MustCompile(`([A-Za-z\d+/]+=*)(?:\r?\n[^\n]*|(?:\\+[rn])+)$`)
)

// privateKeys goes by the marks of PEM, so it does not matter how the lines between are escaped or prefixed.
func (s *search) privateKeys() {
	type mark struct {
		span
		begins bool
	}
	var marks []mark
	for at := range occurrences(s.text, []byte("-----")) {
		if found := keyMark.FindSubmatch(s.text[at:]); found != nil {
			marks = append(marks, mark{span{at, at + len(found[0])}, bytes.Equal(found[1], []byte("BEGIN"))})
		}
	}
	for i := 0; i < len(marks); i++ {
		switch m := marks[i]; {
		case m.begins && i+1 < len(marks) && !marks[i+1].begins && marks[i+1].from-m.to < keyReach:
			i++
			s.hide(m.from, marks[i].to)
		case m.begins:
			s.hide(m.from, m.to)
			s.keyLines(keyLine, m.to, min(m.to+keyReach, len(s.text)))
		default:
			s.hide(m.from, m.to)
			s.keyLines(keyLine, max(m.from-keyReach, 0), m.from)
			s.keyLines(lastKeyLine, max(m.from-keyReach, 0), m.from)
		}
	}
}

// keyLines is for a key that was cut off, whose other end is not known.
func (s *search) keyLines(pattern *regexp.Regexp, from, to int) {
	for _, line := range pattern.FindAllSubmatchIndex(s.text[from:to], -1) {
		start := from + line[2]
		if start > 0 && s.text[start-1] == '\\' { // the n of an escaped line end, which JSON needs
			start++
		}
		s.hide(start, from+line[3])
	}
}
