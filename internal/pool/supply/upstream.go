package supply

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	registry "github.com/google/go-containerregistry/pkg/v1/remote"
)

// upstream is the origin of a bundle that is made online.
type upstream struct {
	downloader downloader
	logins     logins
}

func (upstream) versions(Component, []string) []string { return nil }
func (upstream) imageNames() []string                  { return nil }

func (u upstream) programs(ctx context.Context, r release) ([]program, error) {
	return u.downloader.programs(ctx, r, r.assets())
}

func (u upstream) kubeadm(ctx context.Context, r release) (program, error) {
	programs, err := u.downloader.programs(ctx, r, []asset{r.kubernetesAsset("kubeadm")})
	if err != nil {
		return program{}, err
	}
	return programs[0], nil
}

// image fetches the manifest and the configuration. Layers are fetched as they are read.
func (u upstream) image(ctx context.Context, fullName, arch string) (v1.Image, error) {
	reference, err := name.ParseReference(fullName)
	if err != nil {
		return nil, err
	}
	found, err := registry.Image(reference, registry.WithContext(ctx), registry.WithTransport(u.downloader.transport),
		registry.WithAuthFromKeychain(authn.NewMultiKeychain(u.logins, authn.DefaultKeychain)), registry.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
	if err != nil {
		return nil, err
	}
	// A name that leads to one image, not to an index, gives it whatever platform was asked for.
	return found, checkPlatform(found, arch)
}

// checkPlatform passes an image that does not say what it is for.
func checkPlatform(image v1.Image, arch string) error {
	config, err := image.ConfigFile()
	if err != nil {
		return err
	}
	if config.OS != "" && config.OS != "linux" || config.Architecture != "" && config.Architecture != arch {
		return fmt.Errorf("it is for %s/%s", config.OS, config.Architecture)
	}
	return nil
}
