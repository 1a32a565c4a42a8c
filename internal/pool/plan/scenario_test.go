package plan_test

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

	gocmp "github.com/google/go-cmp/cmp"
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
//	file NAME TEXT        a file beside the pool file, with \n between its lines
//	unreached NODE...     no pod reaches those of these Nodes, until an unreached without them
//	offer YAML            fields of the source's offer
//	host m1 YAML          fields of a host's facts
//	cluster YAML          fields of the cluster's
//	die, revive, stop, wipe HOST...
//	amnesia m1            its etcd has lost its data, and started as a cluster of one
//	unlock m1             someone gives admin.conf its rights in that cluster
//	lock m1               its API server runs, and is of no use until its manifest is written anew
//	days N                they pass, and no kubelet renews its certificate
//	ahead m1              its etcd has more of the log
//	store NAME            a user makes an object; objects lists them
//	cordon, hold NODE...  a person cordons it; a disruption budget holds a pod of it, until a hold without it
//	unconnected NODE      flannel does not come up on it until it is waited for
//	rollout YAML          how the next applies upgrade, and whether they and resets take a backup
//	neighbor ADDRESS      a device with that hardware address has the virtual IP, until a neighbor without one
//	apply                 shows each plan and runs it; build shows nothing
//	reset [MACHINE...], backup, restore [NUMBER], recover [MACHINE], renew, reboot [MACHINE...]
//	virtual-ip m1         it holds the virtual IP; without a name, says who does
//	boots                 how often each host has rebooted
//	until m2 join: TEXT   an apply that is cut off after that part of that step; reset-until and the others likewise
//	cuts                  for the last operation, what more the next does after each cut
//	security              how the Secrets are stored, and what status says that the cluster lacks
//	versions, aside       what each host runs; whose etcd data it keeps
//
// Every operation is also cut off after each part of each step, and finished by the next. That must end
// in the same state, in the same cluster, with no more consent.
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
			} else if diff := gocmp.Diff(string(text), got.String()); diff != "" {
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
	files    map[string][]byte
	offer    supply.Offer
	rollout  plan.Rollout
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
	case "file":
		s.writeFile(rest)
	case "unreached":
		s.Unreached = strings.Fields(rest)
	case "offer":
		decode(s, rest, &s.offer)
	case "host":
		name, fields, _ := strings.Cut(rest, " ")
		decode(s, fields, &s.host(name).Host)
	case "cluster":
		decode(s, rest, &s.Clusters[s.live()[0]].Cluster)
	case "die", "revive", "stop", "wipe", "amnesia", "lock", "unlock", "ahead":
		for _, name := range strings.Fields(rest) {
			s.befall(verb, name)
		}
	case "rollout":
		decode(s, rest, &s.rollout)
	case "neighbor":
		s.VirtualIPOwner = rest
	case "security":
		return s.describeSecurity()
	case "days":
		days, _ := strconv.Atoi(rest)
		s.Day += days
	case "store":
		s.Clusters[s.live()[0]].Objects = with(s.Clusters[s.live()[0]].Objects, rest)
	case "cordon":
		s.Clusters[s.live()[0]].Cordoned = strings.Fields(rest)
	case "unconnected":
		nodes := s.Clusters[s.live()[0]].Nodes
		node := nodes[rest]
		node.Unconnected = true
		nodes[rest] = node
	case "hold":
		s.Clusters[s.live()[0]].Held = strings.Fields(rest)
	case "objects":
		return []string{strings.Join(s.Clusters[s.live()[0]].Objects, ", ")}
	case "versions", "aside":
		return s.describe(verb)
	case "apply", "reset", "backup", "restore", "recover", "renew", "reboot":
		return s.everyWay(s.operation(verb, rest)).lines
	case "build":
		if outcome := s.attempt(s.world, s.operation("apply", ""), nil); !outcome.finished {
			s.Fatalf("the build did not finish:\n%s", strings.Join(outcome.lines, "\n"))
		}
	case "until", "reset-until", "restore-until", "recover-until", "renew-until", "reboot-until":
		op := s.operation(strings.TrimSuffix(strings.TrimSuffix(verb, "until"), "-"), "")
		if outcome := s.attempt(s.world, op, func(_ int, point string) bool { return point == rest }); outcome.cut == "" {
			s.Fatalf("it never came to %q:\n%s", rest, strings.Join(outcome.lines, "\n"))
		}
	case "virtual-ip":
		return s.placeVirtualIP(rest)
	case "boots":
		return s.boots()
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
		s.Clusters[h.Store] = &cluster{Locked: true, CA: h.CA, Cluster: facts.Cluster{Nodes: map[string]facts.Node{}, Members: []facts.Member{{ID: h.Seat, Name: name}}}}
	case "ahead":
		h.Progress++
	case "lock", "unlock":
		s.Clusters[h.Store].Locked = event == "lock"
	}
}

func (s *scenario) describe(what string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Hosts)) {
		if h := s.Hosts[name]; what == "versions" && h.Membership != nil {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(name, ": kubelet ", h.Kubelet, " ", h.ControlPlane, " ", h.Etcd)))
		} else if what == "aside" && len(h.Aside) > 0 {
			lines = append(lines, name+": "+strings.Join(s.Clusters[h.Aside[0]].Objects, ", "))
		}
	}
	return lines
}

func (s *scenario) file() *poolfile.File {
	var machines []string
	for _, word := range s.machines {
		name, more, _ := strings.Cut(strings.TrimSuffix(strings.ReplaceAll(word, "\x00", " "), "}"), "{")
		if !strings.Contains(more, "roles") {
			more = "roles: " + map[byte]string{'m': "[Master, Node]", 'w': "[Node]"}[name[0]] + ", " + more
		}
		machines = append(machines, fmt.Sprintf("{host: %s, %s}", name, more))
	}
	file, err := poolfile.ParseKept("pool.yaml", fmt.Appendf(nil, "apiVersion: berth.dev/v1alpha1\nkind: Pool\nspec: {machines: [%s], %s}\n", strings.Join(machines, ", "), s.spec), nil, s.files)
	if err != nil {
		s.Fatal(err)
	}
	return file
}

func (s *scenario) operation(verb, argument string) operation {
	file := s.file()
	pool := file.Pool
	op := operation{verb: verb, pool: pool, rollout: s.rollout, decide: func(seen *facts.Pool) *plan.Plan { return plan.Apply(file, s.offer, seen, s.rollout) }}
	switch verb {
	case "reset":
		op.decide = func(seen *facts.Pool) *plan.Plan {
			return plan.Erase(pool, seen, strings.Fields(argument), s.rollout.NoBackup)
		}
	case "backup":
		op.decide = func(seen *facts.Pool) *plan.Plan { return plan.Backup(pool, seen) }
	case "restore":
		number, _ := strconv.Atoi(argument)
		from := s.Backups[cmp.Or(number, len(s.Backups))-1]
		op.from, op.decide = from, func(seen *facts.Pool) *plan.Plan { return plan.Restore(file, s.offer, seen, &from.Kept) }
	case "recover":
		op.decide = func(seen *facts.Pool) *plan.Plan { return plan.Recover(pool, seen, argument) }
	case "reboot":
		op.named = strings.Fields(argument)
		op.decide = func(seen *facts.Pool) *plan.Plan { return plan.Reboot(pool, seen, op.named, s.rollout.Batch) }
	case "renew":
		op.decide = func(seen *facts.Pool) *plan.Plan { return plan.Renew(pool, seen) }
	}
	return op
}
