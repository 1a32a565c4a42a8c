package main

import (
	"errors"

	"github.com/distribution/reference"

	"github.com/berth-dev/berth/internal/packaging/image"
)

// parseReference completes a name as container runtimes do, but with the version as default tag.
func parseReference(text, version string) (reference.NamedTagged, error) {
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		return nil, err
	}
	if _, ok := named.(reference.Digested); ok {
		return nil, errors.New("the digest comes from the build, so leave it out")
	}
	if tagged, ok := named.(reference.NamedTagged); ok {
		return tagged, nil
	}
	return reference.WithTag(named, image.Tag(version))
}
