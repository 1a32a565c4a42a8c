package backup

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// Every later release must open the backups of this one. So the manifest has types of its own, apart from the
// API's, and a field may be added to it if older releases can do without. Any other change is a new format, which
// must still begin with the manifest.
//
// Format 2 adds the local files. It is written even without any, since a release that knows only format 1
// would restore encrypted Secrets without the settings that read them.
const (
	format       = 2
	manifestName = "backup.json"
	poolName     = "pool.yaml"
	secretsName  = "secrets.yaml"
	pkiFolder    = "pki/"
	snapshotName = "etcd.snapshot"
)

// All but the snapshot is held in memory.
const (
	// maxText is for the manifest, and is what a pool file and its secretsFile may have.
	maxText    = 4 << 20
	maxPKIFile = 1 << 20
	maxMembers = 256
	maxName    = 255
	// etcd advises against more than 8 GiB, but allows it.
	maxSnapshot = 128 << 30
	// minSnapshot has room for bbolt's magic and the hash.
	minSnapshot = magicEnd + sha256.Size
)

type storedManifest struct {
	Format     int               `json:"format"`
	Pool       string            `json:"pool"`
	Created    time.Time         `json:"created"`
	Machine    string            `json:"machine"`
	Endpoint   string            `json:"endpoint"`
	ClusterUID string            `json:"clusterUID,omitempty"`
	Versions   storedVersions    `json:"versions"`
	Settings   map[string]string `json:"settings,omitempty"`
	// LocalFiles has, for each entry under local/, the path that the pool file gives it.
	LocalFiles map[string]string `json:"localFiles,omitempty"`
}

type storedVersions struct {
	Kubernetes string `json:"kubernetes,omitempty"`
	Containerd string `json:"containerd,omitempty"`
	Runc       string `json:"runc,omitempty"`
	CNI        string `json:"cni,omitempty"`
	Flannel    string `json:"flannel,omitempty"`
	Etcd       string `json:"etcd,omitempty"`
	Keepalived string `json:"keepalived,omitempty"`
}

// A member is a file in the archive, other than the snapshot.
type member struct {
	name string
	data []byte
}

// toMembers returns them in the order of the archive.
func (c *Contents) toMembers() ([]member, error) {
	local, localPaths := c.localMembers()
	manifest, err := json.MarshalIndent(storedManifest{Format: format, Pool: c.Pool, Created: c.Created.UTC(), Machine: c.Machine,
		Endpoint: c.Endpoint, ClusterUID: c.ClusterUID, Versions: storedVersions(c.Versions), Settings: c.Settings, LocalFiles: localPaths}, "", "  ")
	if err != nil {
		return nil, err
	}
	members := []member{{manifestName, append(manifest, '\n')}, {poolName, c.PoolFile}}
	if c.SecretsFile != nil {
		members = append(members, member{secretsName, c.SecretsFile})
	}
	for _, path := range slices.Sorted(maps.Keys(c.PKI)) {
		members = append(members, member{pkiFolder + path, c.PKI[path]})
	}
	if len(members) >= maxMembers {
		return nil, errTooMany
	}
	for _, m := range members {
		if err := checkMember(m.name, int64(len(m.data))); err != nil {
			return nil, err
		}
	}
	return append(members, local...), nil
}

var errTooMany = fmt.Errorf("it has more than the %d entries that a backup may have", maxMembers)

func parseManifest(data []byte) (_ Manifest, localPaths map[string]string, _ error) {
	// A later format may give any other field another type.
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return Manifest{}, nil, damaged(fmt.Errorf("%s: %w", manifestName, err))
	} else if head.Format < 1 {
		return Manifest{}, nil, notBackup("its " + manifestName + " names no format")
	} else if head.Format > format {
		return Manifest{}, nil, fmt.Errorf("it has format %d, and this release of Berth reads only up to format %d; use the release that made it, or a later one", head.Format, format)
	}
	var m storedManifest
	if err := json.Unmarshal(data, &m); err != nil {
		return Manifest{}, nil, damaged(fmt.Errorf("%s: %w", manifestName, err))
	}
	return Manifest{Format: m.Format, Pool: m.Pool, Created: m.Created, Machine: m.Machine, Endpoint: m.Endpoint,
		ClusterUID: m.ClusterUID, Versions: berth.Versions(m.Versions), Settings: m.Settings}, m.LocalFiles, nil
}

// checkMember judges by what a header says, so that nothing need be read to refuse it.
func checkMember(name string, size int64) error {
	var limit int64
	switch {
	case !isSafe(name):
		return fmt.Errorf("the entry %.100q has an unsafe name: it is not a plain path inside the backup", name)
	case name == manifestName || name == poolName || name == secretsName:
		limit = maxText
	case strings.HasPrefix(name, pkiFolder):
		limit = maxPKIFile
	case name == snapshotName && size < minSnapshot:
		return fmt.Errorf("the snapshot has only %d bytes", size)
	case name == snapshotName:
		limit = maxSnapshot
	default:
		return fmt.Errorf("the entry %q is no part of a backup", name)
	}
	if size > limit {
		return fmt.Errorf("the entry %s has %d bytes, and may have at most %s", name, size, inUnits(limit))
	}
	return nil
}

func inUnits(size int64) string {
	if size >= 1<<30 {
		return fmt.Sprintf("%d GiB", size>>30)
	}
	return fmt.Sprintf("%d MiB", size>>20)
}

// Versions become parts of URLs and of the names of images.
var versionPattern = regexp.MustCompile(`^(\w[\w.+-]{0,127})?$`)

func (c *Contents) check() error {
	if c.Pool == "" {
		return errors.New("it names no pool")
	} else if len(c.PoolFile) == 0 {
		return errors.New("it lacks " + poolName)
	}
	v := c.Versions
	for _, version := range []string{v.Kubernetes, v.Containerd, v.Runc, v.CNI, v.Flannel, v.Etcd, v.Keepalived} {
		if !versionPattern.MatchString(version) {
			return fmt.Errorf("%.100q is not a version or an image's tag", version)
		}
	}
	if err := checkLocalFiles(c.LocalFiles); err != nil {
		return err
	}
	return checkPKI(c.PKI)
}

func damaged(cause error) error {
	return fmt.Errorf("it is damaged, so copy it again or take another backup: %w", cause)
}

func notBackup(what string) error { return errors.New("it is not a backup: " + what) }
