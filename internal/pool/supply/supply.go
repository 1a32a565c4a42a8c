// Package supply says where the programs and images of a pool's hosts come from: upstream's
// downloads, or a bundle. It also makes bundles.
//
// It runs on the operator's machine and never contacts a host of the pool. Whatever it hands out has
// been checked against a digest, which upstream published or a bundle's index recorded. Opening a
// [Source] makes no request and reads no payload, so a run that needs nothing pays nothing.
package supply

import (
	"context"
	"io"

	"github.com/berth-dev/berth/internal/pool/remote"
)

// A Source supplies hosts. Its methods may be called for many hosts at once, and share their work.
type Source interface {
	// Offer must not be changed by the caller.
	Offer() Offer
	// Files are ready to upload, with archives unpacked, since hosts may lack tar.
	Files(ctx context.Context, c Component, version, arch string) ([]remote.File, error)
	// OpenImage gives one of the offer's images as an archive for `ctr -n k8s.io images import -`.
	OpenImage(ctx context.Context, name, arch string) (io.ReadCloser, error)
	// Close ends the use of the files and images.
	Close() error
}

// Architectures are those that hosts may have.
var Architectures = []string{"amd64", "arm64"}
