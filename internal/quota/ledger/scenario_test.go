package ledger_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

var update = flag.Bool("update", false, "rewrite the expected lines of the scenario files")

// TestScenarios plays each file in testdata. A line is a comment, a command, or, after "> ", what
// the command before it must print. The ledger decides after every command.
//
//	namespace NS [ungated] [CLUSTER-QUOTA...]
//	quota [NS/]NAME KEY=N... [strict|fair] [reserve-after=SECONDS] [require] [only-terminating]
//	    [guaranteed.KEY=N...] [weight=N] [half-life=SECONDS] [minimum-run=SECONDS] [only:KIND]
//	nodes KIND:PODS...    how many more pods each kind of node could take
//	unquota [NS/]NAME
//	wait|run NS/POD KEY=N... [priority=N] [terminating] [unstated] [grouped] [urgent] [doubted] [about:KEY] [shares:NAME] [owned[:OWNER]] [expected]    observe a new version
//	    [service] [child] [lasts=SECONDS] [ends=TIME] [by:CONTROLLER] [in:GANG[/ROLE]] [timed-out] [preemptible] [age=SECONDS]
//	    [on:KIND,...]    where it runs or may go; also for gang and land
//	delete NS/POD [grace=SECONDS]    it holds its room until it is gone
//	spare NS/POD    cancel the last eviction, which was refused for this pod
//	gang NS/NAME ROLE:MIN[:later]... [KEY=N...] [together] [may-split] [replaced] [paused]    the keys are the cost of an absent member
//	adopt NS/NAME [recent] [leaving:POD...] [then:GANG...]    the pods are its terminating ones
//	latest-start NS/POD    print it, or 0 if there is none
//	at TIME
//	hold|go    stop deciding after each command, and start again
//	reserve|yields NS/POD KEY=N... [terminating] [owned]
//	keep NS/NAME KEY=N... [shares:NAME]    keep room for the owner of the pods that are owned
//	give-up NS/NAME
//	terminate NS
//	land|cancel|refuse|retry|gone NS/POD
//	queue NS
//	used [NS/]NAME
//
// With shares:NAME, the amount of gpu is that of a share.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			p := player{T: t, Ledger: ledger.New(), objects: map[ledger.ID]ledger.Object{}, reserved: map[ledger.ID]ledger.Hold{}}
			for line := range strings.Lines(string(want)) {
				p.play(line)
			}
			if *update {
				if err := os.WriteFile(file, []byte(p.out.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if p.out.String() != string(want) {
				t.Errorf("got:\n%s\nwant:\n%s", &p.out, want)
			}
		})
	}
}

type player struct {
	*testing.T
	*ledger.Ledger
	out      strings.Builder
	revision uint64
	objects  map[ledger.ID]ledger.Object
	reserved map[ledger.ID]ledger.Hold
	now      int64
	held     bool
	eviction ledger.Eviction
}

func (p *player) play(line string) {
	if strings.HasPrefix(line, "> ") {
		return
	}
	p.out.WriteString(line)
	if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
		words = append(words, "")
		p.command(words[0], words[1], words[2:])
	}
	if p.held {
		return
	}
	for _, r := range p.Decide() {
		p.reserved[r.ID] = r
		fmt.Fprintf(&p.out, "> release %s/%s\n", r.ID.Namespace, r.ID.Name+spelled(r))
	}
	for _, p.eviction = range p.TakeEvictions() {
		for _, victim := range p.eviction.Victims {
			fmt.Fprintf(&p.out, "> evict %s for %s\n", nameOf(victim), nameOf(p.eviction.For))
		}
	}
}

func spelled(r ledger.Hold) string {
	switch n, _ := r.Narrowing(); {
	case n.Requires != "":
		return " for " + string(n.Requires)
	case n.Avoids != "":
		return " away from " + string(n.Avoids)
	}
	return ""
}

func nameOf(w ledger.Workload) string {
	if w.Gang != "" {
		return fmt.Sprintf("%s/%s (%d pods)", w.Namespace, w.Gang, len(w.Pods))
	}
	return w.Namespace + "/" + w.Pods[0].Name
}

func (p *player) adopt(namespace, name string, args []string) {
	begun := []ledger.BegunGang{{Namespace: namespace, Name: name, Recent: slices.Contains(args, "recent")}}
	for _, arg := range args {
		if pod, found := strings.CutPrefix(arg, "leaving:"); found {
			id := ledger.ID{Resource: "pods", Namespace: namespace, Name: pod}
			begun[0].Terminating = append(begun[0].Terminating, ledger.FormerMember{ID: id})
		} else if gang, found := strings.CutPrefix(arg, "then:"); found {
			begun = append(begun, ledger.BegunGang{Namespace: namespace, Name: gang})
		}
	}
	p.AdoptGangs(begun)
}

func (p *player) command(verb, subject string, args []string) {
	namespace, name, namespaced := strings.Cut(subject, "/")
	if !namespaced {
		namespace, name = "", subject
	}
	quota, id := ledger.QuotaID{Namespace: namespace, Name: name}, ledger.ID{Resource: "pods", Namespace: namespace, Name: name}
	has := func(flag string) bool { return slices.Contains(args, flag) }
	amounts, numbers := p.amounts(args)
	cost := ledger.Cost{Scope: ledger.Scope{Pod: true, Terminating: has("terminating"), Preemptible: has("preemptible")}, Price: ledger.NewPrice(amounts)}
	cost.Lifetime = ledger.Lifetime{Service: has("service"), Child: has("child"), Lasts: numbers["lasts"], Ends: numbers["ends"]}
	if has("unstated") {
		cost.Unstated = []ledger.Key{"cpu"}
	}
	if has("grouped") {
		cost.Instance = "vm"
	}
	if has("owned") {
		cost.Owner = "service"
	}
	var (
		about      ledger.KeyFilter
		member     *ledger.Member
		controller string
		nodes      ledger.NodeLabels
	)
	for _, arg := range args {
		if name, found := strings.CutPrefix(arg, "shares:"); found {
			price := ledger.NewPrice(ledger.Amounts{"gpu": amounts["gpu"]})
			cost.Price, cost.Claims = cost.Price.Minus(price), []ledger.Claim{{Name: name, Price: price}}
		} else if key, found := strings.CutPrefix(arg, "about:"); found {
			about = ledger.KeyFilter(key)
		} else if gang, found := strings.CutPrefix(arg, "in:"); found {
			member = &ledger.Member{}
			member.Gang, member.Role, _ = strings.Cut(gang, "/")
		} else if name, found := strings.CutPrefix(arg, "by:"); found {
			controller = name
		} else if name, found := strings.CutPrefix(arg, "owned:"); found {
			cost.Owner = name
		} else if kinds, found := strings.CutPrefix(arg, "on:"); found {
			cost = onKinds(cost, verb != "run", strings.Split(kinds, ",")...)
		} else if kind, found := strings.CutPrefix(arg, "only:"); found {
			nodes = ledger.NodeLabels("k=" + kind)
		}
	}

	switch verb {
	case "namespace":
		p.SetNamespace(subject, !has("ungated"), args)
	case "quota":
		q := newQuota(quota, amounts, numbers, has)
		q.Nodes = nodes
		p.SetQuota(q)
	case "nodes":
		free := freePods{}
		for _, arg := range append(args, subject) {
			if kind, pods, found := strings.Cut(arg, ":"); found {
				free[kind] = int(p.number(pods))
			}
		}
		p.SetNodes(free)
		p.NodesChanged()
	case "unquota":
		p.DeleteQuota(quota)
	case "wait", "run":
		object := ledger.Object{ID: id, Cost: cost, Waiting: verb == "wait", Urgent: has("urgent"), UnknownKeys: about, Placeholder: has("expected")}
		object.Priority, object.Created, object.Member, object.Controller, object.TimedOut = int32(numbers["priority"]), p.now-numbers["age"], member, controller, has("timed-out")
		if has("doubted") {
			object.Unknown = "no answer"
		}
		p.observe(object)
	case "land":
		held := p.objects[id].Cost
		held.Scope.Avoids, held.Shape = cost.Scope.Avoids, nil
		p.observe(ledger.Object{ID: id, Cost: held, Member: p.objects[id].Member})
	case "delete":
		object := p.objects[id]
		object.Member, object.GoneBy = nil, p.now+cmp.Or(numbers["grace"], 30)
		p.observe(object)
	case "spare":
		p.CancelEviction(p.eviction, id)
	case "gang":
		gang := ledger.Gang{Together: has("together"), MaySplit: has("may-split"), Replaced: has("replaced"), KeepFor: 15 * 60}
		if has("paused") {
			gang.Paused = "suspended"
		}
		for _, arg := range args {
			if parts := strings.Split(arg, ":"); len(parts) > 1 && parts[0] != "on" {
				gang.Roles = append(gang.Roles, ledger.Role{Name: parts[0], Min: int(p.number(parts[1])), Later: len(parts) > 2, Cost: cost})
			}
		}
		p.SetGang(namespace, name, gang)
	case "adopt":
		p.adopt(namespace, name, args)
	case "at":
		p.advance(p.number(subject))
	case "hold", "go":
		p.held = verb == "hold"
	case "reserve":
		r, reason := p.TakeRoom(id, ledger.Version{UID: subject, Revision: p.objects[id].Version.Revision}, cost)
		if reason != nil {
			fmt.Fprintf(&p.out, "> deny: %s\n", describe(reason))
		} else {
			p.reserved[id] = r
		}
	case "yields":
		fmt.Fprintf(&p.out, "> %t\n", p.Yields(id, ledger.Version{UID: subject}, cost) != nil)
	case "keep":
		p.Keep(namespace, "service", name, cost)
	case "give-up":
		p.GiveUp(namespace, "service", name)
	case "terminate":
		p.SetTerminating(subject, true)
	case "cancel":
		p.Cancel(p.reserved[id])
	case "refuse":
		p.Refuse(p.reserved[id], "denied by policy")
	case "retry":
		p.Retry(p.reserved[id])
	case "gone":
		p.Forget(id)
	case "latest-start":
		fmt.Fprintf(&p.out, "> %d\n", p.Outlook(id).LatestStart)
	case "queue":
		waiters := p.Waiters(subject)
		ledger.Sort(waiters)
		for _, w := range waiters {
			fmt.Fprintf(&p.out, "> %s: %s\n", w.Name, describe(w.Reason))
		}
	case "used":
		used := p.Usage(quota).Used
		for _, key := range slices.Sorted(maps.Keys(used)) {
			fmt.Fprintf(&p.out, "> %s=%s\n", key, used[key])
		}
	default:
		p.Fatalf("unknown command %q", verb)
	}
}

func newQuota(id ledger.QuotaID, amounts ledger.Amounts, numbers map[string]int64, has func(string) bool) ledger.Quota {
	q := ledger.Quota{
		IsDevice: isGPU,
		ID:       id, Hard: ledger.Amounts{}, Guaranteed: ledger.Amounts{}, RequireRequests: has("require"),
		Weight: float64(numbers["weight"]), HalfLife: numbers["half-life"], MinimumRun: numbers["minimum-run"],
	}
	for key, amount := range amounts {
		if name, found := strings.CutPrefix(string(key), "guaranteed."); found {
			q.Guaranteed[ledger.Key(name)] = amount
		} else {
			q.Hard[key] = amount
		}
	}
	if has("strict") {
		q.Order = ledger.Strict
	} else if has("fair") {
		q.Order, q.ReserveAfter = ledger.Fair, numbers["reserve-after"]
	}
	if has("only-terminating") {
		q.Covers, q.Scopes = func(s ledger.Scope) bool { return s.Terminating }, "terminating"
	}
	return q
}

// advance goes to a time through each of the ledger's timers on the way.
func (p *player) advance(to int64) {
	for next, set := p.NextTimer(); set && next < to; next, set = p.NextTimer() {
		p.SetTime(next)
		p.play("")
	}
	p.now = to
	p.SetTime(to)
}

func (p *player) number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		p.Fatal(err)
	}
	return n
}

func (p *player) amounts(args []string) (amounts ledger.Amounts, numbers map[string]int64) {
	amounts, numbers = ledger.Amounts{}, map[string]int64{}
	for _, arg := range args {
		switch key, value, isPair := strings.Cut(arg, "="); {
		case !isPair:
		case slices.Contains([]string{"priority", "reserve-after", "lasts", "ends", "weight", "half-life", "minimum-run", "grace", "age"}, key):
			numbers[key] = p.number(value)
		default:
			amounts[ledger.Key(key)] = ledger.Units(uint64(p.number(value)))
		}
	}
	return amounts, numbers
}

func (p *player) observe(object ledger.Object) {
	p.revision++
	if !object.Waiting {
		object.Started = cmp.Or(object.Started, p.now)
	}
	object.Version = ledger.Version{UID: object.ID.Namespace + "/" + object.ID.Name, Revision: p.revision}
	p.objects[object.ID] = object
	p.Observe(object)
}

func describe(r *ledger.Reason) string {
	text := fmt.Sprint(r.Kind, " ", r.Quota.Name, " ", r.Ahead.Name, r.Refusal, r.Unknown.ID.Name, " ", r.Unknown.Why)
	if r.Kind == ledger.Incomplete {
		text += fmt.Sprint(" ", r.Gang.Present, " of ", r.Gang.Size)
	}
	for _, key := range r.Unstated {
		text += " " + string(key)
	}
	for _, f := range r.Decisive() {
		text += fmt.Sprintf(" (%s asks %s, %s of %s free)", f.Key, f.Ask, f.Free(), f.Hard)
	}
	if r.Kind == ledger.NotPreemptible {
		text += fmt.Sprintf(" (%s not guaranteed to others, at most %s)", r.Unlent.Free, r.Unlent.Most)
	}
	if r.OtherNodesFull {
		text += " and no other node has room"
	}
	if r.Guarantee.Name != "" {
		text += fmt.Sprint(" within the guarantee of ", r.Guarantee.Name, " ", r.Blocked)
	}
	return strings.Join(strings.Fields(text), " ")
}

func isGPU(key ledger.Key) bool { return key == "gpu" }
