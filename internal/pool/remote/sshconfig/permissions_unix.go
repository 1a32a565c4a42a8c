//go:build unix

package sshconfig

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// checkPermissions refuses a file that someone else could have written, as ssh does, since a
// configuration can run commands.
func checkPermissions(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // reading the file gives the error
	}
	owner := info.Sys().(*syscall.Stat_t)
	if owner.Uid != 0 && int(owner.Uid) != os.Getuid() {
		return fmt.Errorf("%s belongs to another user, so ssh refuses it: make it yours with chown", path)
	}
	if mode := info.Mode(); mode&0o002 != 0 || mode&0o020 != 0 && !isPrivateGroup(owner) {
		return fmt.Errorf("others can write to %s, so ssh refuses it: run chmod go-w on it", path)
	}
	return nil
}

// isPrivateGroup reports whether a file's group is named after its owner. The ssh of Debian and Ubuntu lets
// a group of the owner alone write, because their umask of 002 makes new files so.
func isPrivateGroup(file *syscall.Stat_t) bool {
	owner, ownerErr := user.LookupId(strconv.Itoa(int(file.Uid)))
	group, groupErr := user.LookupGroupId(strconv.Itoa(int(file.Gid)))
	return ownerErr == nil && groupErr == nil && owner.Username == group.Name
}
