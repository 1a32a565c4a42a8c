package report

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	kubevirt "kubevirt.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/snapshot"
)

const (
	// eventsPerTurn lets namespaces take turns, and bounds the load that a flood of pods adds.
	eventsPerTurn = 200
	// causeAnnotation on an event tells a changed reason from changed figures, also after a restart.
	causeAnnotation = "berth.dev/cause"
	// pricingTime is the age under which it is no news that a pod has no price yet.
	pricingTime = 2 * time.Second
	// gatheringTime is likewise for a gang that lacks members or is paused. Events for its pods would only slow the creation of the rest.
	gatheringTime = 10 * time.Second
	// unseenSuffix ends the cause of an event that names kept room or writes in flight. Those come and go with
	// every rollout, so only the first unseenHead events of a queue are written again when they come.
	unseenSuffix = "+"
	unseenHead   = 20
	// unseenInterval is how often to look whether they have gone, which may happen in another namespace.
	unseenInterval = 5 * time.Second
)

// A sentEvent is what is kept of an event, to decide on its renewal.
type sentEvent struct {
	namespace, name, resourceVersion string
	// cause and kind are its annotations.
	cause, kind string
	first, last time.Time
	count       int32
}

// GetObjectMeta lets an informer keep it.
func (s *sentEvent) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: s.namespace, Name: s.name, ResourceVersion: s.resourceVersion}
}

func slimEvent(object any) (any, error) {
	event, whole := object.(*corev1.Event)
	if !whole {
		return object, nil
	}
	return &sentEvent{
		event.Namespace, event.Name, event.ResourceVersion, event.Annotations[causeAnnotation], event.Annotations[explain.ReasonAnnotation],
		event.FirstTimestamp.Time, event.LastTimestamp.Time, event.Count,
	}, nil
}

// lastSent returns an event of Berth's, or one that is yet to be made.
func (r *Reporter) lastSent(namespace, name string) *sentEvent {
	if cached, exists, _ := r.eventCache.GetByKey(namespace + "/" + name); exists { // a store in memory has no errors
		return cached.(*sentEvent)
	}
	return &sentEvent{namespace: namespace, name: name, first: time.Now()}
}

// causeOf digests a reason without its use and limit, which move all the time. It also leaves out what a gang asks and how
// many of its members exist, or each new member would have the events of all the others written again.
func causeOf(reason *ledger.Reason) string {
	var ask ledger.Amount
	for _, f := range reason.Limits {
		if f.Quota == reason.Quota && f.Key == reason.Key && reason.Pods == 0 {
			ask = f.Ask
		}
	}
	text := fmt.Append(nil, reason.Cause, ask, reason.Unstated, reason.Refusal+reason.Unknown.Why+reason.Gang.Paused)
	// A reason without these keeps the digest of earlier releases, so that an upgrade does not write every event again.
	if reason.Guarantee.Name != "" || reason.Kind == ledger.NotPreemptible {
		text = fmt.Append(text, reason.Guarantee, reason.Blocked, reason.Unlent.NeverFits())
	}
	cause := fmt.Sprintf("%.8x", sha256.Sum256(text))
	if explain.UnseenUse(reason) != "" {
		cause += unseenSuffix
	}
	return cause
}

// A wantedEvent is the event that one object should have about a waiting pod.
type wantedEvent struct {
	name        string
	about       corev1.ObjectReference
	annotations map[string]string
	reason      *ledger.Reason
	suffix      string
	// forOwner is set for the one event of a Job or another owner, which can afford to count the members of a gang.
	forOwner bool
}

// wantedEvents returns one for a pod and, if it is a launcher, one for its instance and its VirtualMachine.
func wantedEvents(namespace string, waiter ledger.Waiter, machine snapshot.Machine, cause string) []wantedEvent {
	own := wantedEvent{
		name:        withSuffix(waiter.Name, "."+waiter.Place.UID),
		about:       corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: waiter.Name, UID: types.UID(waiter.Place.UID)},
		annotations: map[string]string{causeAnnotation: cause, explain.ReasonAnnotation: string(waiter.Reason.Kind)},
		reason:      waiter.Reason,
	}
	launcher := machine.Launcher
	if launcher == nil {
		return []wantedEvent{own}
	}
	own.suffix = fmt.Sprintf("; %s waits, as pod %s", explain.Machine(launcher.Name, launcher.Migration != ""), waiter.Name)
	copyFor := func(kind, name string, uid types.UID) wantedEvent {
		n := own
		n.name = withSuffix(waiter.Name, "."+waiter.Place.UID+"."+strings.ToLower(kind))
		n.about = corev1.ObjectReference{APIVersion: kubevirt.GroupVersion.String(), Kind: kind, Namespace: namespace, Name: name, UID: uid}
		return n
	}
	all := []wantedEvent{own, copyFor(kubevirt.VirtualMachineInstanceGroupVersionKind.Kind, launcher.Name, launcher.UID)}
	if owner := machine.Owner; owner != nil {
		all = append(all, copyFor(owner.Kind, owner.Name, owner.UID))
	}
	return all
}

// syncEvents gives each waiting pod of a namespace its one event, the first in the queue first. An owner has that of its first pod.
func (r *Reporter) syncEvents(ctx context.Context, namespace string) error {
	queue := r.snapshots.Queue(namespace)
	waiters := queue.Waiters
	causes, youngest, owners := map[*ledger.Reason]string{}, youngestOfGatheringGangs(waiters), sets.New[types.UID]()
	written, nextTurn := 0, r.eventRenewal
	for position, waiter := range waiters {
		if waiter.Reason.Kind == ledger.Unjudged {
			continue
		}
		if left := pricingTime - time.Since(time.Unix(waiter.Created, 0)); left > 0 && waiter.Reason.Kind == ledger.Unpriced {
			nextTurn = min(nextTurn, left)
			continue
		}
		if created, gathers := youngest[waiter.Gang]; gathers && time.Since(created) < gatheringTime {
			nextTurn = min(nextTurn, gatheringTime-time.Since(created))
			continue
		}
		if causes[waiter.Reason] == "" {
			causes[waiter.Reason] = causeOf(waiter.Reason)
		}
		if strings.HasSuffix(causes[waiter.Reason], unseenSuffix) {
			nextTurn = min(nextTurn, unseenInterval)
		}
		machine := queue.Machines[waiter.Name]
		wanted := wantedEvents(namespace, waiter, machine, causes[waiter.Reason])
		for _, owner := range ownersOf(queue.Workloads[waiter.Name]) {
			// The owners of a launcher have their events already.
			if machine.Launcher == nil && !owners.Has(owner.UID) {
				owners.Insert(owner.UID)
				wanted = append(wanted, ownerEvent(namespace, owner, waiter.Reason, causes[waiter.Reason]))
			}
		}
		for _, n := range wanted {
			have := r.lastSent(namespace, n.name)
			if left := r.eventRenewal - time.Since(have.last); left > 0 && n.matches(have, position) {
				nextTurn = min(nextTurn, left)
				continue
			}
			if err := r.writeEvent(ctx, have, n); err != nil {
				return err
			}
			written++
		}
		if written >= eventsPerTurn {
			nextTurn = 0
			break
		}
	}
	if len(waiters) > 0 {
		r.events.queue.AddAfter(namespace, nextTurn)
	}
	return nil
}

// youngestOfGatheringGangs returns, for each gang that is incomplete or paused, when its youngest pod was created.
func youngestOfGatheringGangs(waiters []ledger.Waiter) map[string]time.Time {
	youngest := map[string]time.Time{}
	for _, waiter := range waiters {
		kind, created := waiter.Reason.Kind, time.Unix(waiter.Created, 0)
		if (kind == ledger.Incomplete || kind == ledger.Paused) && created.After(youngest[waiter.Gang]) {
			youngest[waiter.Gang] = created
		}
	}
	return youngest
}

func (n wantedEvent) message() string {
	if n.forOwner && n.reason.Kind == ledger.Incomplete {
		return explain.Brief(n.reason) + n.suffix
	}
	return explain.Message(n.reason) + n.suffix
}

func (n wantedEvent) matches(event *sentEvent, position int) bool {
	cause := n.annotations[causeAnnotation]
	return (event.cause == cause || position >= unseenHead && event.cause+unseenSuffix == cause) && event.kind == n.annotations[explain.ReasonAnnotation]
}

func (r *Reporter) writeEvent(ctx context.Context, have *sentEvent, n wantedEvent) (err error) {
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: have.namespace, Name: have.name, ResourceVersion: have.resourceVersion, Annotations: n.annotations},
		InvolvedObject: n.about, Source: corev1.EventSource{Component: explain.EventSource}, ReportingController: explain.EventSource,
		Type: corev1.EventTypeWarning, Reason: explain.EventReason(n.reason.Kind), Message: n.message(),
		FirstTimestamp: metav1.NewTime(have.first), LastTimestamp: metav1.Now(), Count: have.count + 1,
	}
	events := r.kube.CoreV1().Events(have.namespace)
	if have.resourceVersion == "" {
		_, err = events.Create(ctx, event, metav1.CreateOptions{})
	} else {
		_, err = events.Update(ctx, event, metav1.UpdateOptions{})
	}
	return err
}
