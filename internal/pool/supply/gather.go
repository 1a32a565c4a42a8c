package supply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/berth-dev/berth/internal/packaging/image"
)

const parallelFetches = 4

// findings are the contents of a bundle, before it is written.
type findings struct {
	programs []foundPrograms
	images   []foundImage
	// berthImage is the name for the controller to run.
	berthImage string
}

type foundPrograms struct {
	release  release
	programs []program
	err      error
}

type foundImage struct {
	need  need
	arch  string
	image v1.Image
	err   error
}

// gather looks for everything, even after something has turned out to be missing.
func (m *maker) gather(ctx context.Context) (findings, error) {
	if err := m.chooseVersions(ctx); err != nil {
		return findings{}, err
	}
	named, err := namedNeeds(m.spec, m.versions.Flannel, m.origin.imageNames())
	if err != nil {
		return findings{}, err
	}
	found := findings{programs: m.findPrograms(ctx)}
	needs, err := m.kubeadmNeeds(ctx)
	if err != nil {
		m.missing.add("the list of images for kubernetes %s: %v", m.versions.Kubernetes, err)
	}
	found.images = m.findImages(ctx, append(needs, named...))
	switch {
	case m.spec.Berth.Skip:
	case m.spec.Berth.Image != "":
		found.berthImage = m.spec.Berth.Image
	default:
		m.addOwnImage(&found)
	}
	if ctx.Err() != nil {
		return findings{}, context.Cause(ctx)
	}
	return found, m.missing.under("the bundle cannot be made")
}

func (m *maker) chooseVersions(ctx context.Context) error {
	m.versions = m.spec.Versions
	m.versions.Flannel = cmp.Or(m.versions.Flannel, m.versionOfImage("flannel", defaults.Flannel))
	if m.versions.Kubernetes == "" && len(m.options.Folders) > 0 {
		m.versions.Kubernetes = m.kubernetesInFolders(ctx)
	}
	var mistakes problems
	for _, c := range Components {
		version := c.field(&m.versions)
		if *version == "" {
			switch held := m.origin.versions(c, m.architectures); len(held) {
			case 0:
				*version = c.In(defaults)
			case 1:
				*version = held[0]
			default:
				mistakes.add("the folders have %s %s; choose with spec.versions.%[1]s", c, strings.Join(held, " and "))
				continue
			}
		}
		if err := (release{c, *version, m.architectures[0]}).check(); err != nil {
			mistakes.add("%v", err)
		}
	}
	return mistakes.under("the versions are not settled")
}

// kubernetesInFolders asks the folders' kubeadm, or goes by their images if it does not run here.
func (m *maker) kubernetesInFolders(ctx context.Context) string {
	reported := ""
	if k, err := m.nativeKubeadm(ctx); err == nil {
		reported = k.version(ctx)
	}
	return cmp.Or(reported, m.versionOfImage("kube-apiserver", defaults.Kubernetes))
}

// versionOfImage returns the default version, unless the images at hand have that one only in other
// versions. Then it returns the newest of those.
func (m *maker) versionOfImage(base, byDefault string) string {
	var held []string
	for _, name := range m.origin.imageNames() {
		heldBase, tag := image.BaseAndTag(name)
		if version, ok := strings.CutPrefix(tag, "v"); ok && heldBase == base && versionPattern.MatchString(version) {
			held = append(held, version)
		}
	}
	if len(held) == 0 || slices.Contains(held, byDefault) {
		return byDefault
	}
	return slices.MaxFunc(held, compareVersions)
}

func (m *maker) findPrograms(ctx context.Context) []foundPrograms {
	var found []foundPrograms
	for _, arch := range m.architectures {
		for _, c := range Components {
			found = append(found, foundPrograms{release: release{c, c.In(m.versions), arch}})
		}
	}
	m.say("Gathering programs for %s", strings.Join(m.architectures, " and "))
	inParallel(found, func(f *foundPrograms) { f.programs, f.err = m.origin.programs(ctx, f.release) })
	for _, f := range found {
		if f.err != nil {
			m.missing.add("%s: %v", f.release, f.err)
		}
	}
	return found
}

func (m *maker) findImages(ctx context.Context, needs []need) []foundImage {
	var found []foundImage
	for _, arch := range m.architectures {
		for _, n := range needs {
			found = append(found, foundImage{need: n, arch: arch})
		}
	}
	m.say("Looking up images")
	inParallel(found, func(f *foundImage) { f.image, f.err = m.origin.image(ctx, f.need.Name, f.arch) })
	for _, f := range found {
		switch {
		case f.err == nil:
		case f.need.optional(m.spec):
			m.warnings.add("a pool built from this bundle will not enforce NetworkPolicies, since it lacks the image %s for %s: %v; "+
				"provide the image, or set spec.security.enforceNetworkPolicy to false", f.need.Name, f.arch, f.err)
		default:
			m.missing.add("image %s for %s: %v", f.need.Name, f.arch, f.err)
		}
	}
	return slices.DeleteFunc(found, func(f foundImage) bool { return f.err != nil })
}

func inParallel[T any](items []T, work func(*T)) {
	var group errgroup.Group
	group.SetLimit(parallelFetches)
	for i := range items {
		group.Go(func() error { work(&items[i]); return nil })
	}
	_ = group.Wait() // the items keep their own errors
}

func (m *maker) addOwnImage(found *findings) {
	own := inspectSelf(m.berthProgram)
	for _, arch := range m.architectures {
		if err := own.serves(arch); err != nil {
			m.missing.add("Berth for %s: %v", arch, err)
		}
	}
	if len(m.missing) > 0 {
		return
	}
	built, err := own.image()
	if err != nil {
		m.missing.add("image %s: %v", own.name, err)
	}
	found.berthImage = own.name
	found.images = append(found.images, foundImage{need: need{Image{Name: own.name}, forBerth}, arch: own.arch, image: built})
}

// kubeadmNeeds asks kubeadm if it can, and otherwise uses the lists that this release knows.
func (m *maker) kubeadmNeeds(ctx context.Context) ([]need, error) {
	choice := kubeadmChoiceOf(m.spec)
	k, cannot := m.nativeKubeadm(ctx)
	if cannot == nil {
		// The pool file has the last word, since a vendor's build may call itself anything.
		if reported := k.version(ctx); reported != "" && reported != m.versions.Kubernetes {
			m.warnings.add("kubeadm says that it is %s, and is recorded as spec.versions.kubernetes, %s", reported, m.versions.Kubernetes)
		}
		names, err := k.images(ctx, choice, m.versions)
		if err == nil {
			return choice.needs(names)
		}
		if !errors.Is(err, errNotStarted) {
			return nil, err
		}
		cannot = err
	}
	if names := choice.known(m.versions); names != nil {
		return choice.needs(names)
	}
	return nil, fmt.Errorf("only its kubeadm can tell, and %w; make the bundle on a Linux machine that can run that kubeadm, or choose %s", cannot, strings.Join(slices.Sorted(maps.Keys(knownTags)), " or "))
}

func (m *maker) nativeKubeadm(ctx context.Context) (kubeadm, error) {
	if m.native == "" {
		return kubeadm{}, errors.New("there is none for this system")
	}
	p, err := m.origin.kubeadm(ctx, release{Kubernetes, m.versions.Kubernetes, m.native})
	if err != nil {
		return kubeadm{}, fmt.Errorf("there is none for %s (%w)", m.native, err)
	}
	return newKubeadm(p, m.scratch)
}
