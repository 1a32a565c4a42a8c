package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"

	"filippo.io/age"
	"filippo.io/age/armor"
)

const (
	ageIntro  = "age-encryption.org/v1\n"
	gzipMagic = "\x1f\x8b"
	tarBlock  = 512
	// maxPadding is for the zeros with which tar fills its last record.
	maxPadding = 1 << 20
)

var (
	errCutShort = errors.New("it is cut short, so copy it again or take another backup")
	// age authenticates 64 KiB at a time, and does not record a file's length.
	errLastChunk = errors.New("it is cut short, or damaged in its last 64 KiB, so copy it again or take another backup")
)

// An archive reads a file through age and gzip as a tar file.
type archive struct {
	*tar.Reader
	io.Closer
	// Which of these failed tells what is wrong with the file.
	file, decrypted  *watched
	packed, unpacked *bufio.Reader
	// hash and size are the file's.
	hash hash.Hash
	size int64
	// fileKey is nil if the file is not encrypted.
	fileKey []byte
}

// An unlock returns the key of an encrypted file, or an error for the user.
type unlock func([]*age.Stanza) (fileKey []byte, err error)

func (u unlock) Unwrap(stanzas []*age.Stanza) ([]byte, error) { return u(stanzas) }

func knownKey(fileKey []byte) unlock { return age.NewInjectedFileKeyIdentity(fileKey).Unwrap }

func openArchive(ctx context.Context, path string, key unlock) (*archive, error) {
	// This comes first, as opening a pipe waits for its writer.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, notBackup("it is a folder; name a file in it")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is a pipe or a device, and a backup is read more than once; copy it to a file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	a := &archive{Closer: file, hash: sha256.New(), size: info.Size(), decrypted: &watched{}}
	a.file = &watched{ctx: ctx, from: io.TeeReader(file, a.hash)}
	if a.packed, err = a.decrypt(bufio.NewReader(a.file), key); err == nil {
		err = a.decompress()
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return a, nil
}

func (a *archive) decrypt(file *bufio.Reader, key unlock) (*bufio.Reader, error) {
	var sealed io.Reader
	switch head, _ := file.Peek(len(armor.Header)); {
	case begins(head, ageIntro):
		sealed = file
	case begins(head, armor.Header):
		sealed = armor.NewReader(file)
	default:
		return file, a.file.failure()
	}
	var refused error
	plain, err := age.Decrypt(sealed, unlock(func(stanzas []*age.Stanza) ([]byte, error) {
		a.fileKey, refused = key(stanzas)
		return a.fileKey, refused
	}))
	switch {
	case refused != nil:
		return nil, refused
	case err != nil && a.size < int64(len(ageIntro)):
		return nil, errCutShort
	case err != nil:
		return nil, a.explain(err)
	}
	a.decrypted = &watched{ctx: context.Background(), from: plain}
	return bufio.NewReader(a.decrypted), nil
}

// begins is true also of a file that ends within the magic.
func begins(head []byte, magic string) bool {
	n := min(len(head), len(magic))
	return n > 0 && string(head[:n]) == magic[:n]
}

func (a *archive) decompress() error {
	if head, err := a.packed.Peek(tarBlock); err != nil && !errors.Is(err, io.EOF) {
		return a.explain(err)
	} else if !begins(head, gzipMagic) {
		return notBackup(describe(head))
	}
	inflater, err := gzip.NewReader(a.packed)
	if err != nil {
		return a.explain(err)
	}
	// Otherwise bytes after the end would be taken for a second stream that is cut short.
	inflater.Multistream(false)
	a.unpacked = bufio.NewReader(inflater)
	if head, err := a.unpacked.Peek(tarBlock); err != nil && !errors.Is(err, io.EOF) {
		return a.explain(err)
	} else if !isTar(head) {
		return notBackup("inside gzip, " + describe(head))
	}
	a.Reader = tar.NewReader(a.unpacked)
	return nil
}

// finish reads what follows the snapshot, which has the checksums of gzip and age.
func (a *archive) finish() error {
	if _, err := a.Next(); err == nil {
		return errors.New("it has entries after the snapshot")
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	padding, err := io.ReadAll(io.LimitReader(a.unpacked, maxPadding+1))
	if err != nil {
		return err
	}
	if _, err = a.packed.Peek(1); err == nil || len(padding) > maxPadding || len(bytes.Trim(padding, "\x00")) > 0 {
		return errors.New("it goes on after its end")
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// explain says what a failure to read means for the file.
func (a *archive) explain(err error) error {
	switch {
	case a.file.failure() != nil:
		return a.file.failure()
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return errCutShort
	case a.decrypted.failure() != nil && a.file.err != nil:
		return errLastChunk
	}
	return damaged(err)
}

// A watched reader remembers how it ended, which the readers above it do not always pass on. It ends with ctx too.
type watched struct {
	ctx   context.Context
	from  io.Reader
	count int64
	err   error
}

func (w *watched) Read(p []byte) (n int, _ error) {
	if w.err == nil {
		w.err = context.Cause(w.ctx)
	}
	if w.err == nil {
		n, w.err = w.from.Read(p)
		w.count += int64(n)
	}
	return n, w.err
}

// failure is nil at a proper end.
func (w *watched) failure() error {
	if w.err == io.EOF { //nolint:errorlint // only the bare one is a proper end
		return nil
	}
	return w.err
}

// withoutPath is for an error that is given the path anyway, or has that of a draft.
func withoutPath(err error) error {
	switch err := err.(type) { //nolint:errorlint // a wrapped one is about another file
	case *fs.PathError:
		return err.Err
	case *os.LinkError:
		return err.Err
	}
	return err
}

func about(path string, err error) error { return fmt.Errorf("%s: %w", path, withoutPath(err)) }
