package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/berth-dev/berth/internal/packaging/image"
)

// builder makes images that hold one program and nothing else.
type builder struct {
	program, version string
	dir              string // for the compiled programs
	log              io.Writer
}

func (b builder) index(ctx context.Context, platforms []v1.Platform) (v1.ImageIndex, error) {
	index := mutate.Annotations(empty.Index, image.Labels(b.version)).(v1.ImageIndex)
	for _, platform := range platforms {
		fmt.Fprintf(b.log, "Building %s for %s. The first build takes minutes.\n", b.version, platform)
		built, err := b.image(ctx, platform)
		if err != nil {
			return nil, fmt.Errorf("building for %s: %w", platform, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

func (b builder) image(ctx context.Context, platform v1.Platform) (v1.Image, error) {
	path := filepath.Join(b.dir, platform.Architecture)
	if err := b.compile(ctx, platform, path); err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return image.Build(program, platform.Architecture, b.version)
}

// compile has the compiler flags of .goreleaser.yaml, so that a release compiles each package once.
// It pins the CPU levels and leaves out git's stamp, which vary with the machine.
func (b builder) compile(ctx context.Context, platform v1.Platform, output string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags", "-s -w -X "+modulePath+"/internal/packaging/version.Override="+b.version, "-o", output, b.program)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture, "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stdout, cmd.Stderr = b.log, b.log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("go build: %w", err)
	}
	return nil
}
