package main

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

var supportedPlatforms = []string{"linux/amd64", "linux/arm64"}

// parsePlatforms drops order and repeats, which would change the digest.
func parsePlatforms(names []string) ([]v1.Platform, error) {
	choice := strings.Join(supportedPlatforms, ", ")
	if len(names) == 0 {
		return nil, fmt.Errorf("choose at least one of %s", choice)
	}
	var platforms []v1.Platform
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.Contains(supportedPlatforms, name) {
			return nil, fmt.Errorf("%q is not one of %s", name, choice)
		}
		system, architecture, _ := strings.Cut(name, "/")
		platforms = append(platforms, v1.Platform{OS: system, Architecture: architecture})
	}
	return platforms, nil
}
