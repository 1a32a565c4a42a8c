package backup

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxKeyFile = 1 << 20

// ReadPassphrase reads a file of one line. Spaces are part of the passphrase.
func ReadPassphrase(path string) (string, error) {
	text, err := readText(path)
	switch text = strings.TrimRight(text, "\n"); {
	case err != nil:
		return "", err
	case text == "":
		return "", fmt.Errorf("%s: it is empty", path)
	case holdsPrivateKey(text):
		return "", fmt.Errorf("%s: it is a private key, not a passphrase", path)
	case strings.Contains(text, "\n"):
		return "", fmt.Errorf("%s: it has several lines, and a passphrase is one", path)
	}
	return text, nil
}

// readText gives the same text whichever editor saved the file. That may be a pipe, so it is read once.
func readText(path string) (string, error) {
	// The error of os.Open would quote it.
	if holdsPrivateKey(path) {
		return "", errors.New("it is a private key itself, where the name of a file is wanted")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxKeyFile+1))
	switch text := string(data); {
	case err != nil:
		return "", err
	case len(text) > maxKeyFile:
		return "", fmt.Errorf("%s: it is larger than %d MiB, which no file of keys is", path, maxKeyFile>>20)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", fmt.Errorf("%s: it is not text in UTF-8", path)
	default:
		return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
	}
}

// keyLines ranges over the lines that are not empty or comments, with their numbers.
func keyLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i, line := range strings.Split(text, "\n") {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' && !yield(i+1, line) {
				return
			}
		}
	}
}
