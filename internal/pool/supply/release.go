package supply

import (
	"fmt"
	"regexp"
)

// A release is a component at one version for one architecture.
type release struct {
	component     Component
	version, arch string
}

// An asset is a file that upstream publishes.
type asset struct {
	// folder is the URL under which file and digests lie.
	folder, file, digests string
	// program is the file's name on hosts. It is empty for an archive.
	program string
}

func (r release) String() string { return fmt.Sprintf("%s %s for %s", r.component, r.version, r.arch) }

// check must pass before a release goes into a URL or a path.
func (r release) check() error {
	if len(r.assets()) == 0 {
		return fmt.Errorf("there is no component %q", r.component)
	}
	if !versionPattern.MatchString(r.version) {
		return fmt.Errorf("the version %q of %s is not of the form 1.2.3", r.version, r.component)
	}
	return checkArchitecture(r.arch)
}

func (r release) assets() []asset {
	github := func(repository string) string {
		return "https://github.com/" + repository + "/releases/download/v" + r.version + "/"
	}
	switch r.component {
	case Containerd:
		// The other build needs glibc 2.35, which RHEL 9 lacks.
		file := "containerd-static-" + r.version + "-linux-" + r.arch + ".tar.gz"
		return []asset{{folder: github("containerd/containerd"), file: file, digests: file + ".sha256sum"}}
	case Runc:
		return []asset{{folder: github("opencontainers/runc"), file: "runc." + r.arch, digests: "runc.sha256sum", program: "runc"}}
	case CNI:
		file := "cni-plugins-linux-" + r.arch + "-v" + r.version + ".tgz"
		return []asset{{folder: github("containernetworking/plugins"), file: file, digests: file + ".sha256"}}
	case Kubernetes:
		var assets []asset
		for _, name := range r.component.programs() {
			assets = append(assets, r.kubernetesAsset(name))
		}
		return assets
	}
	return nil
}

func (r release) kubernetesAsset(name string) asset {
	return asset{folder: "https://dl.k8s.io/release/v" + r.version + "/bin/linux/" + r.arch + "/", file: name, digests: name + ".sha256", program: name}
}

var archivePatterns = map[Component]*regexp.Regexp{
	Containerd: regexp.MustCompile(`^containerd-(?:static-)?(?P<version>\d.*)-linux-(?P<arch>\w+)\.tar\.gz$`),
	CNI:        regexp.MustCompile(`^cni-plugins-linux-(?P<arch>\w+)-v(?P<version>.+)\.tgz$`),
}

// releaseIn tells from its name what one of upstream's archives holds.
func releaseIn(file string) (release, bool) {
	for c, pattern := range archivePatterns {
		if match := pattern.FindStringSubmatch(file); match != nil {
			return release{c, match[pattern.SubexpIndex("version")], match[pattern.SubexpIndex("arch")]}, true
		}
	}
	return release{}, false
}
