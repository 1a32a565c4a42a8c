//go:build !linux

package child

import "syscall"

// dieWithParent does nothing: only Linux is asked to signal an orphan.
func dieWithParent(*syscall.SysProcAttr) {}
