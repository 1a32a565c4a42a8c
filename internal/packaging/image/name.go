package image

import (
	"fmt"
	"path"
	"strings"

	"github.com/distribution/reference"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// containerdName holds the whole name for containerd, and so for kind. skopeo looks up the tag.
const containerdName = "io.containerd.image.name"

// FullName completes a name as containerd does for a pod: with docker.io and latest where they are
// left out, and without the tag where there is a digest.
func FullName(name string) (string, error) {
	named, err := reference.ParseDockerRef(name)
	if err != nil {
		return "", fmt.Errorf("%q is not the name of an image: %w", name, err)
	}
	return named.String(), nil
}

// Tag turns a version into a tag, which cannot hold a plus. Helm and kubeadm replace it in the same way.
func Tag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// BaseAndTag returns the last part of a repository's name, and the tag if there is one.
func BaseAndTag(name string) (base, tag string) {
	name, _, _ = strings.Cut(name, "@")
	base, tag, _ = strings.Cut(path.Base(name), ":")
	return base, tag
}

// NameAnnotations name an entry of an OCI layout's index.
func NameAnnotations(name reference.Named) map[string]string {
	annotations := map[string]string{containerdName: name.String()}
	if tagged, ok := name.(reference.Tagged); ok {
		annotations[oci.AnnotationRefName] = tagged.Tag()
	}
	return annotations
}
