package supply

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/packaging/image"
)

// Every later release must open the bundles of this one. So the index has types of its own, apart
// from the API's. A field may be added if older releases can do without it; any other change is a new format.
const (
	indexName   = "index.json"
	indexFormat = 1
	maxIndex    = 4 << 20
)

type index struct {
	Format int `json:"format"`
	// MadeBy is the version of Berth.
	MadeBy   string        `json:"madeBy"`
	Versions indexVersions `json:"versions"`
	// Kubeadm has the settings for which kubeadm's images were chosen.
	Kubeadm       kubeadmChoice       `json:"kubeadm"`
	BerthImage    string              `json:"berthImage,omitempty"`
	Architectures map[string]contents `json:"architectures"`
}

type indexVersions struct {
	Kubernetes string `json:"kubernetes"`
	Containerd string `json:"containerd"`
	Runc       string `json:"runc"`
	CNI        string `json:"cni"`
	Flannel    string `json:"flannel"`
	Etcd       string `json:"etcd,omitempty"`
	Keepalived string `json:"keepalived,omitempty"`
}

type contents struct {
	Programs map[Component][]entry `json:"programs"`
	Images   []imageEntry          `json:"images"`
}

// An entry is a member of the zip file.
type entry struct {
	// Name is a program's on hosts, or an image's in full.
	Name   string `json:"name"`
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

type imageEntry struct {
	entry
	Purpose     purpose `json:"purpose"`
	MastersOnly bool    `json:"mastersOnly,omitempty"`
}

func (i *index) versions() berth.Versions { return berth.Versions(i.Versions) }

func (i *index) imageNames() []string {
	var names []string
	for _, held := range i.Architectures {
		for _, e := range held.Images {
			names = append(names, e.Name)
		}
	}
	return names
}

func readIndex(archive *zip.Reader) (*index, error) {
	file, err := archive.Open(indexName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("it is not a bundle: it has no %s", indexName)
	} else if err != nil {
		return nil, damaged(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxIndex))
	if err != nil {
		return nil, damaged(fmt.Errorf("%s: %w", indexName, err))
	}
	// A later format may give any other field another type.
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &head); err != nil || head.Format < 1 {
		return nil, fmt.Errorf("it is not a bundle: its %s names no format", indexName)
	}
	if head.Format > indexFormat {
		return nil, fmt.Errorf("it has format %d, and this release of Berth reads only up to format %d; use the release that made it, or a later one", head.Format, indexFormat)
	}
	var i index
	if err := json.Unmarshal(data, &i); err != nil {
		return nil, damaged(fmt.Errorf("%s: %w", indexName, err))
	}
	if err := i.check(archive); err != nil {
		return nil, damaged(err)
	}
	return &i, nil
}

func damaged(cause error) error {
	return fmt.Errorf("it is damaged, so copy it or make it again: %w", cause)
}

// check makes sure that the entries exist, and that names and versions are safe to use on hosts.
func (i *index) check(archive *zip.Reader) error {
	if len(i.Architectures) == 0 {
		return errors.New("it is for no architecture")
	}
	if !versionPattern.MatchString(i.Versions.Flannel) {
		return fmt.Errorf("the version %q of flannel is not of the form 1.2.3", i.Versions.Flannel)
	}
	for _, arch := range Architectures {
		held, ok := i.Architectures[arch]
		if !ok {
			continue
		}
		for _, c := range Components {
			if err := checkPrograms(archive, release{c, c.In(i.versions()), arch}, held.Programs[c]); err != nil {
				return err
			}
		}
		for _, e := range held.Images {
			if full, err := image.FullName(e.Name); err != nil || full != e.Name {
				return fmt.Errorf("%q is not the full name of an image", e.Name)
			}
			if err := e.check(archive); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkPrograms(archive *zip.Reader, r release, entries []entry) error {
	if err := r.check(); err != nil {
		return err
	}
	if len(entries) == 0 {
		return fmt.Errorf("it lacks %s", r)
	}
	for _, e := range entries {
		if !r.component.owns(e.Name) {
			return fmt.Errorf("%q is not a program of %s", e.Name, r.component)
		}
		if err := e.check(archive); err != nil {
			return err
		}
	}
	for _, name := range r.component.programs() {
		if !slices.ContainsFunc(entries, func(e entry) bool { return e.Name == name }) {
			return fmt.Errorf("it lacks %s for %s", name, r.arch)
		}
	}
	return nil
}

func (e entry) check(archive *zip.Reader) error {
	info, err := fs.Stat(archive, e.Path)
	if err != nil {
		return fmt.Errorf("it lacks %s", e.Path)
	}
	if info.Size() != e.Size {
		return fmt.Errorf("%s has %d bytes, not %d", e.Path, info.Size(), e.Size)
	}
	return nil
}
