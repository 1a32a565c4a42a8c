package image

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

const dockerManifestFile = "manifest.json"

// Export streams an archive of one image, and checks each layer against its digest on the way. Like
// the output of `ctr images export`, the archive is both an OCI layout and what `docker load` reads.
func Export(w io.Writer, name string, image v1.Image) error {
	named, err := reference.ParseDockerRef(name)
	if err != nil {
		return err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	out := tar.NewWriter(w)
	if err := addDescription(out, named, image, manifest); err != nil {
		return err
	}
	written := map[v1.Hash]bool{}
	for _, layer := range manifest.Layers {
		if written[layer.Digest] {
			continue
		}
		written[layer.Digest] = true
		if err := addLayer(out, image, layer); err != nil {
			return fmt.Errorf("layer %s: %w", layer.Digest, err)
		}
	}
	return out.Close()
}

// addDescription writes all but the layers.
func addDescription(out *tar.Writer, name reference.Named, image v1.Image, manifest *v1.Manifest) error {
	entry, err := partial.Descriptor(image)
	if err != nil {
		return err
	}
	rawManifest, err := image.RawManifest()
	if err != nil {
		return err
	}
	rawConfig, err := image.RawConfigFile()
	if err != nil {
		return err
	}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{
		{MediaType: entry.MediaType, Size: entry.Size, Digest: entry.Digest, Annotations: NameAnnotations(name)},
	}}
	saved := tarball.Descriptor{Config: blobPath(manifest.Config.Digest)}
	if _, ok := name.(reference.Tagged); ok {
		saved.RepoTags = []string{name.String()}
	}
	for _, layer := range manifest.Layers {
		saved.Layers = append(saved.Layers, blobPath(layer.Digest))
	}
	return errors.Join(
		addJSON(out, oci.ImageLayoutFile, oci.ImageLayout{Version: oci.ImageLayoutVersion}),
		addJSON(out, oci.ImageIndexFile, index),
		addJSON(out, dockerManifestFile, tarball.Manifest{saved}),
		addFile(out, blobPath(entry.Digest), 0o644, rawManifest),
		addFile(out, saved.Config, 0o644, rawConfig),
	)
}

func addJSON(out *tar.Writer, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return addFile(out, name, 0o644, data)
}

func addLayer(out *tar.Writer, image v1.Image, want v1.Descriptor) error {
	layer, err := image.LayerByDigest(want.Digest)
	if err != nil {
		return err
	}
	content, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := beginFile(out, blobPath(want.Digest), 0o644, want.Size); err != nil {
		return err
	}
	digest, _, err := v1.SHA256(io.TeeReader(content, out))
	if err == nil && digest != want.Digest {
		return fmt.Errorf("it is damaged: its content has the digest %s", digest)
	}
	return err
}

func blobPath(digest v1.Hash) string {
	return path.Join(oci.ImageBlobsDir, digest.Algorithm, digest.Hex)
}
