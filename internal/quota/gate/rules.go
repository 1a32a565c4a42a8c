package gate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// Rules is the part of the admission configuration that follows the cluster's quotas and settings.
type Rules struct {
	GatedNamespaces metav1.LabelSelector
	// Counted has the resources, other than pods, that a cluster quota counts.
	Counted []schema.GroupResource
	// KubeVirtNamespace is that of the service account which creates launchers.
	KubeVirtNamespace string
	// Sidecars is whether there are sidecar evaluators, by which any change to a pod may raise its price.
	Sidecars bool
	// Claims is whether any quota limits DRA devices.
	Claims bool
	// NearMaxWaiting has, in order, the namespaces in which too many pods may soon wait.
	NearMaxWaiting []string
}

// sendMore reports whether the rules send writes to a quota's checks that others do not.
func (r Rules) sendMore(others Rules) bool {
	return r.Claims && !others.Claims ||
		slices.ContainsFunc(r.Counted, func(resource schema.GroupResource) bool { return !slices.Contains(others.Counted, resource) })
}

// armed is an answer of keepArmed.
type armed struct {
	// inForce is when the rules can be relied on.
	inForce time.Time
	err     error
}

// arming carries requests to keepArmed.
type arming struct {
	wanted chan struct{}
	// held has the checks of recent writes to quotas, and waiting has the writes that need an answer.
	// The gate's lock guards both.
	held    map[*checks]bool
	waiting []chan<- armed
	// disturbed is set when the API server may not have what was last armed: after a failure, or a
	// change by others.
	disturbed atomic.Bool
}

// want has the rules brought up to date soon.
func (a *arming) want() { signal(a.wanted) }

// armFor returns when the given checks are in force. They stay so for as long as a write may take, so
// that one which meets a conflict and is tried again does not wait twice.
func (g *Gate) armFor(ctx context.Context, c checks) error {
	answer := make(chan armed, 1)
	g.mu.Lock()
	g.arming.held[&c], g.arming.waiting = true, append(g.arming.waiting, answer)
	g.mu.Unlock()
	g.arming.want()
	defer func() {
		time.AfterFunc(g.options.Lapse, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			delete(g.arming.held, &c)
			g.arming.want()
		})
	}()

	var result armed
	select {
	case result = <-answer:
	case <-ctx.Done():
		return ctx.Err()
	}
	if result.err != nil {
		return result.err
	}
	if !sleep(ctx, time.Until(result.inForce)) {
		return ctx.Err()
	}
	return nil
}

// Rearm has the admission configuration applied again, even if the rules have not changed.
func (g *Gate) Rearm() {
	g.arming.disturbed.Store(true)
	g.arming.want()
}

// keepArmed makes the admission configuration, and the counters behind it, follow the rules. One round
// answers all writes that came before it: a round takes many requests, and a webhook has ten seconds.
func (g *Gate) keepArmed(ctx context.Context) {
	defer g.keepCounters(ctx, nil)
	var (
		applied Rules
		inForce time.Time
	)
	for g.arming.want(); ; {
		select {
		case <-ctx.Done():
			return
		case <-g.arming.wanted:
		}
		g.mu.Lock()
		waiting := g.arming.waiting
		g.arming.waiting = nil
		g.mu.Unlock()
		var err error
		if rules := g.rules(); g.arming.disturbed.Swap(false) || !equality.Semantic.DeepEqual(rules, applied) {
			g.keepCounters(ctx, rules.Counted)
			if err = g.options.Arm(ctx, rules); err != nil && ctx.Err() == nil {
				rules = Rules{}
				g.arming.disturbed.Store(true)
				klog.ErrorS(err, "Cannot configure admission, and will try again")
				time.AfterFunc(time.Second, g.arming.want)
			}
			if rules.sendMore(applied) {
				inForce = time.Now().Add(g.options.Uptake)
			}
			applied = rules
		}
		for _, answer := range waiting {
			answer <- armed{inForce, err}
		}
	}
}

func (g *Gate) rules() Rules {
	g.mu.Lock()
	defer g.mu.Unlock()
	rules := Rules{GatedNamespaces: g.settings.GatedNamespaces, KubeVirtNamespace: g.kubeVirt.namespace(), Sidecars: g.settings.Sidecars > 0}
	rules.NearMaxWaiting = g.waitingLimits.namespaces()
	for _, quota := range g.quotas {
		rules.Claims = rules.Claims || g.limitsDevices(quota.Spec.ResourceQuotaSpec)
	}
	add := func(c *checks) {
		rules.Counted, rules.Claims = append(rules.Counted, c.counts...), rules.Claims || c.claims
	}
	for c := range g.arming.held {
		add(c)
	}
	for _, list := range g.announcements {
		for _, a := range list {
			add(&a.checks)
		}
	}
	for _, quota := range g.clusterQuotas {
		rules.Counted, rules.Claims = append(rules.Counted, countedBy(quota.object.Spec.Quota)...), rules.Claims || g.limitsDevices(quota.object.Spec.Quota)
	}
	slices.SortFunc(rules.Counted, func(a, b schema.GroupResource) int { return cmp.Compare(a.String(), b.String()) })
	rules.Counted = slices.Compact(rules.Counted)
	return rules
}

func (g *Gate) limitsDevices(spec corev1.ResourceQuotaSpec) bool {
	for key := range spec.Hard {
		if g.devices.catalog.Charges(ledger.Key(key)) {
			return true
		}
	}
	return false
}

// keepCounters runs a counter for each given resource, and no other.
func (g *Gate) keepCounters(ctx context.Context, counted []schema.GroupResource) {
	g.mu.Lock()
	unwanted := maps.Clone(g.counters)
	clear(g.counters)
	for _, resource := range counted {
		if g.counters[resource] = unwanted[resource]; unwanted[resource] == nil {
			g.counters[resource] = g.startCounter(ctx, resource)
		}
		delete(unwanted, resource)
	}
	g.mu.Unlock()
	for _, c := range unwanted {
		c.stop()
	}
}
