package standin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A daemon is a process that outlives the one that started it. Its value is the path of its record,
// which the shims read too: the process ID, the start time, and the revision of what it runs.
type daemon string

// start returns a channel that gets how the process ended.
func (d daemon) start(cmd *exec.Cmd, revision string) (<-chan error, error) {
	if err := os.MkdirAll(filepath.Dir(string(d)), 0o755); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logsDir+filepath.Base(string(d)), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	err = os.WriteFile(string(d), fmt.Appendln(nil, cmd.Process.Pid, startTime(cmd.Process.Pid), revision), 0o644)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	return ended, err
}

func (d daemon) find() (pid int, revision string, running bool) {
	record, err := os.ReadFile(string(d))
	if err != nil {
		return 0, "", false
	}
	var started string
	_, err = fmt.Sscan(string(record), &pid, &started, &revision)
	return pid, revision, err == nil && started == startTime(pid)
}

func (d daemon) running() bool {
	_, _, running := d.find()
	return running
}

// stop sends SIGTERM, and SIGKILL after the grace period.
func (d daemon) stop(grace time.Duration) {
	signal := syscall.SIGTERM
	for deadline := time.Now().Add(grace); ; time.Sleep(20 * time.Millisecond) {
		pid, _, running := d.find()
		if !running {
			break
		}
		if !time.Now().Before(deadline) {
			signal = syscall.SIGKILL
		}
		_ = syscall.Kill(pid, signal) // it may have just exited
		signal = 0
	}
	_ = os.Remove(string(d)) // there may have been none
}

// startTime tells a process from a later one with its ID. It is empty for one that has ended.
func startTime(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat)); err == nil && len(fields) > 21 && fields[2] != "Z" {
		return fields[21]
	}
	return ""
}
