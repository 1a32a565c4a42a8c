package support

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Hidden stands in the place of a secret.
const Hidden = "(hidden)"

// A known value that is shorter than this is masked only as a whole word, or it would shred the text.
const distinctive = 8

// A Masker hides secrets in text: those that it was told of, those of a known shape, and those that have
// a telling name. Where it cannot tell, it hides.
type Masker struct{ known [][]byte }

// NewMasker takes values to hide wherever they are: plain, quoted, in a URL or in base64.
func NewMasker(values ...[]byte) *Masker {
	var forms []string
	for _, value := range values {
		text := strings.TrimSpace(string(value))
		if text == "" {
			continue
		}
		forms = append(forms, text, strings.ReplaceAll(text, "'", "''"), url.QueryEscape(text), url.User(text).String())
		for _, once := range escaped(text) {
			forms = append(append(forms, once), escaped(once)...)
		}
		forms = slices.Concat(forms, inBase64(string(value)), inBase64(text), inBase64(text+"\n"))
		// A log puts a time before each line of a key.
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			if len(line) >= 2*distinctive && !strings.HasPrefix(line, "-----") {
				forms = append(forms, line)
			}
		}
	}
	slices.Sort(forms)
	m := &Masker{}
	for _, form := range slices.Compact(forms) {
		m.known = append(m.known, []byte(form))
	}
	return m
}

// escaped has a text as it is between the quotes of JSON and of Go.
func escaped(text string) []string {
	inJSON, _ := json.Marshal(text) // a string cannot fail
	quoted := strconv.Quote(text)
	return []string{string(inJSON[1 : len(inJSON)-1]), quoted[1 : len(quoted)-1]}
}

// inBase64 also has what is the same in every longer text that holds the value, at each of three offsets.
func inBase64(value string) (forms []string) {
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		forms = append(forms, encoding.EncodeToString([]byte(value)))
		for offset := 0; offset < 3 && len(value) >= distinctive; offset++ {
			whole := encoding.EncodeToString(append(make([]byte, offset), value...))
			forms = append(forms, whole[(offset*4+2)/3:(offset+len(value))*4/3])
		}
	}
	return forms
}

// Mask leaves its argument as it is.
func (m *Masker) Mask(text []byte) []byte {
	s := &search{text: text, lower: bytes.Clone(text)}
	// bytes.ToLower may change the length.
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			s.lower[i] = c - 'A' + 'a'
		}
	}
	for _, value := range m.known {
		for from, to := range occurrences(text, value) {
			if len(value) >= distinctive || s.standsAlone(from, to) {
				s.hide(from, to)
			}
		}
	}
	s.privateKeys()
	s.bootstrapTokens()
	s.shapes()
	s.namedValues()
	return s.result()
}

// MaskString is Mask for a message.
func (m *Masker) MaskString(text string) string { return string(m.Mask([]byte(text))) }

// A search marks secrets in the text as it came, so that no rule can spoil what another looks for. Rules
// start from fixed words, since a regular expression would take seconds over each log.
type search struct {
	text, lower []byte
	found       []span
}

type span struct{ from, to int }

func (s *search) hide(from, to int) {
	if from < to {
		s.found = append(s.found, span{from, to})
	}
}

func (s *search) result() []byte {
	slices.SortFunc(s.found, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	masked, done := make([]byte, 0, len(s.text)), 0
	for i, secret := range s.found {
		if i == 0 || secret.from > done {
			masked = append(append(masked, s.text[done:secret.from]...), Hidden...)
		}
		done = max(done, secret.to)
	}
	return append(masked, s.text[done:]...)
}

func occurrences(text, word []byte) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from := 0; ; from++ {
			i := bytes.Index(text[from:], word)
			from += i
			if i < 0 || !yield(from, from+len(word)) {
				return
			}
		}
	}
}

func (s *search) alphanumeric(i int) bool {
	return i >= 0 && i < len(s.lower) && ('a' <= s.lower[i] && s.lower[i] <= 'z' || '0' <= s.lower[i] && s.lower[i] <= '9')
}

// standsAlone does not take the n of an escaped line end for part of a word.
func (s *search) standsAlone(from, to int) bool {
	return (!s.alphanumeric(from-1) || from > 1 && s.text[from-2] == '\\') && !s.alphanumeric(to)
}

func (s *search) lineStart(i int) int { return bytes.LastIndexByte(s.text[:i], '\n') + 1 }

func (s *search) lineEnd(i int) int {
	if n := bytes.IndexByte(s.text[i:], '\n'); n >= 0 {
		return i + n
	}
	return len(s.text)
}
