package program

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
)

// A Pod is the processes of one pod.
type Pod struct {
	options Options
	// object is the pod as it was at the start, with its address.
	object  *corev1.Pod
	dir     string
	changed func()

	inits, mains []*container
	// stopping ends when processes are to get SIGTERM, and life when they are to get SIGKILL.
	stopping, life context.Context
	stop, kill     context.CancelFunc
	done           chan struct{}
}

// Start runs a pod's programs, and kills them when the context ends. It calls a function whenever the
// pod's Report may have changed.
func (r *Runtime) Start(ctx context.Context, pod *corev1.Pod, changed func()) (*Pod, error) {
	slot, err := r.reserve(pod.UID)
	if err != nil {
		return nil, err
	}
	// The folder's name is short, since sockets are made in it.
	p := &Pod{options: r.options, object: pod.DeepCopy(), dir: filepath.Join(r.options.PodsDir, strconv.Itoa(slot+1)), changed: changed, done: make(chan struct{})}
	p.object.Status.PodIP = r.address(slot).String()
	p.life, p.kill = context.WithCancel(ctx)
	p.stopping, p.stop = context.WithCancel(p.life)
	p.inits = p.newContainers(p.object.Spec.InitContainers, p.object.Status.InitContainerStatuses, true)
	p.mains = p.newContainers(p.object.Spec.Containers, p.object.Status.ContainerStatuses, false)
	go func() {
		p.run()
		p.kill()
		_ = os.RemoveAll(p.dir) // the next start removes what is left
		r.release(slot)
		close(p.done)
		changed()
	}()
	return p, nil
}

func (p *Pod) run() {
	// Sidecars are stopped last.
	needed, dismiss := context.WithCancel(p.life)
	var sidecars, mains sync.WaitGroup
	defer func() {
		p.Stop()
		dismiss()
		sidecars.Wait()
	}()
	for _, c := range p.inits {
		if podutil.IsRestartableInitContainer(c.spec) {
			sidecars.Go(func() { c.run(needed) })
		} else if c.run(p.stopping); !succeeded(c.report()) {
			return
		}
	}
	for _, c := range p.mains {
		mains.Go(func() { c.run(p.stopping) })
	}
	mains.Wait()
	if len(p.mains) == 0 {
		<-p.stopping.Done()
	}
}

// UID tells the pod from a later one of its name.
func (p *Pod) UID() types.UID { return p.object.UID }

// Stop sends SIGTERM, and SIGKILL after the grace period of the pod's spec.
func (p *Pod) Stop() {
	p.StopWithin(ptr.Deref(p.object.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
}

// StopWithin is Stop with another grace period. Of several calls, the earliest deadline holds.
func (p *Pod) StopWithin(seconds int64) {
	p.stop()
	timer := time.AfterFunc(time.Duration(seconds)*time.Second, p.kill)
	context.AfterFunc(p.life, func() { timer.Stop() })
}

// Kill returns once no process is left.
func (p *Pod) Kill() {
	p.kill()
	<-p.done
}
