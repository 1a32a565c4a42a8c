package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// An effect is a part of a step. An apply can be cut off between any two.
type effect struct {
	name string
	do   func()
}

// A run is one plan being carried out in a world.
type run struct {
	*world
	plan *plan.Plan
	// store is the cluster that is worked on.
	store string
	// asked is the operation's.
	asked operation
}

// api stops the run, as a real request would, if the cluster does not answer.
func (r *run) api() *cluster {
	if !r.quorum(r.store) {
		panic(failure("the API does not answer"))
	}
	return r.Clusters[r.store]
}

// A failure is that of a step.
type failure string

func need(condition bool, otherwise string) {
	if !condition {
		panic(failure(otherwise))
	}
}

func (r *run) effects(step plan.Step) []effect {
	whole := func(do func()) []effect { return []effect{{"done", do}} }
	if effects := r.networkEffects(step); effects != nil {
		return effects
	}
	switch step.Action {
	case plan.AwaitAPI:
		return whole(func() { need(len(r.live()) > 0, "no master serves") })
	case plan.DefineKind:
		return whole(func() { r.api().Records = map[string]berth.ProvisionedMachine{} })
	case plan.ApplyFlannel:
		return whole(func() {
			r.api().Flannel = facts.Flannel{Version: r.plan.Pool.Versions.Flannel, Digest: r.plan.Pool.FlannelDigest(), Backend: r.plan.Pool.FlannelBackend()}
		})
	case plan.InstallBerth:
		return whole(func() { r.installBerth(step) })
	case plan.MarkSecrets:
		return whole(func() { r.api().SecretsToRewrite = true })
	case plan.RewriteSecrets:
		return r.rewriteSecrets()
	}

	n := r.plan.Nodes[step.Machine]
	h := r.host(n.Host)
	switch step.Action {
	case plan.AwaitNode:
		return whole(func() {
			need(h.running(), "the Node is not ready")
			r.changeNode(n.Name, func(node *facts.Node) { node.Unconnected = false })
		})
	case plan.RecordJoining:
		return whole(func() { r.api().Records[n.Name] = berth.ProvisionedMachine{Spec: n.Machine} })
	case plan.Record:
		return []effect{
			{"Node changed", func() {
				node, registered := r.api().Nodes[n.Name]
				need(registered, "there is no Node")
				node.Labels, node.Taints, node.Drained = n.Labels, append([]corev1.Taint(nil), render.Taints(&n.Machine)...), false
				r.api().Nodes[n.Name] = node
			}},
			{"done", func() { r.api().Records[n.Name] = plan.RecordOf(n, r.api().Members) }},
		}
	case plan.Drain:
		return whole(func() {
			need(!slices.Contains(r.api().Held, n.Name), "a disruption budget holds a pod of "+n.Name)
			r.changeNode(n.Name, func(node *facts.Node) { node.Drained = !slices.Contains(r.api().Cordoned, n.Name) })
		})
	case plan.DeletePods, plan.Reconnect:
		return whole(func() { r.api() })
	case plan.MarkNodeNotReady:
		return whole(func() { r.changeNode(n.Name, func(node *facts.Node) { node.Ready = false }) })
	case plan.RemoveMember:
		return whole(func() {
			r.api().Members = slices.DeleteFunc(slices.Clone(r.api().Members), func(m facts.Member) bool { return m.ID == step.Member })
		})
	case plan.DeleteNode:
		return whole(func() { delete(r.api().Nodes, n.Name) })
	case plan.Forget:
		return whole(func() { delete(r.api().Records, n.Name) })
	}
	need(h.Unreachable == "", "the host cannot be reached")
	return r.onHost(step, n, h)
}

func (r *run) changeNode(name string, change func(*facts.Node)) {
	if node, registered := r.api().Nodes[name]; registered {
		change(&node)
		r.api().Nodes[name] = node
	}
}

// startKubelet has it register with the cluster of its CA that answers.
func (r *run) startKubelet(n *render.Node, h *host) {
	h.Active, h.Kubelet = with(h.Active, facts.Containerd, facts.Kubelet), h.Installed[supply.Kubernetes]
	for store, c := range r.Clusters {
		if c.CA == h.CA && (store == h.Store || r.quorum(store)) {
			node := c.Nodes[n.Name]
			node.Ready, node.Version = true, h.Kubelet
			c.Nodes[n.Name] = node
		}
	}
}

func (r *run) onHost(step plan.Step, n *render.Node, h *host) []effect {
	mark := func(state facts.State) func() {
		return func() {
			has := r.plan.Pool.Membership(n)
			if state == facts.Leaving {
				has = *h.Membership
			}
			has.State, h.Membership = state, &has
			if r.plan.Restoring != "" && n.Master() && state != facts.Joined {
				h.Restoring = r.plan.Restoring
			}
		}
	}
	stopKeepalived := func() {
		h.Active = without(h.Active, facts.Keepalived)
		maps.DeleteFunc(h.Digests, func(path, _ string) bool { return render.Keepalived.Owns(path) })
	}
	switch step.Action {
	case plan.TakeOver:
		return []effect{{"done", func() { h.takeOver(step) }}}
	case plan.PutFiles:
		return []effect{
			{"files written", func() { r.writeFiles(step, n, h) }},
			{"done", func() { h.Files = r.plan.Pool.HostFileStates(n) }},
		}
	case plan.CleanUp:
		return []effect{{"done", func() { h.cleanUp(step) }}}
	case plan.Install:
		return []effect{
			{"some files copied", func() {
				need(len(h.OtherSoftware) == 0 || h.TakenOver, "it replaces another's programs without consent")
				h.Prepared = true
				delete(h.Installed, step.Component)
				h.Pending = with(h.Pending, string(render.Containerd))
			}},
			{"done", func() {
				h.Installed[step.Component] = step.Component.In(n.Versions)
				if step.Component == supply.Kubernetes {
					h.PauseTag, n.PauseTag, h.Kubeadm = "3.10", "3.10", ""
				}
			}},
		}
	case plan.InstallKeepalived:
		return []effect{{"done", func() { h.Missing = without(h.Missing, facts.Keepalived) }}}
	case plan.LoadImages:
		return []effect{{"one loaded", func() { h.Images = with(h.Images, step.Images[0]) }}, {"done", func() { h.Images = with(h.Images, step.Images...) }}}
	case plan.Configure:
		return r.configure(step.Part, n, h)
	case plan.Start:
		return []effect{{"done", func() { r.startKubelet(n, h) }}}
	case plan.Claim:
		return []effect{{"done", func() { need(len(r.live()) == 0, "a cluster answers"); mark(facts.Founding)() }}}
	case plan.InitCluster:
		return append(r.initCluster(n, h), effect{"done", func() { mark(facts.Joined)(); r.api().Joined = true }})
	case plan.Join:
		return slices.Concat([]effect{{"marked", mark(facts.Joining)}}, r.join(n, h), []effect{{"done", mark(facts.Joined)}})
	case plan.StopKeepalived:
		return []effect{{"done", stopKeepalived}}
	case plan.MarkLeaving:
		return []effect{{"done", mark(facts.Leaving)}}
	case plan.Reset:
		return []effect{
			{"marked", func() {
				if h.In(facts.Joined) {
					mark(facts.Leaving)()
				}
			}},
			{"kubeadm reset", func() {
				stopKeepalived()
				h.Active, h.KubeletConf, h.Manifests, h.CA = without(h.Active, facts.Kubelet), false, false, ""
				h.Certificates, h.ControlPlane, h.Etcd, h.Forced, h.Kubelet, h.Loaded = nil, "", "", false, "", time.Time{}
			}},
			{"data erased", func() {
				if step.Aside {
					h.Aside, h.SetAside = with(h.Aside, h.Store), true
				}
				h.EtcdData, h.Seat, h.Store, h.Security = false, 0, "", render.Security{}
			}},
			{"done", func() {
				h.Membership, h.Recovering = nil, false
				if r.plan.Restoring == "" {
					h.Restoring, h.Unpacked = "", ""
				}
				if step.CleansUp {
					h.cleanUp(step)
				}
			}},
		}
	case plan.HandOver, plan.MarkReboot, plan.RebootHost, plan.AwaitBoot, plan.Uncordon, plan.UnmarkReboot:
		return r.rebootEffects(step, n, h)
	case plan.MarkChanged:
		return []effect{{"done", func() { h.KubeadmCopies = false; mark(facts.Joined)() }}}
	}
	return r.upkeep(step, n, h)
}

func (r *run) configure(part render.Part, n *render.Node, h *host) []effect {
	return []effect{
		{"files written", func() {
			h.Pending = with(h.Pending, string(part))
			if part == render.Trust {
				h.Pending = with(h.Pending, string(render.Containerd))
			}
			maps.DeleteFunc(h.Digests, func(path, _ string) bool { return part.Owns(path) })
			for _, file := range r.plan.Pool.Files(part, n) {
				h.Digests[file.Path] = render.Digest(file.Text)
			}
		}},
		{"done", func() {
			h.Pending = without(h.Pending, string(part))
			if part == render.Containerd || part == render.Keepalived && r.plan.Pool.KeepalivedIsPackaged() {
				h.Active = with(h.Active, string(part))
			}
		}},
	}
}

// preflight is what kubeadm refuses.
func preflight(h *host) {
	need(!h.HasKubernetes(), "kubeadm finds leftovers")
	need(h.Runs(facts.Containerd) && len(h.Installed) == len(supply.Components), "the host is not prepared")
}

func (r *run) member(n *render.Node) facts.Member {
	r.Made++
	return facts.Member{ID: 0xf000000000000000 + r.Made, PeerURLs: []string{"https://" + n.Address + ":2380"}}
}

// enter is what init and join both leave on a host.
func (r *run) enter(n *render.Node, h *host) {
	h.KubeletConf, h.Manifests = true, n.Master()
	h.sign("ca", r.now().AddDate(10, 0, 0))
	h.sign(facts.KubeletCertificate, r.now().AddDate(1, 0, 0))
	if n.Master() {
		h.ControlPlane, h.Etcd, h.Loaded = n.Versions.Kubernetes, r.etcdTag(), r.now().AddDate(1, 0, 0)
		h.sign(facts.APIServerCertificate, h.Loaded)
		h.Security = r.plan.Pool.Security
	}
	r.startKubelet(n, h)
}

func (r *run) initCluster(n *render.Node, h *host) []effect {
	from := r.asked.from
	return []effect{
		{"certificates made", func() {
			preflight(h)
			r.Made++
			h.CA = fmt.Sprint("ca-", r.Made)
			if from != nil {
				need(h.Unpacked == from.ID, "no snapshot is unpacked")
				h.CA, h.Unpacked, h.EtcdData = from.CA, "", true
			}
		}},
		{"control plane up", func() {
			member, c := r.member(n), &cluster{CA: h.CA, Cluster: facts.Cluster{Nodes: map[string]facts.Node{}}}
			if from != nil {
				c = clone(from.Cluster)
			}
			member.Name, r.store = n.Name, fmt.Sprint("store-", r.Made)
			c.Members, c.KubeProxy, c.Joined = []facts.Member{member}, n.Versions.Kubernetes, false
			h.EtcdData, h.Seat, h.Store, r.Clusters[r.store] = true, member.ID, r.store, c
			r.enter(n, h)
			r.storeSecret(h)
		}},
	}
}

func (r *run) join(n *render.Node, h *host) []effect {
	steps := []effect{
		{"certificates copied", func() { preflight(h); h.CA = r.api().CA }},
		{"Node registered", func() {
			need(!r.api().Nodes[n.Name].Ready, "there is a ready Node of that name")
			r.enter(n, h)
		}},
	}
	if !n.Master() {
		return steps
	}
	last := func() *facts.Member { return &r.api().Members[len(r.api().Members)-1] }
	return append(steps,
		effect{"learner added", func() {
			for _, m := range r.api().Members {
				need(slices.ContainsFunc(slices.Collect(maps.Values(r.Hosts)), func(h *host) bool { return h.Seat == m.ID && r.runsEtcd(h) }), "etcd has a member that is down")
			}
			learner := r.member(n)
			learner.Learner = true
			r.api().Members = append(r.api().Members, learner)
		}},
		effect{"learner started", func() { h.EtcdData, h.Seat, h.Store, last().Name = true, last().ID, r.store, n.Name }},
		effect{"promoted", func() { last().Learner = false }})
}
