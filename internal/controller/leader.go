package controller

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/client/informers"
	"github.com/berth-dev/berth/internal/controller/election"
	"github.com/berth-dev/berth/internal/device/devicerule"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/operator"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/gate"
	"github.com/berth-dev/berth/internal/quota/report"
	"github.com/berth-dev/berth/internal/quota/rules"
	"github.com/berth-dev/berth/internal/quota/watch"
)

const (
	// handOverTime is how long a leader that resigns waits for its writes to land.
	handOverTime = 500 * time.Millisecond
	// maxInFlight keeps a note without prices within maxNote, and that is within the size of an annotation.
	maxInFlight = 200
	maxNote     = 200 << 10
)

// A handOverNote is what a leader must know of those before it. It passes between releases of Berth in the
// lease, so fields may be added but not changed.
type handOverNote struct {
	// Wait is how much longer writes that nobody knows of may land.
	Wait     metav1.Duration          `json:"wait"`
	InFlight []contract.InFlightWrite `json:"unsettled,omitempty"`
}

// text leaves out the prices, or everything, if there is too much to tell.
func (l handOverNote) text() string {
	if len(l.InFlight) > maxInFlight {
		return ""
	}
	text, _ := json.Marshal(l) // every note has a JSON form
	if len(text) > maxNote {
		for i := range l.InFlight {
			l.InFlight[i].Price = nil
		}
		text, _ = json.Marshal(l)
	}
	return string(text)
}

func (r *replica) noteOf(term *election.Term) (l handOverNote) {
	if !term.First && json.Unmarshal([]byte(term.Note), &l) != nil {
		// The last leader's releases are admitted until every API server has the fence.
		return handOverNote{Wait: metav1.Duration{Duration: max(term.Overlap, install.Propagation) + r.WriteTimeout}}
	}
	return l
}

// lead works until the context ends, and returns its note to the next leader.
func (r *replica) lead(ctx context.Context, term *election.Term, fail context.CancelCauseFunc) (note string) {
	r.term.Store(term)
	defer r.term.Store(nil)
	l := r.noteOf(term)
	klog.InfoS("Leading", "term", term.Number, "wait", l.Wait.Duration, "unsettled", len(l.InFlight))
	// These run from the start, so that they can report a leader that never finishes counting.
	duties, endDuties := context.WithCancel(ctx)
	defer endDuties()
	pause := l.Wait.Duration
	r.parts.Go(func() { r.watchHealth(duties, pause) })
	r.parts.Go(func() {
		(&operator.Operator{Kube: r.kube, Client: r.generic, Health: r.health, Installations: r.allInstallations, Deployed: r.Deployed}).Run(duties)
	})
	if r.raiseFence(ctx, term) {
		calm := time.Now().Add(l.Wait.Duration)
		select {
		case <-ctx.Done():
		case <-time.After(l.Wait.Duration):
		}
		l.Wait.Duration = max(time.Until(calm), 0)
		if ctx.Err() == nil {
			var err error
			if l.InFlight, err = r.runGate(ctx, term, l.InFlight); err != nil {
				fail(failure{err})
			}
		}
	}
	klog.InfoS("No longer leading", "term", term.Number, "unsettled", len(l.InFlight))
	return l.text()
}

// raiseFence reports whether the fence stands at this term.
func (r *replica) raiseFence(ctx context.Context, term *election.Term) bool {
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		err := install.RaiseFence(ctx, r.generic, term.Number)
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot fence off the last leader")
		}
		if errors.Is(err, install.ErrDeposed) {
			return false, err
		}
		return err == nil, nil
	}) == nil
}

// runGate counts everything and then releases pods, until the context ends. It returns the writes, its own
// or inherited, that may still land.
func (r *replica) runGate(ctx context.Context, term *election.Term, inherited []contract.InFlightWrite) ([]contract.InFlightWrite, error) {
	ctx, deposed := context.WithCancel(ctx)
	defer deposed()
	factory := informers.NewSharedInformerFactory(r.aaq, 0)
	g, err := gate.New(gate.Options{
		Clients:  watch.Clients{Kube: r.kube, Metadata: r.metadata, Dynamic: r.dynamic, Mapper: r.generic.RESTMapper()},
		Releases: r.releases, Informers: factory, Observer: r.metrics, QueueMetrics: r.metrics.Queues, SocketsDir: r.SocketsDir,
		ServiceAccount:  types.NamespacedName{Namespace: install.Namespace, Name: install.ServiceAccount},
		DecidesOnCreate: r.Gating == install.GatingWebhook, WriteTimeout: r.WriteTimeout, Term: term.Number, Inherited: inherited,
		Rules: rules.Options{Propagation: install.Propagation, Apply: func(_ context.Context, wanted contract.Rules) error {
			err := r.applyRules(ctx, term, wanted)
			if errors.Is(err, install.ErrDeposed) {
				deposed()
			}
			return err
		}},
	})
	if err != nil {
		return inherited, err
	}

	// The gate outlives the context, to see its last writes land. Nothing waits here for it to end: an
	// informer that is backing off takes its time.
	gateLife, stopGate := context.WithCancel(context.WithoutCancel(ctx))
	defer stopGate()
	factory.Start(gateLife.Done())
	r.parts.Go(func() { g.Run(gateLife) })
	select {
	case <-g.Ready():
		klog.InfoS("Everything is counted", "term", term.Number)
		err = r.serveAsLeader(ctx, term, g, factory)
	case <-ctx.Done():
	}
	settling, cancel := context.WithTimeout(gateLife, handOverTime)
	defer cancel()
	var saving sync.WaitGroup
	defer saving.Wait()
	saving.Go(func() { g.SaveRecentUse(settling) })
	return g.Retire(settling), err
}

// serveAsLeader answers admission, and runs all that only a leader does beside the gate, until the context ends.
func (r *replica) serveAsLeader(ctx context.Context, term *election.Term, g *gate.Gate, factory informers.SharedInformerFactory) error {
	reporter, err := report.New(report.Options{
		Snapshots: g.Snapshots, Kube: r.kube, AAQ: r.aaq, Informers: factory, EventRenewal: r.EventRenewal,
		QueueMetrics: r.metrics.Queues,
	})
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	o := newActiveLeader(term, g)
	r.active.Store(o)
	defer r.active.Store(nil)
	g.ReapplyRules() // the certificates may have changed since it began
	defer r.metrics.Follow(g.Snapshots, factory)()
	r.parts.Go(func() { reporter.Run(ctx) })
	r.parts.Go(func() { (&devicerule.Keeper{Kube: r.kube, Berth: r.berth}).Run(ctx) })
	r.parts.Go(func() {
		if err := install.WatchAdmission(ctx, r.metadata, r.Gating, g.ReapplyRules); err != nil {
			klog.ErrorS(err, "Changes to the admission configuration will not be reverted")
		}
	})
	<-ctx.Done()
	o.close()
	return nil
}

// applyRules applies the admission configuration, unless a later leader has.
func (r *replica) applyRules(ctx context.Context, term *election.Term, rules contract.Rules) error {
	if err := install.RaiseFence(ctx, r.generic, term.Number); err != nil {
		return err
	}
	if !term.Holds() {
		return errors.New("the lease has not been renewed")
	}
	set := r.certs.Current()
	token := r.certs.Token(set)
	admission := install.Admission{Gating: r.Gating, Prefix: "/" + token, CABundle: set.Bundle()}
	if !r.Deployed {
		admission.Address = r.Address
	}
	if err := admission.Apply(ctx, r.generic, rules); err != nil {
		return err
	}
	r.certs.Published(set, token)
	return nil
}
