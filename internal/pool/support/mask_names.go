package support

import (
	"bytes"
	"regexp"
	"strings"
)

// secretWords are looked for in the names of flags, fields and variables. Most of them say it anywhere
// in a name, and the others only as secretName has them.
var (
	secretWords = []string{"secret", "pass", "pwd", "token", "psk", "credential", "key", "auth", "sig"}
	secretName  = regexp.MustCompile(`secret|passw(or)?d|passphrase|token|psk|credential|(api|access|private|certificate|encryption)[-_]?key|key-data|` +
		`(^|[-_.])(pass|pwd|auth|sig)$|(authorization|signature)$`)
	// These say where a secret is or how long it lasts. The last are the pool file's names of Secrets.
	harmlessName = regexp.MustCompile(`(file|path|dir|name|ref|ttl|expiration|seconds|\.go|^credentialsecret|casecret|^serviceaccountkeysecret)$`)
	// A value is harmless if it is a switch, a path, or how an error goes on after "getting a token: ".
	harmlessValue = regexp.MustCompile(`^(?:true|false|null|nil|failed|unable|cannot|error|context|connection|open|Get|Post|` +
		`/(?:etc|var|run|usr|opt|srv|mnt|tmp|home|root)/[\w./-]+)(?:[\s,}\]"\\]|$)`)
)

// What may stand between a name and its value.
var (
	afterField    = regexp.MustCompile(`^(?:\\*["'])?[ \t]*[:=][ \t]*`)
	afterFlag     = regexp.MustCompile(`^(?:\r?\n[ \t]*- +|\\*["'],\s*|[ \t]+)`)
	afterVariable = regexp.MustCompile(`^(?:\\*["'])?,?\s*(?:\\*")?value(?:\\*")?:[ \t]*`)
)

var (
	opensLine = regexp.MustCompile(`^[ \t]*(?:- +|export +)?$`)
	opensList = regexp.MustCompile(`^\[\s*(\\*["']|\])`)
	nextEntry = regexp.MustCompile(`^\\*["'],\s*(\\*["'])`)
	opensMap  = regexp.MustCompile(`^\{[\s"\\}]`)
	opensText = regexp.MustCompile(`^[|>][-+\d]*\s*$`)
	quote     = regexp.MustCompile(`^\\*["']`)
	// A quote ends a word only where it could end a string of JSON.
	word = regexp.MustCompile(`^(?:(?i:basic|bearer|digest|token) +)?(?:\\.|"+[^\s",:}\]]|[^\s"])+`)
)

func (s *search) namedValues() {
	inName := func(i int) bool {
		return s.alphanumeric(i) || i >= 0 && i < len(s.text) && strings.IndexByte("-_.", s.text[i]) >= 0
	}
	for _, secretWord := range secretWords {
		done := 0
		for from, to := range occurrences(s.lower, []byte(secretWord)) {
			if from < done {
				continue
			}
			// The n of an escaped line end is not part of a name.
			for inName(from-1) && (from < 2 || s.text[from-2] != '\\') {
				from--
			}
			for inName(to) {
				to++
			}
			done = to
			s.valueOf(from, to)
		}
	}
}

// valueOf hides what follows a name, if that tells of a secret.
func (s *search) valueOf(from, to int) {
	name, rest := s.lower[from:to], s.text[to:]
	gap := afterField.Find(rest)
	if gap == nil {
		gap = afterVariable.Find(rest)
	}
	if gap == nil && name[0] == '-' {
		gap = afterFlag.Find(rest)
		if bytes.HasPrefix(bytes.TrimLeft(rest[len(gap):], `\"'`), []byte("--")) {
			return
		}
	}
	if gap == nil || !secretName.Match(name) || harmlessName.Match(name) {
		return
	}
	at := to + len(gap)
	value := s.text[at:]
	if list := opensList.FindSubmatchIndex(value); list != nil {
		for at += list[2]; quote.Match(s.text[at:]); at += list[2] {
			at = s.quoted(at)
			list = nextEntry.FindSubmatchIndex(s.text[at:])
			if list == nil {
				break
			}
		}
		return
	}
	switch {
	case quote.Match(value):
		s.quoted(at)
	case harmlessValue.Match(value) || opensMap.Match(value):
	case !opensLine.Match(s.text[s.lineStart(from):from]) && !bytes.ContainsRune(gap, '\n'):
		s.hide(at, at+len(word.Find(value)))
	default:
		s.restOfField(at)
	}
}

// quoted returns where the closing quote begins. Each layer of JSON around a string puts more backslashes
// before its quotes.
func (s *search) quoted(at int) (end int) {
	opening := quote.Find(s.text[at:])
	from, mark, depth, slashes := at+len(opening), opening[len(opening)-1], len(opening)-1, 0
	for end = from; end < len(s.text) && s.text[end] != '\n'; end++ {
		switch c := s.text[end]; {
		case c == '\\':
			slashes++
			continue
		case mark == '\'' && bytes.HasPrefix(s.text[end:], []byte("''")): // YAML's escape
			end++
		case c == mark && (mark == '\'' || slashes < depth || slashes%(2*depth+2) == depth):
			end -= min(slashes, depth)
			if !harmlessValue.Match(s.text[from:end]) {
				s.hide(from, end)
			}
			return end
		}
		slashes = 0
	}
	// With only a comma after it, the quote was the end of a string that ends in a name.
	if string(s.text[from:end]) != "," {
		s.hide(from, end)
	}
	return end
}

// restOfField is for a field that has its line to itself, as in YAML. Its value may have spaces, or go on
// in the lines below. Fields below it are judged by their own names.
func (s *search) restOfField(at int) {
	indent := func(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " \t-")) }
	end, depth := s.lineEnd(at), indent(s.text[s.lineStart(at):at])
	block := opensText.Match(s.text[at:end])
	if !block {
		s.hide(at, end)
	}
	for end < len(s.text) {
		start := end + 1
		end = s.lineEnd(start)
		line := s.text[start:end]
		if block && len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if indent(line) <= depth || !block && (bytes.Contains(line, []byte(": ")) || bytes.HasSuffix(line, []byte(":")) || bytes.Contains(line, []byte("- --"))) {
			return
		}
		s.hide(start+indent(line), end)
	}
}
