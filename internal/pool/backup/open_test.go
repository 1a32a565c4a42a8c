package backup

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age/armor"
	"github.com/google/go-cmp/cmp"
)

// eachKind runs on a file that is encrypted and one that is not, both of three of age's chunks.
func eachKind(t *testing.T, test func(t *testing.T, b *Backup, data []byte, keys Keys)) {
	seal, keys := newKey(t)
	for _, seal := range []Seal{seal, Unencrypted()} {
		t.Run(seal.String(), func(t *testing.T) {
			b := written(t, testSnapshot(140<<10), seal)
			test(t, b, must(os.ReadFile(b.Path)), keys)
		})
	}
}

// places has every byte near the ends of the file and of its first chunk, and some between.
func places(size int) (list []int) {
	for at := range size {
		if at < 260 || at > size-60 || at%1999 == 0 || at > 64<<10+180 && at < 64<<10+220 {
			list = append(list, at)
		}
	}
	return list
}

func TestCutShort(t *testing.T) {
	eachKind(t, func(t *testing.T, b *Backup, data []byte, keys Keys) {
		for _, size := range slices.Backward(places(len(data))[1:]) {
			check(t, os.Truncate(b.Path, int64(size)))
			if _, err := Open(t.Context(), b.Path, keys); err == nil || !strings.HasPrefix(err.Error(), b.Path+": it is cut short") {
				t.Errorf("with %d of %d bytes: %v", size, len(data), err)
			}
		}
	})
}

func TestFlippedByte(t *testing.T) {
	eachKind(t, func(t *testing.T, b *Backup, data []byte, keys Keys) {
		file := must(os.OpenFile(b.Path, os.O_WRONLY, 0))
		defer file.Close()
		for _, at := range places(len(data)) {
			must(file.WriteAt([]byte{data[at] ^ 4}, int64(at)))
			got, err := Open(t.Context(), b.Path, keys)
			must(file.WriteAt(data[at:at+1], int64(at)))
			switch {
			// gzip has bits that mean nothing, such as its time.
			case err == nil && b.fileKey == nil && got.ID == b.ID && cmp.Equal(got.Contents, b.Contents):
			case err == nil:
				t.Errorf("at %d: no error", at)
			// Damage to a header looks like another kind of file or key, and to gzip's last block like a cut.
			case at < 4000 || at > len(data)-60 && strings.Contains(err.Error(), "cut short"):
			case !strings.Contains(err.Error(), "damaged") || at < 128<<10 && strings.Contains(err.Error(), "cut short"):
				t.Errorf("at %d of %d: %v", at, len(data), err)
			}
		}
	})
}

func TestBytesAfterTheEnd(t *testing.T) {
	eachKind(t, func(t *testing.T, _ *Backup, data []byte, keys Keys) {
		_, err := Open(t.Context(), save(t, append(data, '\n')), keys)
		wantError(t, err, "damaged")
	})
}

func TestOpenEndsWithTheContext(t *testing.T) {
	eachKind(t, func(t *testing.T, b *Backup, _ []byte, keys Keys) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := Open(ctx, b.Path, keys); !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "damaged") {
			t.Errorf("got %v", err)
		}
	})
}

func TestNotABackup(t *testing.T) {
	var bundle bytes.Buffer
	out := zip.NewWriter(&bundle)
	must(out.Create("index.json"))
	check(t, out.Close())
	snapshot, here := testSnapshot(4096), entry{Header: tar.Header{Name: "./", Typeflag: tar.TypeDir}}
	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "it is empty"},
		{[]byte("hello"), "it is neither a file of age nor a tar.gz file"},
		{[]byte("apiVersion: berth.dev/v1alpha1\n"), "it is YAML"},
		{[]byte("# created: today\nAGE-SECRET-KEY-1"), "it is a private key"},
		{bundle.Bytes(), "it is a zip file, such as the bundle"},
		{snapshot, "it is a bare snapshot of etcd"},
		{gzipOf(snapshot), "inside gzip, it is a bare snapshot of etcd"},
		{tarOf(format1()...), "it is a tar file without gzip"},
		{gzipOf(tarOf(file("state.yaml", ""), file("etcd.snapshot", string(snapshot)))), "it is an archive of cctl"},
		{gzipOf(tarOf(here, file("./etcd.snapshot", string(snapshot)), file("./state.yaml", ""))), "it is an archive of cctl"},
		{gzipOf(tarOf(here, file("./pool.yaml", ""), file("./backup.json", ""))), "it was packed again in another way"},
		{gzipOf(tarOf(file("README", ""))), "it is a tar.gz file that does not begin with backup.json"},
	} {
		path := save(t, c.data)
		_, err := Open(t.Context(), path, Keys{})
		wantError(t, err, path+": it is not a backup: "+c.want)
	}
	_, err := Open(t.Context(), t.TempDir(), Keys{})
	wantError(t, err, "it is not a backup: it is a folder")
	if _, err := Open(t.Context(), filepath.Join(t.TempDir(), "none"), Keys{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestArmoredFileOpens(t *testing.T) {
	seal, keys := newKey(t)
	b := written(t, testSnapshot(4096), seal)
	var text bytes.Buffer
	out := armor.NewWriter(&text)
	must(out.Write(must(os.ReadFile(b.Path))))
	check(t, out.Close())
	got, err := Open(t.Context(), save(t, text.Bytes()), keys)
	check(t, err)
	equal(t, b.Contents, got.Contents)
}

func TestSnapshotOfAChangedFile(t *testing.T) {
	eachKind(t, func(t *testing.T, b *Backup, data []byte, _ Keys) {
		flipped := func(at int) []byte { return slices.Concat(data[:at], []byte{^data[at]}, data[at+1:]) }
		// This one is whole, and has the same snapshot.
		other := must(os.ReadFile(written(t, testSnapshot(140<<10), Unencrypted()).Path))
		other[4]++
		for i, changed := range [][]byte{nil, data[:len(data)-1], data[:len(data)/2], flipped(5), flipped(len(data) / 2), other} {
			check(t, os.WriteFile(b.Path, changed, 0o600))
			snapshot, err := b.OpenSnapshot()
			if err == nil {
				_, err = io.CopyN(io.Discard, snapshot, b.SnapshotSize)
				snapshot.Close()
			}
			if err == nil || !strings.Contains(err.Error(), "it has changed since it was opened") {
				t.Errorf("change %d: got %v", i, err)
			}
		}
		check(t, os.Remove(b.Path))
		_, err := b.OpenSnapshot()
		wantError(t, err, "it cannot be read again")
	})
}

func TestUnpack(t *testing.T) {
	entries, want, got := format2(), map[string]string{}, map[string]string{}
	for _, e := range entries {
		want[e.Name] = e.data
	}
	b, folder := written(t, []byte(want[snapshotName]), quickSeal()), filepath.Join(t.TempDir(), "out")
	check(t, b.Unpack(t.Context(), folder, nil))
	wantError(t, b.Unpack(t.Context(), folder, nil), "name a folder that is not there yet")
	check(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, d fs.DirEntry, err error) error {
		mode := fs.ModeDir | 0o700
		if !d.IsDir() {
			mode, got[name] = 0o600, string(must(os.ReadFile(filepath.Join(folder, name))))
		}
		equal(t, mode, must(d.Info()).Mode())
		return err
	}))
	equal(t, want, got)

	parent := t.TempDir()
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	wantError(t, b.Unpack(interrupted, filepath.Join(parent, "out"), nil), "context canceled")

	check(t, os.Truncate(b.Path, b.Size-1))
	wantError(t, b.Unpack(t.Context(), filepath.Join(parent, "out"), nil), "it has changed")
	equal(t, 0, len(must(os.ReadDir(parent))))
}
