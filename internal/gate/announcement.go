package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-dev/berth/internal/charge"
	"github.com/berth-dev/berth/internal/ledger"
)

// An announcement is a write to a quota, a namespace or the AAQ object that admission has seen and
// the watch has not.
//
// Each kind has its own watch, so a pod can be seen before the quota that was created just ahead of
// it. While a write is announced, nothing is let through before asking whether it has been stored.
type announcement struct {
	resource schema.GroupVersionResource
	id       ledger.ID
	base     ledger.Version
	checks   checks
	// concerns is the one namespace whose decisions the write may change, or empty for all.
	concerns string
	// over is closed when the write has been observed, or has lapsed.
	over chan struct{}
}

// checks has the writes that an announced quota will need to see at admission.
type checks struct {
	// counts has the resources that a cluster quota counts.
	counts []schema.GroupResource
	claims bool
}

func (c checks) any() bool { return len(c.counts) > 0 || c.claims }

func termsID(resource schema.GroupVersionResource, object metav1.Object) ledger.ID {
	return ledger.ID{Resource: resource.Resource, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// followTerms is follow for the kinds whose writes are announced.
func followTerms[T metav1.Object](g *Gate, resource schema.GroupVersionResource, set, remove func(T)) cache.ResourceEventHandler {
	return follow(g, func(object T) {
		set(object)
		id, version := termsID(resource, object), charge.Version(object)
		g.versions[id] = version
		g.endAnnouncements(id, func(a *announcement) bool { return version.Follows(a.base) })
	}, func(object T) {
		remove(object)
		id := termsID(resource, object)
		delete(g.versions, id)
		g.endAnnouncements(id, func(a *announcement) bool { return a.base.UID == string(object.GetUID()) })
	})
}

// announce notes a write that is about to be stored. The object carries the version it replaces.
func (g *Gate) announce(resource schema.GroupVersionResource, object metav1.Object, checks checks) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := &announcement{resource, termsID(resource, object), charge.Version(object), checks, g.concerned(resource, object), make(chan struct{})}
	if !g.versions[a.id].Follows(a.base) {
		g.addAnnouncement(a, g.options.Lapse)
	}
}

func (g *Gate) addAnnouncement(a *announcement, within time.Duration) {
	g.announcements[a.id] = append(g.announcements[a.id], a)
	g.expect(&expectation{
		resource: a.resource, id: a.id, base: a.base, announced: a,
		pending: func() bool { return slices.Contains(g.announcements[a.id], a) },
		lapse:   func() { g.endAnnouncements(a.id, func(other *announcement) bool { return other == a }) },
	}, within)
}

// concerned returns an announcement's concerns. A namespace that may be joining a cluster quota takes
// room from the others.
func (g *Gate) concerned(resource schema.GroupVersionResource, object metav1.Object) string {
	if resource == namespaceResource && len(g.clusterQuotasOf(object)) == 0 {
		return object.GetName()
	}
	return object.GetNamespace()
}

func (g *Gate) endAnnouncements(id ledger.ID, ended func(*announcement) bool) {
	rest := slices.DeleteFunc(g.announcements[id], func(a *announcement) bool {
		if !ended(a) {
			return false
		}
		close(a.over)
		if a.checks.any() {
			g.arming.want()
		}
		return true
	})
	if len(rest) == 0 {
		delete(g.announcements, id)
	} else {
		g.announcements[id] = rest
	}
}

// announcedFor returns the announcements that may change a decision in a namespace.
func (g *Gate) announcedFor(namespace string) (announced []*announcement) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, list := range g.announcements {
		for _, a := range list {
			if a.concerns == "" || a.concerns == namespace {
				announced = append(announced, a)
			}
		}
	}
	return announced
}

// catchUp is catchUpOnTerms, once no write of the last leader can take room in the namespace.
func (g *Gate) catchUp(ctx context.Context, namespace string) error {
	if err := g.awaitInherited(ctx, namespace); err != nil {
		return err
	}
	return g.catchUpOnTerms(ctx, namespace)
}

// catchUpOnTerms waits until the ledger has every announced write that is stored and concerns a namespace.
func (g *Gate) catchUpOnTerms(ctx context.Context, namespace string) error {
	announced := g.announcedFor(namespace)
	if len(announced) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, a := range announced {
		stored, err := g.options.Metadata.Resource(a.resource).Namespace(a.id.Namespace).Get(ctx, a.id.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && !charge.Version(stored).Follows(a.base) {
			continue
		}
		if err != nil {
			return err
		}
		select {
		case <-a.over:
		case <-ctx.Done():
			return fmt.Errorf("the watch of %s is behind: %w", a.id.Resource, ctx.Err())
		}
	}
	return nil
}
