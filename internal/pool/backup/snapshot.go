package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// A bbolt file begins with a page's header of 16 bytes, and then its magic.
const (
	boltMagic = 0xED0CDAED
	magicEnd  = 20
)

func isBolt(head []byte) bool {
	return len(head) >= magicEnd && binary.LittleEndian.Uint32(head[magicEnd-4:]) == boltMagic
}

// verifySnapshot reads size bytes, at least minSnapshot, and returns the hash at their end.
func verifySnapshot(from io.Reader, size int64) ([]byte, error) {
	hash, head, stated := sha256.New(), make([]byte, magicEnd), make([]byte, sha256.Size)
	if _, err := io.ReadFull(io.TeeReader(from, hash), head); err != nil {
		return nil, err
	} else if !isBolt(head) {
		return nil, errors.New("the snapshot is not a database of etcd")
	}
	if _, err := io.CopyN(hash, from, size-minSnapshot); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(from, stated); err != nil {
		return nil, err
	} else if !bytes.Equal(stated, hash.Sum(nil)) {
		return nil, errors.New("the snapshot does not match the hash at its end")
	}
	return stated, nil
}

// OpenSnapshot streams the snapshot from the file again, and needs no key for that. If the file has changed since
// it was verified, the stream fails before its last byte.
func (b *Backup) OpenSnapshot() (io.ReadCloser, error) {
	a, err := openArchive(context.Background(), b.Path, knownKey(b.fileKey))
	if err != nil {
		return nil, b.changed(err)
	}
	for range maxMembers {
		header, err := a.Next()
		if err != nil {
			break
		} else if header.Name == snapshotName && header.Size == b.SnapshotSize {
			return &snapshotReader{archive: a, backup: b, left: header.Size}, nil
		}
	}
	a.Close()
	return nil, b.changed(a.file.failure())
}

// changed keeps only a cause that lies outside the file's contents.
func (b *Backup) changed(cause error) error {
	if _, is := errors.AsType[*fs.PathError](cause); is {
		return fmt.Errorf("%s: it cannot be read again: %w", b.Path, withoutPath(cause))
	}
	return fmt.Errorf("%s: it has changed since it was opened; run the command again", b.Path)
}

type snapshotReader struct {
	archive *archive
	backup  *Backup
	left    int64
	err     error
}

func (r *snapshotReader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.archive.Read(p)
	r.left -= int64(n)
	if r.left > 0 && err == nil {
		return n, nil
	}
	// The last bytes wait for the verdict, since a caller that knows the size may never ask for more.
	if r.left > 0 || r.archive.finish() != nil || !bytes.Equal(r.archive.hash.Sum(nil), r.backup.fileHash) {
		r.err = r.backup.changed(r.archive.file.failure())
		return 0, r.err
	}
	r.err = io.EOF
	return n, nil
}

func (r *snapshotReader) Close() error { return r.archive.Close() }
