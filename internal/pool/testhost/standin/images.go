package standin

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// imagesFile has a line for each import of an image. The shim for ctr reads it too.
const imagesFile = "/var/lib/containerd/images"

func importImages(archive io.Reader) error {
	names, err := imageNames(archive)
	if err != nil {
		return fmt.Errorf("read the archive: %w", err)
	}
	if len(names) == 0 {
		return errors.New("the archive names no image")
	}
	if err := os.MkdirAll(path.Dir(imagesFile), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(imagesFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, name := range names {
		full, err := reference.ParseDockerRef(name)
		if err != nil {
			return fmt.Errorf("image %q: %w", name, err)
		}
		if _, err := fmt.Fprintln(file, full); err != nil {
			return err
		}
	}
	return nil
}

// imageNames reads an archive in Docker's format or OCI's.
func imageNames(archive io.Reader) (names []string, _ error) {
	var (
		docker []struct{ RepoTags []string }
		index  oci.Index
	)
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		switch path.Clean(header.Name) {
		case "manifest.json":
			err = json.NewDecoder(reader).Decode(&docker)
		case oci.ImageIndexFile:
			err = json.NewDecoder(reader).Decode(&index)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", header.Name, err)
		}
	}
	for _, image := range docker {
		names = append(names, image.RepoTags...)
	}
	for _, image := range index.Manifests {
		if name := image.Annotations["io.containerd.image.name"]; name != "" {
			names = append(names, name)
		}
	}
	// The sender may have padding left to write.
	_, err := io.Copy(io.Discard, archive)
	return names, err
}

func imported(fullName string) bool {
	names, _ := os.ReadFile(imagesFile) // there is none before the first import
	return slices.Contains(strings.Fields(string(names)), fullName)
}

func checkImported(image string) error {
	full, err := reference.ParseDockerRef(image)
	if err != nil {
		return fmt.Errorf("image %q: %w", image, err)
	}
	if !imported(full.String()) {
		return fmt.Errorf("failed to pull image %s: it was not imported, and this host has no internet", full)
	}
	return nil
}
