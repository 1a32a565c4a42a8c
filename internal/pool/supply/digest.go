package supply

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"regexp"
	"strings"
)

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// A tally measures what is written to it, and refuses more once its context has ended.
type tally struct {
	ctx  context.Context
	hash hash.Hash
	size int64
}

func newTally(ctx context.Context) *tally { return &tally{ctx: ctx, hash: sha256.New()} }

func (t *tally) Write(data []byte) (int, error) {
	if t.ctx.Err() != nil {
		return 0, context.Cause(t.ctx)
	}
	t.size += int64(len(data))
	return t.hash.Write(data)
}

func (t *tally) digest() string { return hex.EncodeToString(t.hash.Sum(nil)) }

func tallyFile(ctx context.Context, path string) (*tally, error) {
	t := newTally(ctx)
	return t, copyFile(t, path)
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// publishedDigest finds a file's digest in a list that holds it alone, or in the form of sha256sum.
// Other lines are passed over, since runc's list is wrapped in a signature.
func publishedDigest(list []byte, file string) (string, error) {
	if alone := strings.ToLower(strings.TrimSpace(string(list))); digestPattern.MatchString(alone) {
		return alone, nil
	}
	for line := range strings.Lines(string(list)) {
		words := strings.Fields(line)
		if len(words) != 2 || path.Base(strings.TrimPrefix(words[1], "*")) != file {
			continue
		}
		if digest := strings.ToLower(words[0]); digestPattern.MatchString(digest) {
			return digest, nil
		}
	}
	return "", fmt.Errorf("it gives no SHA-256 digest for %s", file)
}
