//go:build !linux

package testhost

import (
	"errors"
	"syscall"
)

func newNamespaces() *syscall.SysProcAttr { return nil }

func dieWithParent(*syscall.SysProcAttr) {}

func settle() error { return errors.ErrUnsupported }
