package supply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/packaging/image"
)

// BundleOptions say how to make a bundle.
type BundleOptions struct {
	// Architectures are the hosts'. By default they are those that have a subfolder in Folders, or
	// else this machine's if it runs Linux, or else amd64.
	Architectures []string
	// Folders, if there are any, hold all that goes into the bundle, and nothing is downloaded.
	Folders []string
	// Logins are the pool's, by registry. Other registries get Docker's. None goes into the bundle.
	Logins map[string]Login
	// Progress gets a line for each step, unless it is nil.
	Progress io.Writer
}

// A Summary describes a bundle that was made.
type Summary struct {
	Architectures []string
	Versions      berth.Versions
	Size          int64
	// Warnings are for the user to read before taking the bundle to where there is no internet.
	Warnings []string
}

// MakeBundle writes all that a pool's hosts need into one file, which it replaces in one step. If
// things are missing, the error names them all and the file is left as it was.
func MakeBundle(ctx context.Context, path string, spec *berth.PoolSpec, options BundleOptions) (Summary, error) {
	m := maker{spec: spec, options: options, downloader: newDownloader(), berthProgram: runningProgram()}
	if runtime.GOOS == "linux" && checkArchitecture(runtime.GOARCH) == nil {
		m.native = runtime.GOARCH
	}
	return m.make(ctx, path)
}

// An origin is where the contents of a bundle come from. Its methods may be called at once.
type origin interface {
	// versions returns those that the origin's own files tell of.
	versions(c Component, architectures []string) []string
	// imageNames returns those of the images that are at hand without a download.
	imageNames() []string
	programs(ctx context.Context, r release) ([]program, error)
	// kubeadm returns only that program of a release of Kubernetes.
	kubeadm(ctx context.Context, r release) (program, error)
	image(ctx context.Context, name, arch string) (v1.Image, error)
}

// A maker makes one bundle.
type maker struct {
	spec         *berth.PoolSpec
	options      BundleOptions
	downloader   downloader
	berthProgram string
	// native is the architecture whose Linux programs this machine runs, if any.
	native string

	scratch       string
	origin        origin
	architectures []string
	versions      berth.Versions
	missing       problems
	warnings      problems
}

func (m *maker) make(ctx context.Context, path string) (_ Summary, err error) {
	m.architectures = slices.Compact(slices.Sorted(slices.Values(m.options.Architectures)))
	for _, arch := range m.architectures {
		if err := checkArchitecture(arch); err != nil {
			return Summary{}, err
		}
	}
	// A path that cannot be written is to fail before the downloads.
	out, err := newWriter(path)
	if err != nil {
		return Summary{}, fmt.Errorf("writing %s: %w", path, err)
	}
	defer out.draft.Discard()
	if m.scratch, err = os.MkdirTemp("", "berth-bundle-"); err != nil {
		return Summary{}, err
	}
	defer os.RemoveAll(m.scratch)

	m.origin = upstream{m.downloader, m.options.Logins}
	if len(m.options.Folders) > 0 {
		local, err := listFolders(m.options.Folders, m.scratch)
		if err != nil {
			return Summary{}, err
		}
		defer local.close()
		m.useFolders(ctx, local)
	}
	if len(m.architectures) == 0 {
		m.architectures = []string{cmp.Or(m.native, "amd64")}
	}

	found, err := m.gather(ctx)
	if err != nil {
		return Summary{}, err
	}
	size, err := m.write(ctx, out, found)
	if err != nil {
		return Summary{}, fmt.Errorf("writing %s: %w", path, err)
	}
	m.warnAboutHosts()
	return Summary{m.architectures, m.versions, size, m.warnings}, nil
}

func (m *maker) useFolders(ctx context.Context, local *folders) {
	m.origin = local
	if len(m.architectures) == 0 {
		m.architectures = local.architectures()
	}
	for _, file := range local.files {
		if !file.isImageArchive() {
			continue
		}
		if err := local.add(ctx, file, m.scratch); errors.Is(err, image.ErrNoImages) && file.section != imageSection {
			m.warnings.add("%s was passed over: %v", file.path, err)
		} else if err != nil {
			m.missing.add("%s: %v", file.path, err)
		}
	}
}

func (m *maker) warnAboutHosts() {
	if m.spec.VirtualIP != nil && m.spec.Keepalived.Image == "" {
		m.warnings.add("the bundle has no keepalived, so the control-plane nodes need the keepalived package already; or set spec.keepalived.image")
	}
	if name, err := image.FullName(m.spec.Berth.Image); err == nil && !m.spec.Berth.Skip && strings.HasSuffix(name, ":latest") {
		m.warnings.add("the kubelet pulls an image tagged latest even if it has it; give spec.berth.image another tag")
	}
}

func (m *maker) say(format string, args ...any) {
	if m.options.Progress != nil {
		fmt.Fprintf(m.options.Progress, format+"\n", args...)
	}
}
