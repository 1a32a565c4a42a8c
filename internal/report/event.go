package report

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/explain"
	"github.com/berth-dev/berth/internal/ledger"
)

const (
	// eventsPerTurn lets namespaces take turns, and bounds the load that a flood of pods adds.
	eventsPerTurn = 200
	// causeAnnotation on an event tells a changed reason from changed figures, also after a restart.
	causeAnnotation = "berth.dev/cause"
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
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, reason.Cause, ask, reason.Unstated, reason.Refusal)))
}

// syncEvents gives each waiting pod of a namespace its one event, the first in the queue first.
func (r *Reporter) syncEvents(ctx context.Context, namespace string) error {
	waiters, _ := r.waiters(namespace)
	causes := map[*ledger.Reason]string{}
	written, nextTurn := 0, r.eventRenewal
	for _, waiter := range waiters {
		if waiter.Reason.Kind == ledger.Unjudged {
			continue
		}
		if causes[waiter.Reason] == "" {
			causes[waiter.Reason] = causeOf(waiter.Reason)
		}
		name, cause := withSuffix(waiter.Name, "."+waiter.Place.UID), causes[waiter.Reason]
		have, err := r.eventCache.Events(namespace).Get(name)
		if err != nil {
			have = &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, FirstTimestamp: metav1.Now()}
		}
		if left := r.eventRenewal - time.Since(have.LastTimestamp.Time); left > 0 && have.Annotations[causeAnnotation] == cause {
			nextTurn = min(nextTurn, left)
			continue
		}
		if err := r.writeEvent(ctx, have, waiter, cause); err != nil {
			return err
		}
		if written++; written == eventsPerTurn {
			nextTurn = 0
			break
		}
	}
	if len(waiters) > 0 {
		r.events.queue.AddAfter(namespace, nextTurn)
	}
	return nil
}

func (r *Reporter) writeEvent(ctx context.Context, have *corev1.Event, waiter ledger.Waiter, cause string) (err error) {
	event := have.DeepCopy()
	event.Annotations = map[string]string{causeAnnotation: cause}
	event.InvolvedObject = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: have.Namespace, Name: waiter.Name, UID: types.UID(waiter.Place.UID)}
	event.Source.Component, event.ReportingController = explain.EventSource, explain.EventSource
	event.Type, event.Reason, event.Message = corev1.EventTypeWarning, explain.EventWaiting, explain.Message(waiter.Reason)
	if waiter.Reason.Kind == ledger.Refused {
		event.Reason = explain.EventRefused
	}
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
