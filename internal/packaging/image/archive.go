package image

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// ErrNoImages says that a tar file is sound, but is not an archive of named images.
var ErrNoImages = errors.New("it holds no image with a full name")

// A Named is one platform's image in an archive.
type Named struct {
	// Name is as [FullName] gives it.
	Name  string
	Image v1.Image
}

// ReadArchive lists the images in the tar of an OCI layout, or in the output of `docker save`. A name
// appears once for each platform and for each of the two formats, with the OCI layout's first: only
// that keeps an image's digest. The images read from the archive when they are used.
func ReadArchive(file io.ReaderAt, size int64) ([]Named, error) {
	a := archive{whole: io.NewSectionReader(file, 0, size), members: map[string]*io.SectionReader{}}
	if err := a.scan(); err != nil {
		return nil, fmt.Errorf("reading it as a tar file: %w", err)
	}
	images, err := a.layoutImages()
	if err != nil {
		return nil, err
	}
	saved, err := a.savedImages()
	if err != nil && len(images) == 0 {
		return nil, err
	}
	images = append(images, saved...)
	if len(images) == 0 {
		return nil, ErrNoImages
	}
	return images, nil
}

// An archive is a tar file that is read in place.
type archive struct {
	whole   *io.SectionReader
	members map[string]*io.SectionReader
}

func rewound(r *io.SectionReader) *io.SectionReader { return io.NewSectionReader(r, 0, r.Size()) }

func (a archive) scan() error {
	file := rewound(a.whole)
	for members := tar.NewReader(file); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		start, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		if header.Typeflag == tar.TypeReg {
			a.members[path.Clean(header.Name)] = io.NewSectionReader(a.whole, start, header.Size)
		}
	}
}

func (a archive) layoutImages() ([]Named, error) {
	member := a.members[oci.ImageIndexFile]
	if member == nil {
		return nil, nil
	}
	var index v1.IndexManifest
	if err := json.NewDecoder(rewound(member)).Decode(&index); err != nil {
		return nil, fmt.Errorf("%s: %w", oci.ImageIndexFile, err)
	}
	var found []Named
	for _, entry := range index.Manifests {
		text := entry.Annotations[containerdName]
		if ref := entry.Annotations[oci.AnnotationRefName]; text == "" && strings.ContainsAny(ref, ":/") {
			text = ref // podman and buildah put the whole name where others put the tag
		}
		if text == "" {
			continue
		}
		named, err := reference.ParseDockerRef(text)
		if err != nil {
			return nil, fmt.Errorf("the image %q: %w", text, err)
		}
		images, err := a.imagesUnder(entry)
		if err != nil {
			return nil, fmt.Errorf("the image %s: %w", named, err)
		}
		for _, image := range images {
			found = append(found, Named{named.String(), image}, Named{named.Name() + "@" + entry.Digest.String(), image})
		}
	}
	return found, nil
}

func (a archive) savedImages() ([]Named, error) {
	if a.members[dockerManifestFile] == nil {
		return nil, nil
	}
	open := func() (io.ReadCloser, error) { return seekable{rewound(a.whole)}, nil }
	manifest, err := tarball.LoadManifest(open)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dockerManifestFile, err)
	}
	var found []Named
	for _, entry := range manifest {
		for _, text := range entry.RepoTags {
			full, err := FullName(text)
			if err != nil {
				return nil, err
			}
			tag, err := name.NewTag(text)
			if err != nil {
				return nil, err
			}
			image, err := tarball.Image(open, &tag)
			if err != nil {
				return nil, fmt.Errorf("the image %s: %w", full, err)
			}
			found = append(found, Named{full, image})
		}
	}
	return found, nil
}

// seekable keeps the Seek that io.NopCloser would hide, and with which a tar reader skips members.
type seekable struct{ *io.SectionReader }

func (seekable) Close() error { return nil }
