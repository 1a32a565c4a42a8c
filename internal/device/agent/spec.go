//go:build linux

package agent

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"tags.cncf.io/container-device-interface/pkg/cdi"
	"tags.cncf.io/container-device-interface/pkg/parser"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/hardware"
)

const cdiClass = "device"

func (c *claim) specFile() string {
	return cdi.GenerateTransientSpecName(berth.DriverName, cdiClass, string(c.UID)) + ".json"
}

// cdiName has the claim's UID, so that a runtime's cache cannot take it for another claim's.
func (c *claim) cdiName(grant int) string { return fmt.Sprint(c.UID, "-", grant) }

// cdiIDs is empty for a grant that adds nothing to a container, which CDI would refuse.
func (c *claim) cdiIDs(grant int) []string {
	if g := c.Grants[grant]; g.IsInterface && len(g.Settings.Env) == 0 {
		return nil
	}
	return []string{parser.QualifiedName(berth.DriverName, cdiClass, c.cdiName(grant))}
}

func containerPath(setting string, f hardware.File, main bool) string {
	switch {
	case strings.HasSuffix(setting, "/"):
		return setting + path.Base(f.Path)
	case setting != "" && main:
		return setting
	}
	return f.Path
}

// specOf has the devices as they are now. It leaves out any that is not offered, so that a container which
// starts again fails, and does not get whatever has since been given that device's numbers.
func (a *agent) specOf(c *claim) (*cdispec.Spec, error) {
	spec := &cdispec.Spec{Kind: berth.DriverName + "/" + cdiClass}
	taken := map[string]hardware.File{}
	for i, g := range c.Grants {
		d, offered := a.offered[g.Device]
		if c.cdiIDs(i) == nil || !offered && !g.away() {
			continue
		}
		var edits cdispec.ContainerEdits
		for _, name := range slices.Sorted(maps.Keys(g.Settings.Env)) {
			edits.Env = append(edits.Env, name+"="+g.Settings.Env[name])
		}
		for n, f := range d.Files {
			node := &cdispec.DeviceNode{Path: containerPath(g.Settings.Path, f, n == 0), HostPath: f.HostPath, Type: "c", Major: int64(f.Major), Minor: int64(f.Minor), Permissions: "rw"}
			if f.Block {
				node.Type = "b"
			}
			if ptr.Deref(g.Settings.ReadOnly, false) || d.Rule.Spec.Config != nil && ptr.Deref(d.Rule.Spec.Config.ReadOnly, false) {
				node.Permissions = "r"
			}
			// In a user namespace runc mounts what the host has at that path, and only devices have a cgroup to guard them.
			if a.machine.HasOtherThanDevice(node.Path) {
				return nil, refuse(berth.ReasonInvalidConfig, "request %s: the host has something at %s that is no device; choose another path", g.Request, node.Path)
			}
			if other, found := taken[node.Path]; found && other.HostPath != f.HostPath {
				return nil, refuse(berth.ReasonInvalidConfig, "request %s: %s and %s would both be at %s; end the path with a slash to make it a folder, or give each device a request of its own",
					g.Request, other.Path, f.Path, node.Path)
			}
			taken[node.Path], edits.DeviceNodes = f, append(edits.DeviceNodes, node)
		}
		spec.Devices = append(spec.Devices, cdispec.Device{Name: c.cdiName(i), ContainerEdits: edits})
	}
	if len(spec.Devices) == 0 {
		return nil, nil
	}
	// The runtime's library may be years older than this one.
	var err error
	spec.Version, err = cdispec.MinimumRequiredVersion(spec)
	return spec, err
}

// writeSpec removes the file if there is no spec.
func (a *agent) writeSpec(c *claim, spec *cdispec.Spec) error {
	if spec == nil {
		return a.removeSpec(c)
	}
	var stored cdispec.Spec
	if data, err := os.ReadFile(filepath.Join(a.CDIDir, c.specFile())); err == nil && json.Unmarshal(data, &stored) == nil && reflect.DeepEqual(*spec, stored) {
		return nil
	}
	if err := a.specs.WriteSpec(spec, c.specFile()); err != nil {
		return fmt.Errorf("write the CDI spec: %w", err)
	}
	return nil
}

func (a *agent) removeSpec(c *claim) error { return a.specs.RemoveSpec(c.specFile()) }
