package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// destination is a tag in a registry that lets the user push.
type destination struct {
	tag name.Tag
}

func newDestination(ctx context.Context, text, version string) (*destination, error) {
	tag, err := parseDestination(text, version)
	if err != nil {
		return nil, err
	}
	// The check takes no context, and must not outlast Ctrl-C.
	checked := make(chan error, 1)
	go func() { checked <- remote.CheckPushPermission(tag, authn.DefaultKeychain, remote.DefaultTransport) }()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-checked:
		if err != nil {
			return nil, fmt.Errorf("checking the right to push: %w", err)
		}
		return &destination{tag}, nil
	}
}

func parseDestination(text, version string) (name.Tag, error) {
	tagged, err := parseReference(text, version)
	if err != nil {
		return name.Tag{}, err
	}
	// Otherwise a slip would publish on Docker Hub.
	if !strings.HasPrefix(text, reference.Domain(tagged)+"/") {
		return name.Tag{}, errors.New("name both the registry and the repository, as in registry.example.com/berth")
	}
	return name.NewTag(tagged.String())
}

// push returns the reference with its digest.
func (d *destination) push(ctx context.Context, index v1.ImageIndex) (string, error) {
	digest, err := index.Digest()
	if err != nil {
		return "", err
	}
	if err := remote.WriteIndex(d.tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s@%s", d.tag, digest), nil
}
