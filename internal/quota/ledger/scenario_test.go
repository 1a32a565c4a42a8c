package ledger_test

import (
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
//	quota [NS/]NAME KEY=N... [strict] [require] [only-terminating]
//	unquota [NS/]NAME
//	wait|run NS/POD KEY=N... [priority=N] [terminating] [unstated] [grouped] [urgent] [doubted] [about:KEY] [shares:NAME] [owned] [expected]    observe a new version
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
}

func (p *player) play(line string) {
	if strings.HasPrefix(line, "> ") {
		return
	}
	p.out.WriteString(line)
	if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
		p.command(words[0], words[1], words[2:])
	}
	for _, r := range p.Decide() {
		p.reserved[r.ID] = r
		fmt.Fprintf(&p.out, "> release %s/%s\n", r.ID.Namespace, r.ID.Name)
	}
}

func (p *player) command(verb, subject string, args []string) {
	namespace, name, namespaced := strings.Cut(subject, "/")
	if !namespaced {
		namespace, name = "", subject
	}
	quota, id := ledger.QuotaID{Namespace: namespace, Name: name}, ledger.ID{Resource: "pods", Namespace: namespace, Name: name}
	has := func(flag string) bool { return slices.Contains(args, flag) }
	amounts, priority := p.amounts(args)
	cost := ledger.Cost{Scope: ledger.Scope{Pod: true, Terminating: has("terminating")}, Price: ledger.NewPrice(amounts)}
	if has("unstated") {
		cost.Unstated = []ledger.Key{"cpu"}
	}
	if has("grouped") {
		cost.Instance = "vm"
	}
	if has("owned") {
		cost.Owner = "service"
	}
	var about ledger.KeyFilter
	for _, arg := range args {
		if name, found := strings.CutPrefix(arg, "shares:"); found {
			price := ledger.NewPrice(ledger.Amounts{"gpu": amounts["gpu"]})
			cost.Price, cost.Claims = cost.Price.Minus(price), []ledger.Claim{{Name: name, Price: price}}
		} else if key, found := strings.CutPrefix(arg, "about:"); found {
			about = ledger.KeyFilter(key)
		}
	}

	switch verb {
	case "namespace":
		p.SetNamespace(subject, !has("ungated"), args)
	case "quota":
		q := ledger.Quota{ID: quota, Hard: amounts, Strict: has("strict"), RequireRequests: has("require")}
		if has("only-terminating") {
			q.Covers = func(s ledger.Scope) bool { return s.Terminating }
		}
		p.SetQuota(q)
	case "unquota":
		p.DeleteQuota(quota)
	case "wait", "run":
		object := ledger.Object{ID: id, Cost: cost, Waiting: verb == "wait", Priority: priority, Urgent: has("urgent"), UnknownKeys: about, Placeholder: has("expected")}
		if has("doubted") {
			object.Unknown = "no answer"
		}
		p.observe(object)
	case "land":
		p.observe(ledger.Object{ID: id, Cost: p.objects[id].Cost})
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

func (p *player) amounts(args []string) (amounts ledger.Amounts, priority int32) {
	amounts = ledger.Amounts{}
	for _, arg := range args {
		key, value, isPair := strings.Cut(arg, "=")
		if !isPair {
			continue
		}
		n, err := strconv.ParseUint(value, 10, 64)
		if err != nil {
			p.Fatal(err)
		}
		if key == "priority" {
			priority = int32(n)
		} else {
			amounts[ledger.Key(key)] = ledger.Units(n)
		}
	}
	return amounts, priority
}

func (p *player) observe(object ledger.Object) {
	p.revision++
	object.Version = ledger.Version{UID: object.ID.Namespace + "/" + object.ID.Name, Revision: p.revision}
	p.objects[object.ID] = object
	p.Observe(object)
}

func describe(r *ledger.Reason) string {
	text := fmt.Sprint(r.Kind, " ", r.Quota.Name, " ", r.Ahead.Name, r.Refusal, r.Unknown.ID.Name, " ", r.Unknown.Why)
	for _, key := range r.Unstated {
		text += " " + string(key)
	}
	for _, f := range r.Decisive() {
		text += fmt.Sprintf(" (%s asks %s, %s of %s free)", f.Key, f.Ask, f.Free(), f.Hard)
	}
	return strings.Join(strings.Fields(text), " ")
}
