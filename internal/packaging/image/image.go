// Package image makes Berth's container image, and reads and writes archives of images. It needs no
// container runtime and contacts no registry. What it writes depends only on its input, never on
// the time or the machine.
package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	programName = "berth"
	user        = "65532:65532" // numeric, or the kubelet cannot check runAsNonRoot
)

// Build makes an image that holds a static Linux program and nothing else.
func Build(program []byte, arch, version string) (v1.Image, error) {
	var files bytes.Buffer
	out := tar.NewWriter(&files)
	if err := errors.Join(addFile(out, programName, 0o755, program), out.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(gzip.DefaultCompression), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}

	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		Created:      v1.Time{Time: epoch},
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{"/" + programName}, User: user, Labels: Labels(version)},
	})
	if err != nil {
		return nil, err
	}
	image, err = mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}, CreatedBy: "go build"}})
	if err != nil {
		return nil, err
	}
	return mutate.Annotations(image, Labels(version)).(v1.Image), nil
}

// Labels describe Berth's image, and an index of such images.
func Labels(version string) map[string]string {
	return map[string]string{
		oci.AnnotationTitle:       "Berth",
		oci.AnnotationDescription: "Quota for Kubernetes that makes work wait instead of fail",
		oci.AnnotationSource:      "https://github.com/berth-dev/berth",
		oci.AnnotationVersion:     version,
		oci.AnnotationLicenses:    "Apache-2.0",
	}
}
