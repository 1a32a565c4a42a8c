package backup

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/berth-dev/berth/internal/pool/draft"
)

// Write makes a new file in a folder that exists, and gives it its name only after reading it back as [Open] would.
// It replaces nothing, and leaves nothing behind if it fails. It reads snapshot to its end, where that may still
// fail; a Read that waits must end with ctx.
func Write(ctx context.Context, path string, c Contents, snapshotSize int64, snapshot io.Reader, seal Seal) (*Backup, error) {
	b, err := write(ctx, path, &c, snapshotSize, &watched{ctx: ctx, from: snapshot}, seal)
	if err != nil {
		return nil, fmt.Errorf("%s was not written: %w", path, withoutPath(err))
	}
	return b, nil
}

func write(ctx context.Context, path string, c *Contents, size int64, snapshot *watched, seal Seal) (*Backup, error) {
	if !seal.Encrypts() && !seal.plain {
		return nil, errors.New("it was not said how to encrypt it")
	}
	members, err := c.toMembers()
	if err != nil {
		return nil, err
	} else if err := errors.Join(c.check(), checkMember(snapshotName, size)); err != nil {
		return nil, err
	}
	d, err := draft.New(path)
	if err != nil {
		return nil, err
	}
	defer d.Discard()
	fileKey, err := seal.write(d, func(to io.Writer) error { return pack(to, c.Created, members, size, snapshot) })
	if err != nil {
		return nil, err
	} else if err := d.Finish(); err != nil {
		return nil, err
	}
	b, err := read(ctx, d.Name(), knownKey(fileKey))
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("the disk did not give back what was written to it: %w", withoutPath(err))
	}
	b.Path = path
	return b, d.Publish()
}

func pack(to io.Writer, at time.Time, members []member, size int64, snapshot *watched) error {
	// flate writes a few hundred bytes at a time.
	buffer := bufio.NewWriterSize(to, 64<<10)
	deflater, err := gzip.NewWriterLevel(buffer, gzip.BestSpeed)
	if err != nil {
		return err
	}
	out := tar.NewWriter(deflater)
	begin := func(name string, size int64) error {
		// tar warns of a time that is rounded up into the future.
		return out.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: at.Truncate(time.Second)})
	}
	for _, m := range members {
		if err := begin(m.name, int64(len(m.data))); err != nil {
			return err
		} else if _, err := out.Write(m.data); err != nil {
			return err
		}
	}
	if err := begin(snapshotName, size); err != nil {
		return err
	} else if err := copySnapshot(out, size, snapshot); err != nil {
		return err
	}
	for _, finish := range []func() error{out.Close, deflater.Close, buffer.Flush} {
		if err := finish(); err != nil {
			return err
		}
	}
	return nil
}

// copySnapshot verifies on the way, so that a fault of the source is not taken for one of the disk.
func copySnapshot(to io.Writer, size int64, from *watched) error {
	_, err := verifySnapshot(io.TeeReader(from, to), size)
	if err == nil {
		if more, _ := io.CopyN(io.Discard, from, 1); more > 0 {
			return fmt.Errorf("the snapshot has more than the %d bytes expected", size)
		}
	}
	if from.failure() != nil {
		return fmt.Errorf("reading the snapshot: %w", from.failure())
	} else if from.err != nil && from.count < size {
		return fmt.Errorf("the snapshot ended after %d of %d bytes", from.count, size)
	}
	return err
}
