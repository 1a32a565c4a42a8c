package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-dev/berth/internal/sandbox/child"
)

// ComponentCommand is the first argument of a child process. The second is the server's name.
const ComponentCommand = "component"

// The servers.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Berth             = "berth-controller"
)

// findServers returns the paths of Kubernetes' servers in a folder, if one is named.
func findServers(dir string) (_ map[string]string, err error) {
	if dir == "" {
		return nil, nil
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	servers := map[string]string{}
	for _, name := range []string{APIServer, ControllerManager, Scheduler} {
		if servers[name], err = exec.LookPath(filepath.Join(dir, name)); err != nil {
			return nil, fmt.Errorf("the folder of servers must hold %s: %w", name, err)
		}
	}
	return servers, nil
}

// A process is one run of a server.
type process struct {
	args   []string
	cmd    *exec.Cmd
	exited <-chan struct{}
	// halted is set if its exit is no failure.
	halted atomic.Bool
}

// spawn starts a server. It is killed at Stop, which etcd survives as it does any crash.
func (s *Sandbox) spawn(name string, args ...string) error {
	mode := os.O_TRUNC
	if s.processes[name] != nil {
		mode = os.O_APPEND
	}
	log, err := os.OpenFile(s.path("logs", name+".log"), os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.CommandContext(s.life, s.options.Executable, append([]string{ComponentCommand, name}, args...)...)
	if path, external := s.servers[name]; external {
		cmd = exec.CommandContext(s.life, path, args...)
	}
	cmd.Env = append(os.Environ(), s.options.Env...)
	if name == APIServer && s.programs != nil {
		// A proxy of the user's knows no Service.
		cmd.Env = append(cmd.Env, "NO_PROXY=*")
	}
	cmd.Stdout, cmd.Stderr = log, log
	// On any system, a built-in server exits when this pipe closes, which the kernel sees to however this process ends.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	p := &process{args: args, cmd: cmd}
	if p.exited, err = child.Start(cmd); err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	s.processes[name] = p
	s.parts.Go(func() {
		<-p.exited
		if !p.halted.Load() {
			s.end(fmt.Errorf("%s stopped (%s); see %s", name, cmd.ProcessState, log.Name()))
		}
	})
	return nil
}

// Halt ends a server with a signal. Once it has exited, resume starts it again on the same addresses, and
// does not wait for it to be ready. Neither may be called by two goroutines at once.
func (s *Sandbox) Halt(name string, signal os.Signal) (resume func() error, err error) {
	p := s.processes[name]
	if p == nil {
		return nil, fmt.Errorf("the sandbox does not run %s", name)
	}
	p.halted.Store(true)
	if err := p.cmd.Process.Signal(signal); err != nil {
		return nil, fmt.Errorf("halt %s: %w", name, err)
	}
	<-p.exited
	return func() error { return s.spawn(name, p.args...) }, nil
}

// await repeats a check until it passes. If the context ends first, it reports the last failure.
func await(ctx context.Context, what string, check func() error) error {
	var last error
	if err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}); err != nil {
		return fmt.Errorf("wait for %s: %w", what, errors.Join(err, last))
	}
	return nil
}
