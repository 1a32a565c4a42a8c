package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	entrypoint = "/berth"
	user       = "65532:65532" // numeric, or the kubelet cannot check runAsNonRoot
)

// builder makes images that hold one program and nothing else.
type builder struct {
	program, version string
	dir              string // for the compiled programs
	log              io.Writer
}

func (b builder) index(ctx context.Context, platforms []v1.Platform) (v1.ImageIndex, error) {
	index := mutate.Annotations(empty.Index, b.labels()).(v1.ImageIndex)
	for _, platform := range platforms {
		fmt.Fprintf(b.log, "Building %s for %s. The first build takes minutes.\n", b.version, platform)
		image, err := b.image(ctx, platform)
		if err != nil {
			return nil, fmt.Errorf("building for %s: %w", platform, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

func (b builder) image(ctx context.Context, platform v1.Platform) (v1.Image, error) {
	root := filepath.Join(b.dir, platform.Architecture)
	if err := b.compile(ctx, platform, filepath.Join(root, entrypoint)); err != nil {
		return nil, err
	}
	var files bytes.Buffer
	if err := writeTar(&files, os.DirFS(root), 0o755); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(gzip.DefaultCompression), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}

	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		Created:      v1.Time{Time: epoch},
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{entrypoint}, User: user, Labels: b.labels()},
	})
	if err != nil {
		return nil, err
	}
	image, err = mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}, CreatedBy: "go build " + b.program}})
	if err != nil {
		return nil, err
	}
	return mutate.Annotations(image, b.labels()).(v1.Image), nil
}

// compile has the compiler flags of .goreleaser.yaml, so that a release compiles each package once.
// It pins the CPU levels and leaves out git's stamp, which vary with the machine.
func (b builder) compile(ctx context.Context, platform v1.Platform, output string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags", "-s -w -X "+modulePath+"/internal/version.Override="+b.version, "-o", output, b.program)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture, "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stdout, cmd.Stderr = b.log, b.log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("go build: %w", err)
	}
	return nil
}

func (b builder) labels() map[string]string {
	return map[string]string{
		oci.AnnotationTitle:       "Berth",
		oci.AnnotationDescription: "Quota for Kubernetes that makes work wait instead of fail",
		oci.AnnotationSource:      "https://" + modulePath,
		oci.AnnotationVersion:     b.version,
		oci.AnnotationLicenses:    "Apache-2.0",
	}
}
