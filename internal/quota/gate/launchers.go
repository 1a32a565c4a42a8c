package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/vm"
)

const (
	lookupWorkers  = 8
	lookupInterval = time.Second
	// instanceGrace is how long a launcher waits for an instance that does not exist.
	instanceGrace = 10 * time.Second

	staleInstance = "the latest state of its VirtualMachineInstance has not been seen"
)

// A machine names one VirtualMachineInstance.
type machine struct {
	types.NamespacedName
	uid types.UID
}

func (r *record) machine() machine {
	return machine{types.NamespacedName{Namespace: r.Namespace, Name: r.launcher.Name}, r.launcher.UID}
}

// A launch is what the gate has learned about a launcher.
//
// Instances have their own watch, which may be behind that of pods. So before a launcher is priced on
// an instance that is missing, or that a hot-plug may just have changed, the API server is asked.
type launch struct {
	machine machine
	seen    time.Time
	// stored is a revision that the instance had after the pod was created, or zero.
	stored uint64
	// orphaned is set once the instance is known to be gone.
	orphaned bool
	// looking is set while the pod is among the lookups.
	looking bool

	bill  *vm.Bill
	built *vm.Build
}

func (g *Gate) followLauncher(p *pod) {
	if p.launch != nil && (p.launcher == nil || p.machine() != p.launch.machine) {
		g.dropLauncher(p)
	}
	if p.launcher == nil {
		return
	}
	if p.launch == nil {
		p.launch = &launch{machine: p.machine(), seen: time.Now()}
		g.launchers.put(p.launch.machine, p.Name, p)
	}
	if p.launch.built == nil && p.receipt != nil {
		p.launch.built = p.receipt.Guest
	}
}

func (g *Gate) dropLauncher(p *pod) {
	if l := p.launch; l != nil {
		p.launch = nil
		g.launchers.remove(l.machine, p.Name)
		g.priceMachine(l.machine)
	}
}

func (g *Gate) loseMachine(m machine) {
	for _, p := range g.launchers[m] {
		p.launch.orphaned = true
	}
	g.endHotPlugs(m, func(*hotPlug) bool { return true })
}

func (g *Gate) priceMachines() {
	for m := range g.launchers {
		g.priceMachine(m)
	}
}

func (g *Gate) priceMachine(m machine) {
	// If several end at once, the room of the last is kept. The order makes that the same one each time.
	pods := slices.SortedFunc(maps.Values(g.launchers[m]), func(a, b *pod) int {
		return cmp.Or(cmp.Compare(a.object.Created, b.object.Created), cmp.Compare(a.Name, b.Name))
	})
	for i, bill := range g.bills(g.instance(m), pods) {
		p := pods[i]
		if p.launch.bill = bill; bill != nil && !p.object.Waiting {
			p.launch.built = bill.Built
		}
		doubt, lookUp := g.launchDoubt(p)
		if lookUp && !p.launch.looking {
			p.launch.looking = true
			g.lookups.Add(p)
		}
		g.observe(p, bill, doubt)
	}
}

// instance returns nil if the watch does not show a machine.
func (g *Gate) instance(m machine) *vm.Instance {
	if instance := g.kubeVirt.instances[m.NamespacedName]; instance != nil && instance.Version.UID == string(m.uid) {
		return instance
	}
	return nil
}

// bills prices the launchers of an instance. Those that count as ordinary pods get nil.
func (g *Gate) bills(instance *vm.Instance, pods []*pod) []*vm.Bill {
	if instance == nil || instance.Problem != "" || g.settings.VMMode == aaq.IgnoreVmiCalculator {
		return make([]*vm.Bill, len(pods))
	}
	members := make([]vm.Member, len(pods))
	for i, p := range pods {
		_, failed := g.kubeVirt.failed[p.launcher.Migration]
		members[i] = vm.Member{Launcher: p.launcher, Object: p.object, Overdue: p.overdue, MigrationFailed: failed, Built: p.launch.built}
	}
	return vm.Rules{Mode: g.settings.VMMode, Platform: g.kubeVirt.platform}.Bills(instance, members)
}

// launchDoubt says why a launcher cannot be priced yet, and whether asking the API server would help.
func (g *Gate) launchDoubt(p *pod) (doubt string, lookUp bool) {
	l, instance := p.launch, g.instance(p.launch.machine)
	switch {
	case g.settings.VMMode == aaq.IgnoreVmiCalculator || !p.charged() || p.finished || instance == nil && l.orphaned:
		return "", false
	case instance == nil:
		return "its VirtualMachineInstance has not been seen", true
	case instance.Problem != "":
		return instance.Problem, false
	case p.object.Waiting && p.launcher.Migration != "" && !l.current(instance):
		return staleInstance, true
	case p.object.Waiting && len(g.kubeVirt.hotPlugs[l.machine]) > 0:
		return staleInstance, false
	default:
		return "", false
	}
}

// current reports whether an instance is known to be no older than the launcher.
func (l *launch) current(instance *vm.Instance) bool {
	return l.stored != 0 && instance != nil && instance.Version.Revision >= l.stored
}

// lookUp asks the API server about a launcher's instance, for as long as the launcher needs it.
func (g *Gate) lookUp(ctx context.Context, p *pod) {
	var l *launch
	g.update(func() {
		if p.launch != nil {
			if _, p.launch.looking = g.launchDoubt(p); p.launch.looking {
				l = p.launch
			}
		}
	})
	if l == nil {
		return
	}
	defer g.lookups.AddAfter(p, lookupInterval)
	revision, err := g.storedRevision(ctx, l.machine)
	if err != nil {
		klog.ErrorS(err, "Cannot price a launcher, and will try again")
		return
	}
	g.update(func() {
		if l.stored == 0 {
			l.stored = revision
		}
		l.orphaned = l.orphaned || revision == 0 && (!p.object.Waiting || time.Since(l.seen) > instanceGrace)
		g.priceMachine(l.machine)
	})
}

// storedRevision returns the revision of a machine's instance, or zero if there is none.
func (g *Gate) storedRevision(ctx context.Context, m machine) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stored, err := g.store.version(ctx, vm.Instances, m.Namespace, m.Name)
	if err != nil {
		return 0, fmt.Errorf("read VirtualMachineInstance %s: %w", m.NamespacedName, err)
	}
	if stored.UID != string(m.uid) {
		return 0, nil
	}
	return stored.Revision, nil
}
