//go:build linux

package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device/hardware"
)

// podCgroup matches the name that the kubelet gives a pod's cgroup, with the drivers cgroupfs and systemd.
var podCgroup = regexp.MustCompile(`(?:^|-)pod([0-9a-f_-]{32,36})(?:\.slice)?$`)

// noteNumbers records the numbers of a device's files. It drops no earlier ones, since a container that was given
// them may still run.
func (g *grant) noteNumbers(files []hardware.File) {
	for _, f := range files {
		if i := slices.IndexFunc(g.Numbers, f.Number().Matches); i >= 0 {
			g.Numbers[i] = f.Number()
		} else {
			g.Numbers = append(g.Numbers, f.Number())
		}
	}
}

// revoke denies each pod the numbers that its devices no longer have, and allows them again if a device gets them
// back. A runtime cannot take a device from a running container, so this is done in the pod's cgroup.
func (a *agent) revoke() error {
	denied, affected := map[types.UID][]hardware.Number{}, map[*grant]*claim{}
	for c, g := range a.grants() {
		g.revokeFailure = nil
		if stale := a.machine.Stale(g.Numbers); len(stale) > 0 {
			affected[g] = c
			for _, pod := range c.Pods {
				denied[pod] = append(denied[pod], stale...)
			}
		}
	}
	if len(affected) == 0 && a.noFilters {
		return nil
	}
	found, err := filterPods(filepath.Join(a.HostRoot, "sys/fs/cgroup"), denied)
	a.noFilters = len(affected) == 0 && err == nil
	for g, c := range affected {
		g.revokeFailure = err
		// A claim may be reserved for a PodGroup, which does not name its pods.
		if err == nil && !found.HasAny(c.Pods...) {
			g.revokeFailure = errors.New("the agent cannot find the pod's cgroup")
		}
	}
	if err != nil {
		return fmt.Errorf("keep pods from the numbers of vanished devices: %w", err)
	}
	return nil
}

// filterPods gives each pod's cgroup the filter that it should have, or none. It returns the pods that have a cgroup.
func filterPods(root string, denied map[types.UID][]hardware.Number) (found sets.Set[types.UID], failures error) {
	var mount unix.Statfs_t
	if unix.Statfs(root, &mount) != nil || mount.Type != unix.CGROUP2_SUPER_MAGIC {
		if len(denied) == 0 {
			return nil, nil
		}
		return nil, errors.New("the node does not use cgroup v2")
	}
	found = sets.New[types.UID]()
	note := func(err error) {
		if !errors.Is(err, fs.ErrNotExist) { // a pod can end at any time
			failures = errors.Join(failures, err)
		}
	}
	// With the slash, the root may be a link.
	note(filepath.WalkDir(root+"/", func(cgroup string, entry fs.DirEntry, err error) error {
		note(err)
		match := podCgroup.FindStringSubmatch(filepath.Base(cgroup))
		if match == nil || !entry.IsDir() {
			return nil
		}
		pod := types.UID(strings.ReplaceAll(match[1], "_", "-"))
		found.Insert(pod)
		note(setFilter(cgroup, denied[pod]))
		return fs.SkipDir
	}))
	return found, failures
}
