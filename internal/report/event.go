package report

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirt "kubevirt.io/api/core/v1"

	"github.com/berth-dev/berth/internal/explain"
	"github.com/berth-dev/berth/internal/gate"
	"github.com/berth-dev/berth/internal/ledger"
)

const (
	// eventsPerTurn lets namespaces take turns, and bounds the load that a flood of pods adds.
	eventsPerTurn = 200
	// causeAnnotation on an event tells a changed reason from changed figures, also after a restart.
	causeAnnotation = "berth.dev/cause"
	// pricingTime is the age under which it is no news that a pod has no price yet.
	pricingTime = 2 * time.Second
)

// slimEvent keeps what is needed to decide on a renewal.
func slimEvent(object any) (any, error) {
	event, whole := object.(*corev1.Event)
	if !whole {
		return object, nil
	}
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: event.Namespace, Name: event.Name, ResourceVersion: event.ResourceVersion, Annotations: event.Annotations},
		FirstTimestamp: event.FirstTimestamp, LastTimestamp: event.LastTimestamp, Count: event.Count,
	}, nil
}

// causeOf digests a reason without its use and limit, which move all the time.
func causeOf(reason *ledger.Reason) string {
	var ask ledger.Amount
	for _, f := range reason.Figures {
		if f.Quota == reason.Quota && f.Key == reason.Key {
			ask = f.Ask
		}
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, reason.Cause, ask, reason.Unstated, reason.Refusal+reason.Doubt.Why)))
}

// A notice is the event that one object should have about a waiting pod.
type notice struct {
	name        string
	about       corev1.ObjectReference
	annotations map[string]string
	reason      *ledger.Reason
	suffix      string
}

// notices returns one for a pod and, if it is a launcher, one for its instance and its VirtualMachine.
func notices(namespace string, waiter ledger.Waiter, subject *gate.Subject, cause string) []notice {
	own := notice{
		name:        withSuffix(waiter.Name, "."+waiter.Place.UID),
		about:       corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: waiter.Name, UID: types.UID(waiter.Place.UID)},
		annotations: map[string]string{causeAnnotation: cause},
		reason:      waiter.Reason,
	}
	if subject == nil {
		return []notice{own}
	}
	ask, _ := json.Marshal(explain.AskOf(waiter)) // every Ask has a JSON form
	own.annotations[explain.AskAnnotation] = string(ask)
	launcher := subject.Launcher
	if launcher == nil {
		return []notice{own}
	}
	own.suffix = fmt.Sprintf("; %s waits, as pod %s", explain.Machine(launcher.Name, launcher.Migration != ""), waiter.Name)
	copyFor := func(kind, name string, uid types.UID) notice {
		n := own
		n.name = withSuffix(waiter.Name, "."+waiter.Place.UID+"."+strings.ToLower(kind))
		n.about = corev1.ObjectReference{APIVersion: kubevirt.GroupVersion.String(), Kind: kind, Namespace: namespace, Name: name, UID: uid}
		return n
	}
	all := []notice{own, copyFor(kubevirt.VirtualMachineInstanceGroupVersionKind.Kind, launcher.Name, launcher.UID)}
	if owner := subject.Machine; owner != nil {
		all = append(all, copyFor(owner.Kind, owner.Name, owner.UID))
	}
	return all
}

// syncEvents gives each waiting pod of a namespace its one event, the first in the queue first.
func (r *Reporter) syncEvents(ctx context.Context, namespace string) error {
	waiters, _ := r.waiters(namespace)
	var subjects map[string]*gate.Subject
	r.gate.Read(func(s gate.State) { subjects = s.Subjects(namespace, waiters) })
	causes := map[*ledger.Reason]string{}
	written, nextTurn := 0, r.eventRenewal
	for _, waiter := range waiters {
		if waiter.Reason.Kind == ledger.Unjudged {
			continue
		}
		if left := pricingTime - time.Since(time.Unix(waiter.Place.Created, 0)); left > 0 && waiter.Reason.Kind == ledger.Unpriced {
			nextTurn = min(nextTurn, left)
			continue
		}
		if causes[waiter.Reason] == "" {
			causes[waiter.Reason] = causeOf(waiter.Reason)
		}
		for _, n := range notices(namespace, waiter, subjects[waiter.Name], causes[waiter.Reason]) {
			have, err := r.eventCache.Events(namespace).Get(n.name)
			if err != nil {
				have = &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: n.name}, FirstTimestamp: metav1.Now()}
			}
			if left := r.eventRenewal - time.Since(have.LastTimestamp.Time); left > 0 && n.saidBy(have) {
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

func (n notice) saidBy(event *corev1.Event) bool {
	same := func(name string) bool { return event.Annotations[name] == n.annotations[name] }
	return same(causeAnnotation) && same(explain.AskAnnotation)
}

func (r *Reporter) writeEvent(ctx context.Context, have *corev1.Event, n notice) (err error) {
	event := have.DeepCopy()
	event.Annotations, event.InvolvedObject = n.annotations, n.about
	event.Source.Component, event.ReportingController = explain.EventSource, explain.EventSource
	event.Type, event.Reason, event.Message = corev1.EventTypeWarning, explain.EventReason(n.reason.Kind), explain.Message(n.reason)+n.suffix
	event.LastTimestamp = metav1.Now()
	event.Count++

	events := r.kube.CoreV1().Events(have.Namespace)
	if have.ResourceVersion == "" {
		_, err = events.Create(ctx, event, metav1.CreateOptions{})
	} else {
		_, err = events.Update(ctx, event, metav1.UpdateOptions{})
	}
	return err
}
