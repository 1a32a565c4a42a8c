// Package program runs containers as local processes, with no isolation, and leads the API server to
// the Services that they back.
package program

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// maxPods is how many addresses a runtime has.
const maxPods = 254

// Options is what New needs.
type Options struct {
	// Programs holds the absolute path of each image's entrypoint.
	Programs map[string]string
	// PodsDir gets a folder for each pod. What it held before is removed.
	PodsDir string
	// NodesDir gets a folder for each node, which stands for its / in hostPath volumes. Without it, each
	// pod has such a folder to itself.
	NodesDir string
	LogsDir  string
	// Port is one that the caller holds on loopback. Pods' addresses are made from it, so that no other
	// runtime on the machine has them.
	Port uint16
	// WriteKubeconfig writes one for a pod's service account.
	WriteKubeconfig func(ctx context.Context, path string, pod *corev1.Pod) error
}

// A Runtime runs the containers whose image has a program.
type Runtime struct {
	options Options

	mu sync.Mutex
	// holders has the pod of each address, by its last byte less one.
	holders [maxPods]types.UID
	next    int
}

// New returns a Runtime that has no pods.
func New(options Options) (*Runtime, error) {
	return &Runtime{options: options}, os.RemoveAll(options.PodsDir)
}

// Runs reports whether any container of a pod has a program. A nil Runtime runs none.
func (r *Runtime) Runs(pod *corev1.Pod) bool {
	return r != nil && !podutil.VisitContainers(&pod.Spec, podutil.InitContainers|podutil.Containers, func(c *corev1.Container, _ podutil.ContainerType) bool {
		return r.options.Programs[c.Image] == ""
	})
}

// reserve hands addresses out in turn, so that a new pod is not taken for one that has just gone.
func (r *Runtime) reserve(pod types.UID) (slot int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for range maxPods {
		slot, r.next = r.next, (r.next+1)%maxPods
		if r.holders[slot] == "" {
			r.holders[slot] = pod
			return slot, nil
		}
	}
	return 0, fmt.Errorf("no address is free: %d pods run programs already", maxPods)
}

func (r *Runtime) release(slot int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holders[slot] = ""
}

func (r *Runtime) address(slot int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, byte(r.options.Port >> 8), byte(r.options.Port), byte(slot + 1)})
}

// addressOf does not go by a pod's status, which may be left from an earlier start.
func (r *Runtime) addressOf(pod types.UID) (_ netip.Addr, running bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := slices.Index(r.holders[:], pod)
	return r.address(slot), slot >= 0
}
