package price

import (
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A Pod is the latest Record of a stored pod. It stays the same value while the pod exists, so it can be the key under
// which a source keeps what it has learned about the pod.
type Pod struct {
	*Record
	// Overdue is set once a pod that is being deleted has outstayed its grace period.
	Overdue bool
}

// NewPod returns a pod as it is at this moment.
func NewPod(r *Record) Pod {
	return Pod{Record: r, Overdue: !r.Deadline.IsZero() && time.Now().After(r.Deadline)}
}

// A Draft is a pod in an admission request.
type Draft struct {
	Pod
	// Full is the pod as it would be stored.
	Full *corev1.Pod
	// Limited is set if the pod would hold room in some quota. If not, no source need ask anyone for its price.
	Limited bool
}

// An Index has pods by some key, and then by name.
type Index[K comparable] map[K]map[string]*Pod

// Add puts a pod under a key.
func (index Index[K]) Add(key K, p *Pod) {
	if index[key] == nil {
		index[key] = map[string]*Pod{}
	}
	index[key][p.Name] = p
}

// Remove undoes Add.
func (index Index[K]) Remove(key K, p *Pod) {
	delete(index[key], p.Name)
	if len(index[key]) == 0 {
		delete(index, key)
	}
}

// List returns a copy of the pods under a key, in no order.
func (index Index[K]) List(key K) []*Pod { return slices.Collect(maps.Values(index[key])) }

// All yields every pod, in no order.
func (index Index[K]) All() iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, pods := range index {
			for _, p := range pods {
				if !yield(p) {
					return
				}
			}
		}
	}
}
