package supply

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/berth-dev/berth/internal/packaging/image"
)

// A shelf has the images in local archives, which stay open until it is closed.
type shelf struct {
	open   []*os.File
	images map[string][]shelved
}

type shelved struct {
	file  localFile
	image v1.Image
}

func (f localFile) isImageArchive() bool {
	if _, ok := releaseIn(f.name); ok {
		return false
	}
	return strings.HasSuffix(f.name, ".tar") || f.section == imageSection && f.isZipped()
}

func (f localFile) isZipped() bool {
	return strings.HasSuffix(f.name, ".tar.gz") || strings.HasSuffix(f.name, ".tgz")
}

// add unzips into scratch, since an archive is not read from start to end.
func (s *shelf) add(ctx context.Context, file localFile, scratch string) error {
	archive, err := s.keep(os.Open(file.path))
	if err != nil {
		return err
	}
	if file.isZipped() {
		content, err := gzip.NewReader(archive)
		if err != nil {
			return err
		}
		if archive, err = s.keep(os.CreateTemp(scratch, "images-")); err != nil {
			return err
		}
		if _, err := io.Copy(io.MultiWriter(newTally(ctx), archive), content); err != nil {
			return err
		}
	}
	info, err := archive.Stat()
	if err != nil {
		return err
	}
	images, err := image.ReadArchive(archive, info.Size())
	if s.images == nil {
		s.images = map[string][]shelved{}
	}
	for _, named := range images {
		s.images[named.Name] = append(s.images[named.Name], shelved{file, named.Image})
	}
	return err
}

func (s *shelf) keep(file *os.File, err error) (*os.File, error) {
	if err == nil {
		s.open = append(s.open, file)
	}
	return file, err
}

func (s *shelf) close() {
	for _, file := range s.open {
		file.Close()
	}
}

func (s *shelf) imageNames() []string { return slices.Sorted(maps.Keys(s.images)) }

func (s *shelf) image(_ context.Context, name, arch string) (v1.Image, error) {
	var unfit error
	for _, candidate := range s.images[name] {
		if !candidate.file.serves(arch) {
			continue
		}
		err := checkPlatform(candidate.image, arch)
		if err == nil {
			return candidate.image, nil
		}
		unfit = cmp.Or(unfit, fmt.Errorf("in %s: %w", candidate.file.path, err))
	}
	return nil, cmp.Or(unfit, errors.New("no archive in the folders has it"))
}
