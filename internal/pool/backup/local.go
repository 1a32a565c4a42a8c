package backup

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The local files are numbered under localFolder, since their own paths may be absolute or lead upwards.
// Their limits are those of a pool file, and hold for all of them together.
const (
	localFolder   = "local/"
	maxLocalFiles = 1000
	maxLocalBytes = 32 << 20
)

var errLocalLimit = fmt.Errorf("its sources and manifests are more than %d files or %s", maxLocalFiles, inUnits(maxLocalBytes))

// localMembers also returns the path that the pool file gives each, by the member's name.
func (c *Contents) localMembers() (members []member, paths map[string]string) {
	paths = map[string]string{}
	for i, path := range slices.Sorted(maps.Keys(c.LocalFiles)) {
		name := fmt.Sprintf("%s%04d", localFolder, i+1)
		members, paths[name] = append(members, member{name, c.LocalFiles[path]}), path
	}
	return members, paths
}

func totalSize(files map[string][]byte) (size int64) {
	for _, data := range files {
		size += int64(len(data))
	}
	return size
}

func checkLocalFiles(files map[string][]byte) error {
	if len(files) > maxLocalFiles || totalSize(files) > maxLocalBytes {
		return errLocalLimit
	}
	return nil
}

// expectLocalFiles checks what the manifest says of the local files, before any is read.
func (b *Backup) expectLocalFiles() error {
	if len(b.localPaths) > maxLocalFiles {
		return errLocalLimit
	}
	for name := range b.localPaths {
		if !strings.HasPrefix(name, localFolder) || !isSafe(name) {
			return damaged(fmt.Errorf("%s lists the local file %.100q, which is not a plain path under %s", manifestName, name, localFolder))
		}
	}
	if len(b.localPaths) > 0 {
		b.LocalFiles = map[string][]byte{}
	}
	return nil
}

// checkLocalMember judges by what a header says, as checkMember does.
func (b *Backup) checkLocalMember(_ string, size int64) error {
	if size > maxLocalBytes-totalSize(b.LocalFiles) {
		return errLocalLimit
	}
	return nil
}

func (b *Backup) checkLocalFilesCame() error {
	if len(b.LocalFiles) != len(b.localPaths) {
		return errors.New("it lacks some of the local files that its " + manifestName + " lists")
	}
	return nil
}
