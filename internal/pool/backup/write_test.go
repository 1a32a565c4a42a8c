package backup

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
)

func TestWriteAndOpen(t *testing.T) {
	seal, keys := newKey(t)
	keys.Passphrase = says("words")
	snapshot := testSnapshot(200 << 10)
	for _, seal := range []Seal{seal, quickSeal(), Unencrypted()} {
		c, folder := testContents(), t.TempDir()
		c.SecretsFile, c.PKI["more/key"] = nil, []byte("x")
		path := filepath.Join(folder, "backup")
		made, err := Write(t.Context(), path, c, int64(len(snapshot)), iotest.DataErrReader(bytes.NewReader(snapshot)), seal)
		check(t, err)
		opened, err := Open(t.Context(), path, keys)
		check(t, err)
		info := must(os.Stat(path))
		equal(t, []any{fs.FileMode(0o600), 1}, []any{info.Mode(), len(must(os.ReadDir(folder)))})
		for _, b := range []*Backup{made, opened, opened} {
			equal(t, c, b.Contents)
			equal(t, []any{path, hex.EncodeToString(snapshot[200<<10:][:6]), info.Size(), int64(len(snapshot)), seal.Encrypts()},
				[]any{b.Path, b.ID, b.Size, b.SnapshotSize, b.fileKey != nil})
			stream := must(b.OpenSnapshot())
			check(t, iotest.TestReader(stream, snapshot))
			check(t, stream.Close())
		}
	}
}

// An event is a reader of nothing, to act at a point of a stream.
type event func()

func (e event) Read([]byte) (int, error) { e(); return 0, io.EOF }

func TestFailedWriteLeavesNothing(t *testing.T) {
	type job struct {
		Contents
		seal     Seal
		snapshot io.Reader
		cancel   event
		folder   string
	}
	good, lost := testSnapshot(200<<10), iotest.ErrReader(errors.New("connection lost"))
	upTo := func(size int, then ...io.Reader) io.Reader {
		return io.MultiReader(append([]io.Reader{bytes.NewReader(good[:size])}, then...)...)
	}
	spoil := func(j *job) event {
		return func() {
			draft := must(os.OpenFile(must(filepath.Glob(filepath.Join(j.folder, ".backup.*")))[0], os.O_WRONLY, 0))
			defer draft.Close()
			must(draft.WriteAt([]byte("spoilt"), 5000))
		}
	}
	for _, c := range []struct {
		change func(*job)
		want   string
	}{
		{func(j *job) { j.seal = Seal{} }, "it was not said how to encrypt it"},
		{func(j *job) { delete(j.PKI, "sa.pub") }, "it lacks pki/sa.pub"},
		{func(j *job) { j.PKI["ca.key"] = j.PKI["sa.key"] }, "pki/ca.key does not belong to pki/ca.crt"},
		{func(j *job) { j.PKI["../admin.conf"] = nil }, `the entry "pki/../admin.conf" has an unsafe name`},
		{func(j *job) { j.PKI["/x"] = nil }, `the entry "pki//x" has an unsafe name`},
		{func(j *job) { j.snapshot = upTo(0) }, "the snapshot ended after 0 of 204832 bytes"},
		{func(j *job) { j.snapshot = upTo(len(good) - 1) }, "the snapshot ended after 204831 of 204832 bytes"},
		{func(j *job) { j.snapshot = upTo(len(good), upTo(1)) }, "the snapshot has more than the 204832 bytes expected"},
		{func(j *job) { j.snapshot = upTo(999, upTo(len(good)-999)) }, "the snapshot does not match the hash at its end"},
		{func(j *job) { j.snapshot = bytes.NewReader(make([]byte, len(good))) }, "the snapshot is not a database of etcd"},
		{func(j *job) { j.snapshot = upTo(999, lost) }, "reading the snapshot: connection lost"},
		{func(j *job) { j.snapshot = upTo(len(good), lost) }, "reading the snapshot: connection lost"},
		{func(j *job) { j.snapshot = upTo(999, j.cancel, bytes.NewReader(good[999:])) }, "reading the snapshot: context canceled"},
		{func(j *job) { j.snapshot = upTo(len(good), j.cancel) }, "context canceled"},
		{func(j *job) { j.snapshot = upTo(len(good), spoil(j)) }, "the disk did not give back what was written to it"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		j := &job{testContents(), quickSeal(), upTo(len(good)), event(cancel), t.TempDir()}
		c.change(j)
		path := filepath.Join(j.folder, "backup")
		_, err := Write(ctx, path, j.Contents, int64(len(good)), j.snapshot, j.seal)
		cancel()
		wantError(t, err, path+" was not written: "+c.want)
		equal(t, 0, len(must(os.ReadDir(j.folder))))
	}
}

func TestWriteReplacesNothing(t *testing.T) {
	folder, snapshot := t.TempDir(), testSnapshot(4096)
	path := filepath.Join(folder, "backup")
	appears := event(func() { check(t, os.WriteFile(path, []byte("mine"), 0o600)) })
	// The second time, the file is there from the start.
	for _, from := range []io.Reader{io.MultiReader(appears, bytes.NewReader(snapshot)), event(func() { t.Error("the snapshot was read") })} {
		if _, err := Write(t.Context(), path, testContents(), int64(len(snapshot)), from, Unencrypted()); !errors.Is(err, fs.ErrExist) {
			t.Errorf("got %v", err)
		}
		equal(t, []any{"mine", 1}, []any{string(must(os.ReadFile(path))), len(must(os.ReadDir(folder)))})
	}
}
