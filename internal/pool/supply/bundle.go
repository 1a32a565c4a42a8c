package supply

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/remote"
)

// OpenBundle supplies hosts from a bundle. It fails if the pool file names a version or needs an
// image that the bundle lacks. What it lacks for only some hosts is in [Offer.Lacks].
func OpenBundle(path string, spec *berth.PoolSpec) (Source, error) {
	b, err := openBundle(path, spec, runningProgram())
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", path, err)
	}
	return b, nil
}

type bundle struct {
	path    string
	archive *zip.ReadCloser
	index   *index
	offer   Offer
	// self is set if the controller is to run this program.
	self     *self
	verified shared[entry, struct{}]
}

func openBundle(path string, spec *berth.PoolSpec, berthProgram string) (*bundle, error) {
	archive, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return nil, errors.New("it is not a bundle, or only the start of one")
	} else if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	} else if err != nil {
		return nil, err
	}
	b := &bundle{path: path, archive: archive}
	if b.index, err = readIndex(&archive.Reader); err == nil {
		b.offer, err = b.index.offer(spec)
	}
	if err != nil {
		return nil, errors.Join(err, archive.Close())
	}
	if program := inspectSelf(berthProgram); !spec.Berth.Skip && spec.Berth.Image == "" && b.prefers(program) {
		b.self = program
		for arch, images := range b.offer.Images {
			b.offer.Images[arch] = slices.DeleteFunc(images, func(i Image) bool { return i.Name == b.index.BerthImage })
		}
		for _, arch := range Architectures {
			if b.offer.Lacks[arch] == "" {
				b.self.offer(&b.offer, arch)
			}
		}
	}
	return b, nil
}

// prefers reports whether the controller is to run this program, and not the bundle's image of Berth.
// It is this program that writes the controller's flags and rights, which an earlier one may not understand.
func (b *bundle) prefers(program *self) bool {
	if held := b.index.BerthImage; held == "" {
		return true
	} else if held == program.name || !strings.HasPrefix(held, ownRepository+":") {
		return false
	}
	return !slices.ContainsFunc(slices.Collect(maps.Keys(b.index.Architectures)), func(arch string) bool { return program.serves(arch) != nil })
}

func (b *bundle) Offer() Offer { return b.offer }
func (b *bundle) Close() error { return b.archive.Close() }

func (b *bundle) Files(ctx context.Context, c Component, version, arch string) ([]remote.File, error) {
	r := release{c, version, arch}
	if err := r.check(); err != nil {
		return nil, err
	}
	entries := b.index.Architectures[arch].Programs[c]
	if len(entries) == 0 {
		return nil, fmt.Errorf("bundle %s has nothing for %s; make one with --arch %[2]s", b.path, arch)
	}
	if held := c.In(b.index.versions()); held != version {
		return nil, fmt.Errorf("bundle %s has %s %s, not %s; set spec.versions.%[2]s to %[4]s and make it again", b.path, c, held, version)
	}
	var files []remote.File
	for _, e := range entries {
		if err := b.verify(ctx, e); err != nil {
			return nil, err
		}
		files = append(files, c.file(e.Name, e.Size, e.SHA256, func() (io.ReadCloser, error) { return b.archive.Open(e.Path) }))
	}
	return files, nil
}

func (b *bundle) OpenImage(ctx context.Context, name, arch string) (io.ReadCloser, error) {
	if err := b.offer.has(name, arch); err != nil {
		return nil, fmt.Errorf("bundle %s: %w", b.path, err)
	}
	if b.self != nil && name == b.self.name {
		return b.self.open(ctx)
	}
	images := b.index.Architectures[arch].Images
	e := images[slices.IndexFunc(images, func(e imageEntry) bool { return e.Name == name })].entry
	if err := b.verify(ctx, e); err != nil {
		return nil, err
	}
	return b.archive.Open(e.Path)
}

// verify reads an entry through before its first use, so that no host gets a part of a damaged one.
func (b *bundle) verify(ctx context.Context, e entry) error {
	_, err := b.verified.do(ctx, e, func() (struct{}, error) { return struct{}{}, b.compare(ctx, e) })
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("bundle %s: %w", b.path, damaged(fmt.Errorf("%s: %w", e.Path, err)))
	}
	return err
}

func (b *bundle) compare(ctx context.Context, e entry) error {
	file, err := b.archive.Open(e.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	t := newTally(ctx)
	if _, err := io.Copy(t, file); err != nil {
		return err
	}
	if t.digest() != e.SHA256 {
		return errors.New("its digest is not the one in the index")
	}
	return nil
}
