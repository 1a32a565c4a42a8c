//go:build linux

package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"k8s.io/utils/ptr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/hardware"
)

// historyFormat is that of the disks' history. As in a checkpoint, fields may be added but not changed.
const historyFormat = 1

// A historyFile keeps the history of the machine's disks through restarts and reboots.
type historyFile struct {
	path  string
	saved []byte
}

type storedHistory struct {
	Format int `json:"format"`
	hardware.History
}

func (f *historyFile) load() (hardware.History, error) {
	stored := storedHistory{Format: historyFormat}
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		f.saved, err = stored.encode() // so a machine without disks gets no file
		return stored.History, err
	}
	if err == nil {
		f.saved, err = data, json.Unmarshal(data, &stored)
	}
	if stored.Format != historyFormat {
		err = fmt.Errorf("it has format %d, and this release reads %d", stored.Format, historyFormat)
	}
	if err != nil {
		return hardware.History{}, fmt.Errorf("the disks' history %s: %w; check that no rule's allowDataFor covers another namespace's disk, and delete the file", f.path, err)
	}
	return stored.History, nil
}

func (h storedHistory) encode() ([]byte, error) {
	data, err := json.MarshalIndent(h, "", "  ")
	return append(data, '\n'), err
}

// save writes only what has changed, and whole or not at all.
func (f *historyFile) save(history hardware.History) error {
	data, err := storedHistory{historyFormat, history}.encode()
	if err != nil || bytes.Equal(data, f.saved) {
		return err
	}
	if err := renameio.WriteFile(f.path, data, 0o600, renameio.WithTempDir(filepath.Dir(f.path))); err != nil {
		return fmt.Errorf("write the disks' history: %w", err)
	}
	f.saved = data
	return nil
}

// recordDisks notes which namespace can write to which disks. It comes before the CDI spec that lets it.
func (a *agent) recordDisks() error {
	for c, g := range a.grants() {
		if !g.AdminAccess && !g.Lapsed && !g.readOnly() {
			a.machine.RecordUse(g.Disks, c.Namespace)
		}
	}
	return a.history.save(a.machine.History)
}

func (g *grant) readOnly() bool { return ptr.Deref(g.Settings.ReadOnly, false) }

// checkNamespace keeps a device's disks to one namespace at a time, unless nobody can write to them. The scheduler
// cannot, since a selector does not see a claim's namespace. The refusals name no other, as tenants read them.
func (a *agent) checkNamespace(c *claim, wanted *grant, d hardware.Device) error {
	// A drive without a medium has a file, and no disk yet.
	hasDisks := len(d.Disks) > 0 || slices.ContainsFunc(d.Files, func(f hardware.File) bool { return f.Block })
	if !hasDisks || wanted.AdminAccess {
		return nil
	}
	allowed := d.Rule.Spec.AllowDataFor
	if allowed != "" && allowed != berth.EveryNamespace && allowed != c.Namespace {
		return refuse(berth.ReasonUnavailable, "rule %s keeps its disks for another namespace", d.Rule.Name)
	}
	// A holder keeps its disk offered whatever is on it, so being offered does not show that the data is for everyone.
	forEveryone := allowed == berth.EveryNamespace &&
		!slices.ContainsFunc(d.Disks, func(disk hardware.Disk) bool { return a.machine.History.WrittenByOtherThan(c.Namespace, disk) })
	for other, g := range a.grants() {
		if other.Namespace == c.Namespace || g.AdminAccess || forEveryone && g.readOnly() {
			continue
		}
		// A disk can come with several devices, as their companion.
		if g.Device == d.Name || slices.ContainsFunc(g.Disks, func(disk hardware.Disk) bool { return slices.ContainsFunc(d.Disks, disk.SharesSectors) }) {
			return refuse(berth.ReasonUnavailable, "a claim of another namespace has the disk of device %s", d.Name)
		}
	}
	return nil
}
