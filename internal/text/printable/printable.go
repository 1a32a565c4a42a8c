// Package printable keeps text that others have written from acting on a terminal.
//
// It escapes control characters, which ring the bell, move the cursor or begin a command to the terminal, and
// invisible ones, which reorder or hide the text around them. Line feeds and tabs stay.
package printable

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

func needsEscape(r rune) bool {
	switch {
	case r < utf8.RuneSelf:
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	case unicode.Is(unicode.Join_Control, r): // Persian words and emoji are spelled with these
		return false
	default:
		return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Noncharacter_Code_Point)
	}
}

// Is reports whether text can be printed as it is.
func Is(text string) bool { return utf8.ValidString(text) && !strings.ContainsFunc(text, needsEscape) }

// Text escapes text for people. It spells ESC and the carriage return as kubectl does, and the others as in \u202e.
func Text(text string) string {
	return escape(text, func(r rune) string {
		switch r {
		case '\x1b':
			return "^["
		case '\r':
			return `\r`
		default:
			return codePoint(r)
		}
	})
}

// JSON escapes an encoded JSON value, which then decodes to the same data.
func JSON(encoded string) string {
	return escape(encoded, func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += codePoint(rune(unit))
		}
		return escaped
	})
}

// codePoint spells a character as Go and YAML do between double quotes.
func codePoint(r rune) string {
	if r > 0xffff {
		return fmt.Sprintf(`\U%08x`, r)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

func escape(text string, spell func(rune) string) string {
	if Is(text) {
		return text
	}
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		case needsEscape(r):
			escaped.WriteString(spell(r))
		default:
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}

// A Writer passes each write through [Text]. A character must not be split between two writes.
type Writer struct {
	// To gets the escaped text. Only a caller that means to control the terminal writes to it directly.
	To io.Writer
}

func (w Writer) Write(data []byte) (int, error) { return w.WriteString(string(data)) }

// WriteString implements io.StringWriter. It spares a large text two copies.
func (w Writer) WriteString(text string) (int, error) {
	_, err := io.WriteString(w.To, Text(text))
	if err != nil {
		return 0, err
	}
	return len(text), nil
}
