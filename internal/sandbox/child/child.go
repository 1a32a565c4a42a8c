// Package child starts processes that end with this one.
package child

import (
	"os/exec"
	"runtime"
	"syscall"
)

// Start starts a command, and returns a channel that closes once its ProcessState is set. On Linux the
// kernel kills it when this process ends, however that comes about.
func Start(cmd *exec.Cmd) (<-chan struct{}, error) {
	// Its own group keeps a Ctrl-C from reaching it ahead of an orderly stop.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// To the kernel the parent is the thread, which Go could otherwise end early.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err != nil {
			return
		}
		_ = cmd.Wait()                                      // the state says how it ended
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // its own children, if it left any
		close(exited)
	}()
	return exited, <-started
}
