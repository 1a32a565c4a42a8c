package supply

import (
	"context"
	"fmt"
	"io"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/remote"
)

// Online supplies hosts from upstream's downloads. They are made on this machine, through the proxy
// of its environment, and kept in the user's cache folder. Hosts pull every image but one that is
// made from this program.
func Online(spec *berth.PoolSpec) Source {
	return newOnline(spec, newDownloader(), runningProgram())
}

type online struct {
	offer    Offer
	upstream downloader
	self     *self
	files    shared[release, []remote.File]
}

func newOnline(spec *berth.PoolSpec, upstream downloader, berthProgram string) *online {
	o := &online{offer: newOffer(defaults), upstream: upstream}
	switch {
	case spec.Berth.Skip:
	case spec.Berth.Image != "":
		o.offer.BerthImage = spec.Berth.Image
	default:
		o.self = inspectSelf(berthProgram)
		for _, arch := range Architectures {
			o.self.offer(&o.offer, arch)
		}
	}
	return o
}

func (o *online) Offer() Offer { return o.offer }
func (o *online) Close() error { return nil }

func (o *online) Files(ctx context.Context, c Component, version, arch string) ([]remote.File, error) {
	r := release{c, version, arch}
	files, err := o.files.do(ctx, r, func() ([]remote.File, error) {
		programs, err := o.upstream.programs(ctx, r, r.assets())
		if err != nil {
			return nil, err
		}
		files := make([]remote.File, len(programs))
		for i, p := range programs {
			if files[i], err = p.file(ctx, c); err != nil {
				return nil, err
			}
		}
		return files, nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	return slices.Clone(files), nil
}

func (o *online) OpenImage(ctx context.Context, name, arch string) (io.ReadCloser, error) {
	if err := o.offer.has(name, arch); err != nil {
		return nil, err
	}
	return o.self.open(ctx)
}
