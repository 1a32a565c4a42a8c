//go:build linux

package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/hardware"
)

// format is that of the checkpoints. Every later release must read them, so fields may be added but not changed.
const format = 1

// A claimRef names one life of a claim.
type claimRef struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

func (r claimRef) String() string { return r.Namespace + "/" + r.Name }

// A claim is one that is prepared. Its exported fields are its checkpoint.
type claim struct {
	Format int `json:"format"`
	claimRef
	// Boot is the kernel's boot ID when it was last prepared.
	Boot string `json:"boot"`
	// Pods has those for which it is reserved.
	Pods   []types.UID `json:"pods,omitempty"`
	Grants []*grant    `json:"grants"`

	// saved is what its checkpoint has.
	saved []byte
	// clash is why it has no CDI spec, though it was prepared.
	clash error
	// told is what its status had when the API server was last asked.
	told   []deviceStatus
	toldAt time.Time
}

// A grant is one result of a claim's allocation.
type grant struct {
	Request string `json:"request"`
	// Share is the name in the ResourceSlice, of which a Device may have many.
	Share       string               `json:"share"`
	Device      string               `json:"device"`
	AdminAccess bool                 `json:"adminAccess,omitempty"`
	Settings    berth.DeviceSettings `json:"settings"`
	IsInterface bool                 `json:"isInterface,omitempty"`

	// These are as the device was last seen on the host.
	Rule string `json:"rule"`
	// Revision is the rule's UID and generation.
	Revision string   `json:"revision"`
	Source   string   `json:"source"`
	Place    string   `json:"place"`
	Extent   []string `json:"extent"`
	// Lapsed is set while the device has not been offered since then, or since the machine restarted.
	Lapsed bool `json:"lapsed,omitempty"`
	// Disks has those that the device gives access to. Nil, unlike empty, means that an earlier release wrote the checkpoint.
	Disks []hardware.Disk `json:"disks,omitzero"`
	// Numbers has the major and minor of each file that has been in its CDI spec since the machine started.
	Numbers []hardware.Number `json:"numbers,omitempty"`

	// Link is set from just before an interface leaves the host until it is back as it was.
	Link *link `json:"link,omitempty"`

	// revokeFailure is why its pods can still open Numbers that its device no longer has.
	revokeFailure error
	// network is what the pod has made of the interface.
	network *resourceapi.NetworkDeviceData
	// failure is why the interface could not go into a pod, at failedAt.
	failure  error
	failedAt time.Time
}

// A link is what it takes to find an interface, to publish it while it is away, and to put it back.
type link struct {
	// Sandbox is where it is. That is unset while it is awaited on the host.
	Sandbox *sandbox `json:"sandbox,omitempty"`
	// Outward and Homeward are its names on the way, by which an agent that was killed finds it on either side.
	// They are random, so that a pod cannot take the second for another interface.
	Outward  string `json:"outward"`
	Homeward string `json:"homeward"`
	// Index is that in the sandbox, once it is known.
	Index int `json:"index,omitempty"`
	// Ready is set once the sandbox has it as the claim asks.
	Ready bool `json:"ready,omitempty"`

	// These are as the host had it.
	Name             string   `json:"name"`
	AltNames         []string `json:"altNames,omitempty"`
	Type             string   `json:"type"`
	Address          string   `json:"address,omitempty"`
	PermanentAddress string   `json:"permanentAddress,omitempty"`
	Parent           string   `json:"parent,omitempty"`
	MTU              int      `json:"mtu"`
	Up               bool     `json:"up,omitempty"`
	// Lookalikes has the indexes of the host's other interfaces that these do not tell from it.
	Lookalikes []int `json:"lookalikes,omitempty"`

	Attributes map[resourceapi.QualifiedName]resourceapi.DeviceAttribute `json:"attributes,omitempty"`
	Capacity   map[resourceapi.QualifiedName]resource.Quantity           `json:"capacity,omitempty"`

	// pod is the sandbox's namespace, which cannot end with the interface in it while this is open. containerd
	// tells of no pod's end that it did not itself start, as after its upgrade.
	pod *namespace
}

// A sandbox is the runtime's, for one pod.
type sandbox struct {
	ID  string    `json:"id"`
	Pod types.UID `json:"pod"`
	// Name is the pod's.
	Name string `json:"name"`
	// Network is the host's path of its network namespace. A pod on the host's network has none.
	Network string `json:"network,omitempty"`
}

// A store is a folder with a checkpoint for each claim.
type store string

func (s store) path(uid types.UID) string { return filepath.Join(string(s), string(uid)+".json") }

func (s store) load(boot string) (map[types.UID]*claim, error) {
	files, err := os.ReadDir(string(s))
	if err != nil {
		return nil, err
	}
	claims := map[types.UID]*claim{}
	for _, file := range files {
		uid, isCheckpoint := strings.CutSuffix(file.Name(), ".json")
		if !isCheckpoint {
			continue
		}
		c, err := s.read(types.UID(uid))
		if err != nil {
			return nil, fmt.Errorf("checkpoint %s: %w", s.path(types.UID(uid)), err)
		}
		for _, g := range c.Grants {
			if c.Boot != boot {
				g.Lapsed, g.Link, g.Numbers = true, nil, nil // a restart ends all containers, and gives the host its interfaces back
			}
		}
		claims[c.UID] = c
	}
	return claims, nil
}

func (s store) read(uid types.UID) (c *claim, err error) {
	c = &claim{}
	if c.saved, err = os.ReadFile(s.path(uid)); err != nil {
		return nil, err
	}
	const remedy = "end the pods that use its claim, and delete the file"
	switch err := json.Unmarshal(c.saved, c); {
	case c.Format > format:
		return nil, fmt.Errorf("it has format %d, and this release reads %d; run the release that wrote it, or %s", c.Format, format, remedy)
	case err != nil:
		return nil, fmt.Errorf("it is damaged (%w); %s", err, remedy)
	case c.Format != format || c.UID != uid:
		return nil, errors.New("it is not that of the claim in its name; " + remedy)
	}
	return c, nil
}

// save writes only what has changed, and whole or not at all.
func (s store) save(c *claim) error {
	data, err := json.MarshalIndent(c, "", "  ")
	data = append(data, '\n')
	if err != nil || string(data) == string(c.saved) {
		return err
	}
	if err := renameio.WriteFile(s.path(c.UID), data, 0o600, renameio.WithTempDir(string(s))); err != nil {
		return fmt.Errorf("write the checkpoint: %w", err)
	}
	c.saved = data
	return nil
}

func (s store) remove(uid types.UID) error {
	if err := os.Remove(s.path(uid)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
