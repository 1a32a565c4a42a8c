package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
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
	// object is what the write would store. It is nil for one that the last leader admitted.
	object metav1.Object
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
	a := &announcement{resource, termsID(resource, object), charge.Version(object), checks, object}
	if !g.versions[a.id].Follows(a.base) {
		g.addAnnouncement(a, g.options.Lapse)
	}
}

func (g *Gate) addAnnouncement(a *announcement, within time.Duration) {
	g.announcements[a.id] = append(g.announcements[a.id], a)
	g.expect(&expectation{
		resource: a.resource, id: a.id, base: a.base, announced: a,
		pending: func() bool { return g.unseen(a) },
		lapse:   func() { g.endAnnouncements(a.id, func(other *announcement) bool { return other == a }) },
	}, within)
}

// unseen reports whether an announced write has neither been observed nor lapsed.
func (g *Gate) unseen(a *announcement) bool { return slices.Contains(g.announcements[a.id], a) }

func (g *Gate) endAnnouncements(id ledger.ID, ended func(*announcement) bool) {
	rest := slices.DeleteFunc(g.announcements[id], func(a *announcement) bool {
		if !ended(a) {
			return false
		}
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

// catchUp is catchUpOnTerms, once no write of the last leader can take room in the namespace.
func (g *Gate) catchUp(ctx context.Context, namespace string) error {
	err := g.awaitInherited(ctx, namespace)
	if err == nil {
		err = g.catchUpOnTerms(ctx, namespace, patience)
	}
	if err != nil {
		return fmt.Errorf("the quotas of namespace %s are changing; try again: %w", namespace, err)
	}
	return nil
}

// catchUpOnTerms waits until the ledger has every announced write that is stored and concerns a namespace.
func (g *Gate) catchUpOnTerms(ctx context.Context, namespace string, within time.Duration) error {
	announced := g.announcedFor(namespace)
	if len(announced) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	for _, a := range announced {
		stored, err := g.store.version(ctx, a.resource, a.id.Namespace, a.id.Name)
		if err != nil {
			return err
		}
		if !stored.Follows(a.base) {
			continue
		}
		if err := g.await(ctx, func() bool { return !g.unseen(a) }); err != nil {
			return fmt.Errorf("the watch of %s is behind: %w", a.id.Resource, err)
		}
	}
	return nil
}
