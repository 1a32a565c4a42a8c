package supply

import (
	"archive/zip"
	"compress/flate"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/berth-dev/berth/internal/packaging/image"
	"github.com/berth-dev/berth/internal/packaging/version"
	"github.com/berth-dev/berth/internal/pool/draft"
)

// entryTime is the earliest that a zip file can hold. With it, the same contents give the same bundle.
var entryTime = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

// write returns the bundle's size. The index comes last, when the digests are known.
func (m *maker) write(ctx context.Context, out *writer, found findings) (int64, error) {
	held := map[string]contents{}
	for _, arch := range m.architectures {
		held[arch] = contents{Programs: map[Component][]entry{}}
	}
	for _, f := range found.programs {
		m.say("Adding %s", f.release)
		c, arch := f.release.component, f.release.arch
		for _, p := range f.programs {
			e, err := out.add(ctx, p.name, path.Join(arch, string(c), p.name), zip.Deflate, func(w io.Writer) error { return copyFile(w, p.path) })
			if err != nil {
				return 0, fmt.Errorf("%s: %w", f.release, err)
			}
			held[arch].Programs[c] = append(held[arch].Programs[c], e)
		}
	}
	for _, f := range found.images {
		m.say("Adding %s for %s", f.need.Name, f.arch)
		section := held[f.arch]
		base, _ := image.BaseAndTag(f.need.Name)
		member := fmt.Sprintf("%s/images/%02d-%s.tar", f.arch, len(section.Images)+1, base)
		// Layers are compressed already.
		e, err := out.add(ctx, f.need.Name, member, zip.Store, func(w io.Writer) error { return image.Export(w, f.need.Name, f.image) })
		if err != nil {
			return 0, fmt.Errorf("image %s for %s: %w", f.need.Name, f.arch, err)
		}
		section.Images = append(section.Images, imageEntry{e, f.need.purpose, f.need.MastersOnly})
		held[f.arch] = section
	}
	return out.finish(ctx, index{Format: indexFormat, MadeBy: version.String(), Versions: indexVersions(m.versions),
		Kubeadm: kubeadmChoiceOf(m.spec), BerthImage: found.berthImage, Architectures: held})
}

// A writer fills a draft beside the bundle's path.
type writer struct {
	draft   *draft.Draft
	archive *zip.Writer
}

func newWriter(path string) (*writer, error) {
	file, err := draft.Over(path)
	if err != nil {
		return nil, err
	}
	archive := zip.NewWriter(file)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	return &writer{file, archive}, nil
}

func (w *writer) add(ctx context.Context, name, path string, method uint16, fill func(io.Writer) error) (entry, error) {
	member, err := w.archive.CreateHeader(&zip.FileHeader{Name: path, Method: method, Modified: entryTime})
	if err != nil {
		return entry{}, err
	}
	t := newTally(ctx)
	if err := fill(io.MultiWriter(t, member)); err != nil {
		return entry{}, err
	}
	return entry{Name: name, Path: path, Size: t.size, SHA256: t.digest()}, nil
}

func (w *writer) finish(ctx context.Context, i index) (int64, error) {
	_, err := w.add(ctx, indexName, indexName, zip.Deflate, func(member io.Writer) error {
		encoder := json.NewEncoder(member)
		encoder.SetIndent("", "  ")
		return encoder.Encode(i)
	})
	if err != nil {
		return 0, err
	}
	if err := w.archive.Close(); err != nil {
		return 0, err
	}
	size, err := w.draft.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	return size, w.draft.Replace(0o644)
}
