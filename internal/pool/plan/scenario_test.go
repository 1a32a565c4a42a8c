package plan_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/supply"
)

var update = flag.Bool("update", false, "rewrite the scenarios' output")

// TestScenarios plays each file of testdata. Lines with > are commands, and what follows each is its output.
//
//	machines m1 m2 w1     the pool's machines; m is Master and Node, w is Node; m1{YAML} adds fields
//	spec YAML             the other fields of the spec; the default has a virtual IP
//	offer YAML            fields of the source's offer
//	host m1 YAML          fields of a host's facts
//	cluster YAML          fields of the cluster's
//	die, revive, stop, wipe HOST...
//	amnesia m1            its etcd has lost its data, and started as a cluster of one
//	unlock m1             someone gives admin.conf its rights in that cluster
//	apply                 shows each plan and runs it; build shows nothing
//	reset [MACHINE...]
//	until m2 join: TEXT   an apply that is cut off after that part of that step; reset-until likewise
//	cuts                  for the last apply or reset, what more the next does after each cut
//
// Every apply and reset is also cut off after each part of each step, and finished by the next. That
// must end in the same state, in the same cluster, with no more consent.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no scenarios", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := newScenario(t)
			var got strings.Builder
			for line := range strings.Lines(string(text)) {
				if command, is := strings.CutPrefix(line, "> "); is {
					got.WriteString(line)
					for _, output := range s.play(strings.TrimSpace(command)) {
						got.WriteString(output + "\n")
					}
				} else if strings.HasPrefix(line, "#") || line == "\n" {
					got.WriteString(line)
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(got.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(text), got.String()); diff != "" {
				t.Errorf("-want +got (-update rewrites the file):\n%s", diff)
			}
		})
	}
}

type scenario struct {
	testing.TB
	*world
	machines []string
	spec     string
	offer    supply.Offer
	cuts     []string
}

func newScenario(tb testing.TB) *scenario {
	return &scenario{TB: tb, world: &world{Hosts: map[string]*host{}, Clusters: map[string]*cluster{}}, spec: "virtualIP: {address: 10.0.0.100}",
		offer: supply.Offer{BerthImage: "example.com/berth:1", Versions: berth.Versions{Kubernetes: "1.37.2", Containerd: "2.3.0", Runc: "1.4.0", CNI: "1.9.0", Flannel: "0.28.9"}}}
}

func (s *scenario) play(command string) []string {
	verb, rest, _ := strings.Cut(command, " ")
	switch verb {
	case "machines":
		s.machines = strings.Fields(strings.NewReplacer(": ", ":\x00", ", ", ",\x00").Replace(rest))
	case "spec":
		s.spec = rest
	case "offer":
		decode(s, rest, &s.offer)
	case "host":
		name, fields, _ := strings.Cut(rest, " ")
		decode(s, fields, &s.host(name).Host)
	case "cluster":
		decode(s, rest, &s.Clusters[s.live()[0]].Cluster)
	case "die", "revive", "stop", "wipe", "amnesia", "unlock":
		for _, name := range strings.Fields(rest) {
			s.befall(verb, name)
		}
	case "apply":
		return s.everyWay(s.apply()).lines
	case "build":
		if outcome := s.attempt(s.world, s.apply(), nil); !outcome.finished {
			s.Fatalf("the build did not finish:\n%s", strings.Join(outcome.lines, "\n"))
		}
	case "reset":
		return s.everyWay(s.reset(strings.Fields(rest))).lines
	case "until", "reset-until":
		if s.attempt(s.world, map[string]operation{"until": s.apply(), "reset-until": s.reset(nil)}[verb], func(_ int, point string) bool { return point == rest }).cut == "" {
			s.Fatalf("the apply never came to %q", rest)
		}
	case "cuts":
		return s.cuts
	default:
		s.Fatalf("unknown command %q", verb)
	}
	return nil
}

func decode[T any](tb testing.TB, fields string, into *T) {
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), into); err != nil {
		tb.Fatal(err)
	}
}

func (s *scenario) befall(event, name string) {
	switch h := s.host(name); event {
	case "die":
		h.Unreachable, h.Silent = "no route to host", true
	case "revive":
		h.Unreachable, h.Silent = "", false
	case "stop":
		h.Active = without(h.Active, facts.Kubelet, facts.Containerd)
	case "wipe":
		delete(s.Hosts, name)
		s.host(name)
	case "amnesia":
		h.Store = "empty"
		s.Clusters[h.Store] = &cluster{Locked: true, Cluster: facts.Cluster{Members: []facts.Member{{ID: h.Seat, Name: name}}}}
	case "unlock":
		s.Clusters[h.Store].Locked = false
	}
}

func (s *scenario) pool() *berth.Pool {
	var machines []string
	for _, word := range s.machines {
		name, more, _ := strings.Cut(strings.TrimSuffix(strings.ReplaceAll(word, "\x00", " "), "}"), "{")
		if !strings.Contains(more, "roles") {
			more = "roles: " + map[byte]string{'m': "[Master, Node]", 'w': "[Node]"}[name[0]] + ", " + more
		}
		machines = append(machines, fmt.Sprintf("{host: %s, %s}", name, more))
	}
	file, err := poolfile.Parse("pool.yaml", fmt.Appendf(nil, "apiVersion: berth.dev/v1alpha1\nkind: Pool\nspec: {machines: [%s], %s}\n", strings.Join(machines, ", "), s.spec))
	if err != nil {
		s.Fatal(err)
	}
	return file.Pool
}

type operation struct {
	pool   *berth.Pool
	decide func(*facts.Pool) *plan.Plan
}

func (s *scenario) apply() operation {
	pool := s.pool()
	return operation{pool, func(seen *facts.Pool) *plan.Plan { return plan.Apply(pool, s.offer, seen) }}
}

func (s *scenario) reset(named []string) operation {
	pool := s.pool()
	return operation{pool, func(seen *facts.Pool) *plan.Plan { return plan.Erase(pool, seen, named) }}
}

type outcome struct {
	lines []string
	// ran has the steps that ended, and harmed the machines for which consent was asked.
	ran, harmed []string
	cut         string
	finished    bool
}

// attempt plans and runs until nothing is left, or until cut says so.
func (s *scenario) attempt(w *world, op operation, cut func(effects int, point string) bool) (o outcome) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			o.lines = append(o.lines, "failed: "+string(cause))
		default:
			panic(cause)
		}
	}()
	effects := 0
	for round := range 5 {
		seen, store := w.look(op.pool)
		next := op.decide(seen)
		for _, warning := range plan.Lines(next.Warnings) {
			if line := "warning: " + warning; !slices.Contains(o.lines, line) {
				o.lines = append(o.lines, line)
			}
		}
		for _, problem := range plan.Lines(next.Problems) {
			o.lines = append(o.lines, "refused: "+problem)
		}
		if len(next.Stages) == 0 {
			if o.finished = len(next.Problems) == 0; o.finished && round == 0 {
				o.lines = append(o.lines, "nothing to do")
			}
			return o
		}
		var asked []string
		for _, step := range next.Steps() {
			if step.Destroys {
				asked = with(asked, step.Machine)
			}
		}
		if o.lines, o.harmed = append(o.lines, next.Lines()...), with(o.harmed, asked...); len(asked) > 0 {
			o.lines = append(o.lines, "consent for "+strings.Join(asked, ", "))
		}
		r := &run{w, next, store}
		for _, step := range next.Steps() {
			name := strings.Join(strings.Fields(fmt.Sprint(step.Machine, " ", step.Action, " ", step.Component, step.Part)), " ")
			for _, effect := range r.effects(step) {
				s.checked(r, name, effect)
				if effects++; effect.name == "done" {
					o.ran = append(o.ran, name)
				}
				if cut != nil && cut(effects, name+": "+effect.name) {
					o.cut = name + ": " + effect.name
					return o
				}
			}
		}
	}
	s.Fatalf("five plans were not enough:\n%s", strings.Join(o.lines, "\n"))
	return o
}

// checked holds every moment to the promises: one cluster, which keeps its quorum unless it is being erased.
func (s *scenario) checked(r *run, step string, e effect) {
	before := r.live()
	e.do()
	after := r.live()
	if len(after) > max(1, len(before)) && r.Clusters["empty"] == nil {
		s.Errorf("%s (%s) made a second cluster", step, e.name)
	}
	for _, store := range without(before, after...) {
		for name, h := range r.Hosts {
			if r.Clusters[store].Joined && h.Store == store && h.In(facts.Joined) {
				s.Errorf("%s (%s) cost %s its quorum", step, e.name, name)
			}
		}
	}
}

func (s *scenario) everyWay(op operation) outcome {
	start := clone(s.world)
	whole := s.attempt(s.world, op, nil)
	s.cuts = nil
	for at := 1; whole.finished; at++ {
		w := clone(start)
		first := s.attempt(w, op, func(effects int, _ string) bool { return effects == at })
		if first.cut == "" {
			break
		}
		valued := slices.DeleteFunc(w.live(), func(store string) bool { return !w.Clusters[store].Joined || !s.quorum(store) })
		next := s.attempt(w, op, nil)
		if diff := cmp.Diff(s.outcome(), w.outcome()); !next.finished || diff != "" {
			s.Fatalf("cut after %q, the next did not finish the work:\n%s\n%s", first.cut, strings.Join(next.lines, "\n"), diff)
		}
		if more := without(next.harmed, whole.harmed...); len(more) > 0 {
			s.Errorf("cut after %q, the next needs consent for %v", first.cut, more)
		}
		if len(without(valued, w.live()...)) > 0 {
			s.Errorf("cut after %q, the next replaced the cluster", first.cut)
		}
		extra := slices.Concat(first.ran, next.ran)
		for _, step := range whole.ran {
			if i := slices.Index(extra, step); i >= 0 {
				extra = slices.Delete(extra, i, i+1)
			}
		}
		if len(extra) == 0 {
			extra = []string{"goes on"}
		}
		s.cuts = append(s.cuts, first.cut+" -> "+strings.Join(extra, ", "))
	}
	return whole
}
