//go:build linux

package agent

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// runtime is what the container runtime has said through NRI. It has a lock of its own, so that a slow scan
// holds up only the pods of namespaces that have an interface.
type runtime struct {
	mu sync.Mutex
	// known stays set when the runtime restarts, so that interfaces stay published meanwhile.
	known bool
	// sandboxes is nil while there is no connection.
	sandboxes  map[string]sandbox
	namespaces sets.Set[string]
}

func (r *runtime) everConnected() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known
}

func (r *runtime) connected() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sandboxes != nil
}

// reset takes nil when the connection has ended.
func (r *runtime) reset(sandboxes map[string]sandbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known, r.sandboxes = r.known || sandboxes != nil, sandboxes
}

// note records that a sandbox runs or has ended, and reports whether it may have to do with an interface.
func (r *runtime) note(s sandbox, namespace string, runs bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sandboxes, s.ID)
	if runs && r.sandboxes != nil {
		r.sandboxes[s.ID] = s
	}
	return r.namespaces.Has(namespace)
}

// ended is false while nobody can tell.
func (r *runtime) ended(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, listed := r.sandboxes[id]
	return r.sandboxes != nil && !listed
}

func (r *runtime) list() []sandbox {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.sandboxes))
}

func (a *agent) noteNamespaces() {
	namespaces := sets.New[string]()
	for c, g := range a.grants() {
		if g.IsInterface {
			namespaces.Insert(c.Namespace)
		}
	}
	a.runtime.mu.Lock()
	defer a.runtime.mu.Unlock()
	a.runtime.namespaces = namespaces
}
