package program

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-dev/berth/internal/sandbox/child"
)

const (
	// idPrefix is followed by the process ID in a container's ID.
	idPrefix = "process://"

	restartDelay = time.Second
	// signalled is added to the number of a signal to give the exit code of a process that it ended.
	signalled = 128
)

// A container is one program, and the processes that it has had.
type container struct {
	pod  *Pod
	spec *corev1.Container
	init bool
	// logged is true once the log of an earlier pod of this name is gone.
	logged bool

	mu     sync.Mutex
	status corev1.ContainerStatus
}

// newContainers returns those that have a program. They go on from the statuses of an earlier start.
func (p *Pod) newContainers(specs []corev1.Container, earlier []corev1.ContainerStatus, init bool) (containers []*container) {
	for _, spec := range specs {
		if p.options.Programs[spec.Image] == "" {
			continue
		}
		status := podutil.GetExistingContainerStatus(earlier, spec.Name)
		if !strings.HasPrefix(status.ContainerID, idPrefix) {
			status = corev1.ContainerStatus{Name: spec.Name, Image: spec.Image, Started: new(false), State: waiting("ContainerCreating", "")}
		} else if status.State.Running != nil {
			setExited(&status, signalled+int32(syscall.SIGKILL))
		}
		containers = append(containers, &container{pod: p, spec: &spec, init: init, status: status})
	}
	return containers
}

func (c *container) report() corev1.ContainerStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return *c.status.DeepCopy()
}

func (c *container) update(change func(*corev1.ContainerStatus)) {
	c.mu.Lock()
	change(&c.status)
	c.mu.Unlock()
	c.pod.changed()
}

// run returns when the program has ended for good. When the context ends, it gets SIGTERM.
func (c *container) run(ctx context.Context) {
	for ctx.Err() == nil {
		if c.report().State.Terminated == nil {
			if err := c.runOnce(ctx); err != nil {
				c.update(func(s *corev1.ContainerStatus) { s.State = waiting("RunContainerError", err.Error()) })
			}
		}
		if ended := c.report().State.Terminated; ended != nil {
			if ctx.Err() != nil || !c.restarts(ended.ExitCode) {
				return
			}
			c.update(func(s *corev1.ContainerStatus) {
				s.LastTerminationState, s.State = s.State, waiting("CrashLoopBackOff", fmt.Sprintf("The program starts again after %s.", restartDelay))
			})
		}
		select {
		case <-ctx.Done():
		case <-time.After(restartDelay):
		}
	}
}

func (c *container) restarts(exitCode int32) bool {
	if c.init && !podutil.IsRestartableInitContainer(c.spec) && exitCode == 0 {
		return false
	}
	return podutil.ContainerShouldRestart(*c.spec, c.pod.object.Spec, exitCode)
}

// runOnce returns when the process has exited, or with the reason that there is none.
func (c *container) runOnce(ctx context.Context) error {
	cmd, err := c.command(ctx)
	if err != nil {
		return err
	}
	log, err := c.openLog()
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	exited, err := child.Start(cmd)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })() // it may have exited
	c.update(func(s *corev1.ContainerStatus) {
		if s.ContainerID != "" {
			s.RestartCount++
		}
		s.ContainerID, s.Started = fmt.Sprint(idPrefix, cmd.Process.Pid), new(true)
		s.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now()}}
	})

	probing, stopProbing := context.WithCancel(c.pod.life)
	var probes sync.WaitGroup
	probes.Go(func() { c.watchReadiness(probing) })
	<-exited
	stopProbing()
	probes.Wait()
	c.update(func(s *corev1.ContainerStatus) { setExited(s, exitCode(cmd.ProcessState)) })
	return nil
}

func exitCode(state *os.ProcessState) int32 {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return signalled + int32(status.Signal())
	}
	return int32(state.ExitCode())
}

func setExited(status *corev1.ContainerStatus, code int32) {
	ended := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Completed", ContainerID: status.ContainerID, StartedAt: status.State.Running.StartedAt, FinishedAt: now()}
	if code != 0 {
		ended.Reason = "Error"
	}
	status.State, status.Ready, status.Started = corev1.ContainerState{Terminated: ended}, false, new(false)
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// now is in whole seconds, as it is stored, so that an unchanged status compares equal.
func now() metav1.Time { return metav1.Now().Rfc3339Copy() }
