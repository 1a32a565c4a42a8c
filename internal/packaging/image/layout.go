package image

import (
	"bytes"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// maxDocument bounds a manifest or a configuration, which is read into memory.
const maxDocument = 16 << 20

// imagesUnder returns the images that an entry of an index leads to. An export of one platform
// keeps the entries of the others without their content, and those are passed over.
func (a archive) imagesUnder(entry v1.Descriptor) ([]v1.Image, error) {
	if a.members[blobPath(entry.Digest)] == nil || !entry.MediaType.IsImage() && !entry.MediaType.IsIndex() {
		return nil, nil
	}
	raw, err := a.document(entry.Digest)
	if err != nil {
		return nil, err
	}
	if entry.MediaType.IsImage() {
		manifest, err := v1.ParseManifest(bytes.NewReader(raw))
		if err != nil || a.members[blobPath(manifest.Config.Digest)] == nil {
			return nil, err
		}
		image, err := partial.CompressedToImage(layoutImage{a, entry.MediaType, raw, manifest})
		return []v1.Image{image}, err
	}
	index, err := v1.ParseIndexManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	var images []v1.Image
	for _, child := range index.Manifests {
		more, err := a.imagesUnder(child)
		if err != nil {
			return nil, err
		}
		images = append(images, more...)
	}
	return images, nil
}

func (a archive) blob(digest v1.Hash) (io.ReadCloser, error) {
	member := a.members[blobPath(digest)]
	if member == nil {
		return nil, fmt.Errorf("the archive lacks %s", blobPath(digest))
	}
	return io.NopCloser(rewound(member)), nil
}

// document checks the digest, which also keeps an index from leading back to itself.
func (a archive) document(digest v1.Hash) ([]byte, error) {
	blob, err := a.blob(digest)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	var data bytes.Buffer
	got, _, err := v1.SHA256(io.TeeReader(io.LimitReader(blob, maxDocument), &data))
	if err == nil && got != digest {
		return nil, fmt.Errorf("%s is damaged", blobPath(digest))
	}
	return data.Bytes(), err
}

// A layoutImage is an image in the tar of an OCI layout. go-containerregistry reads only unpacked ones.
type layoutImage struct {
	archive   archive
	mediaType types.MediaType
	raw       []byte
	manifest  *v1.Manifest
}

func (i layoutImage) MediaType() (types.MediaType, error) { return i.mediaType, nil }
func (i layoutImage) RawManifest() ([]byte, error)        { return i.raw, nil }

func (i layoutImage) RawConfigFile() ([]byte, error) {
	return i.archive.document(i.manifest.Config.Digest)
}

func (i layoutImage) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	for _, layer := range append([]v1.Descriptor{i.manifest.Config}, i.manifest.Layers...) {
		if layer.Digest == digest {
			return layoutLayer{i.archive, layer}, nil
		}
	}
	return nil, fmt.Errorf("the image has no layer %s", digest)
}

type layoutLayer struct {
	archive archive
	entry   v1.Descriptor
}

func (l layoutLayer) Digest() (v1.Hash, error)            { return l.entry.Digest, nil }
func (l layoutLayer) Size() (int64, error)                { return l.entry.Size, nil }
func (l layoutLayer) MediaType() (types.MediaType, error) { return l.entry.MediaType, nil }
func (l layoutLayer) Compressed() (io.ReadCloser, error)  { return l.archive.blob(l.entry.Digest) }
