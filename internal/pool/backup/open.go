package backup

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Open reads a file to its end, and verifies all of it. It uses keys only if the file is encrypted.
func Open(ctx context.Context, path string, keys Keys) (*Backup, error) {
	b, err := read(ctx, path, keys.unlock)
	if err != nil {
		return nil, about(path, err)
	}
	return b, nil
}

func read(ctx context.Context, path string, key unlock) (*Backup, error) {
	a, err := openArchive(ctx, path, key)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	b := &Backup{Contents: Contents{PKI: map[string][]byte{}}, Path: path, Size: a.size, fileKey: a.fileKey}
	if err := b.readMembers(a); err != nil {
		return nil, err
	}
	if err := cmp.Or(b.check(), b.checkLocalFilesCame()); err != nil {
		return nil, damaged(err)
	}
	hash, err := verifySnapshot(a, b.SnapshotSize)
	if err == nil {
		err = a.finish()
	}
	if err != nil {
		return nil, a.explain(err)
	}
	b.ID, b.fileHash = hex.EncodeToString(hash[:6]), a.hash.Sum(nil)
	return b, nil
}

// readMembers stops where the snapshot begins.
func (b *Backup) readMembers(a *archive) error {
	for i := 0; i < maxMembers+len(b.LocalFiles); i++ {
		header, err := a.Next()
		switch {
		case errors.Is(err, io.EOF):
			return damaged(errors.New("it lacks " + snapshotName))
		case err != nil:
			return a.explain(err)
		case i == 0 && (header.Name != manifestName || header.Typeflag != tar.TypeReg):
			return a.describeEntries(header)
		// Write makes no entries for folders, but tar does.
		case header.Typeflag == tar.TypeDir && isSafe(strings.TrimSuffix(header.Name, "/")):
			continue
		}
		if err := b.checkHeader(header); err != nil {
			return err
		}
		if header.Name == snapshotName {
			b.SnapshotSize = header.Size
			return nil
		}
		data, err := io.ReadAll(a)
		if err != nil {
			return a.explain(err)
		}
		if err := b.keep(member{header.Name, data}); err != nil {
			return err
		}
	}
	return errTooMany
}

func (b *Backup) checkHeader(header *tar.Header) error {
	check := checkMember
	if _, isLocal := b.localPaths[header.Name]; isLocal {
		check = b.checkLocalMember
	}
	if err := check(header.Name, header.Size); err != nil {
		return err
	} else if header.Typeflag != tar.TypeReg {
		return fmt.Errorf("the entry %s is not a regular file", header.Name)
	} else if slices.ContainsFunc(b.members, func(m member) bool { return m.name == header.Name }) {
		return fmt.Errorf("the entry %s is there twice", header.Name)
	}
	return nil
}

func (b *Backup) keep(m member) (err error) {
	b.members = append(b.members, m)
	switch {
	case m.name == manifestName:
		if b.Manifest, b.localPaths, err = parseManifest(m.data); err == nil {
			err = b.expectLocalFiles()
		}
	case m.name == poolName:
		b.PoolFile = m.data
	case m.name == secretsName:
		b.SecretsFile = m.data
	case strings.HasPrefix(m.name, localFolder):
		b.LocalFiles[b.localPaths[m.name]] = m.data
	default:
		b.PKI[strings.TrimPrefix(m.name, pkiFolder)] = m.data
	}
	return err
}
