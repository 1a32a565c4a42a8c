package main

import (
	"errors"
	"strings"

	"github.com/distribution/reference"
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
	// A tag cannot hold a plus. Helm replaces it in the same way.
	return reference.WithTag(named, strings.ReplaceAll(version, "+", "_"))
}
