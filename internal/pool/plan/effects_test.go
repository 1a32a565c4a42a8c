package plan_test

import (
	"fmt"
	"maps"
	"slices"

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
	switch step.Action {
	case plan.AwaitAPI:
		return whole(func() { need(len(r.live()) > 0, "no master serves") })
	case plan.DefineKind:
		return whole(func() { r.api().Records = map[string]berth.ProvisionedMachine{} })
	case plan.ApplyFlannel:
		return whole(func() {
			r.api().Flannel = facts.Flannel{Version: r.plan.Pool.Versions.Flannel, Digest: r.plan.Pool.FlannelDigest()}
		})
	case plan.InstallBerth:
		return whole(func() { r.api().BerthImage = step.Images[0] })
	}

	n := r.plan.Nodes[step.Machine]
	h := r.host(n.Host)
	switch step.Action {
	case plan.AwaitNode:
		return whole(func() { need(h.running(), "the Node is not ready") })
	case plan.Enrol:
		return whole(func() { r.api().Records[n.Name] = berth.ProvisionedMachine{Spec: n.Machine} })
	case plan.Record:
		return []effect{
			{"Node changed", func() {
				_, registered := r.api().Nodes[n.Name]
				need(registered, "there is no Node")
				r.api().Nodes[n.Name] = facts.Node{Labels: n.Labels, Taints: append([]corev1.Taint(nil), render.Taints(&n.Machine)...)}
			}},
			{"done", func() { r.api().Records[n.Name] = plan.RecordOf(n, r.api().Members) }},
		}
	case plan.Drain:
		return whole(func() {
			node := r.api().Nodes[n.Name]
			node.Drained = true
			r.api().Nodes[n.Name] = node
		})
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

func (r *run) onHost(step plan.Step, n *render.Node, h *host) []effect {
	mark := func(state facts.State) func() {
		return func() {
			has := r.plan.Pool.Membership(n)
			if state == facts.Leaving {
				has = *h.Membership
			}
			has.State, h.Membership = state, &has
		}
	}
	yield := func() {
		h.Active = without(h.Active, facts.Keepalived)
		maps.DeleteFunc(h.Digests, func(path, _ string) bool { return render.Keepalived.Owns(path) })
	}
	switch step.Action {
	case plan.Install:
		return []effect{
			{"some files copied", func() {
				delete(h.Installed, string(step.Component))
				h.Pending = with(h.Pending, string(render.Containerd))
			}},
			{"done", func() {
				if h.Installed[string(step.Component)] = step.Component.In(n.Versions); step.Component == supply.Kubernetes {
					h.PauseTag, n.PauseTag = "3.10", "3.10"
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
		return []effect{{"done", func() {
			h.Active = with(h.Active, facts.Containerd, facts.Kubelet)
			if c := r.Clusters[h.CA]; c != nil {
				if _, registered := c.Nodes[n.Name]; !registered {
					c.Nodes[n.Name] = facts.Node{}
				}
			}
		}}}
	case plan.Claim:
		return []effect{{"done", func() { need(len(r.live()) == 0, "a cluster answers"); mark(facts.Founding)() }}}
	case plan.Found:
		return append(r.found(n, h), effect{"done", func() { mark(facts.Joined)(); r.api().Joined = true }})
	case plan.Join:
		return slices.Concat([]effect{{"marked", mark(facts.Joining)}}, r.join(n, h), []effect{{"done", mark(facts.Joined)}})
	case plan.Yield:
		return []effect{{"done", yield}}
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
				yield()
				h.Active, h.KubeletConf, h.Manifests, h.CA = without(h.Active, facts.Kubelet), false, false, ""
			}},
			{"data erased", func() { h.EtcdData, h.Seat, h.Store = false, 0, "" }},
			{"done", func() { h.Membership = nil }},
		}
	}
	panic("the model has no " + step.Action)
}

func (r *run) configure(part render.Part, n *render.Node, h *host) []effect {
	return []effect{
		{"files written", func() {
			if h.Pending = with(h.Pending, string(part)); part == render.Trust {
				h.Pending = with(h.Pending, string(render.Containerd))
			}
			maps.DeleteFunc(h.Digests, func(path, _ string) bool { return part.Owns(path) })
			for _, file := range r.plan.Pool.Files(part, n) {
				h.Digests[file.Path] = render.Digest(file.Text)
			}
		}},
		{"done", func() {
			if h.Pending = without(h.Pending, string(part)); part == render.Containerd || part == render.Keepalived && r.plan.Pool.KeepalivedIsPackaged() {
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

func (r *run) found(n *render.Node, h *host) []effect {
	return []effect{
		{"certificates made", func() { preflight(h); r.Made++; h.CA = fmt.Sprint("ca-", r.Made) }},
		{"control plane up", func() {
			member := r.member(n)
			member.Name = n.Name
			h.KubeletConf, h.Manifests, h.EtcdData, h.Seat, h.Store, r.store = true, true, true, member.ID, h.CA, h.CA
			h.Active = with(h.Active, facts.Kubelet)
			r.Clusters[h.CA] = &cluster{Cluster: facts.Cluster{Members: []facts.Member{member}, Nodes: map[string]facts.Node{n.Name: {}}}}
		}},
	}
}

func (r *run) join(n *render.Node, h *host) []effect {
	steps := []effect{
		{"certificates copied", func() { preflight(h); r.api(); h.CA = r.store }},
		{"Node registered", func() {
			_, taken := r.api().Nodes[n.Name]
			need(!taken, "there is a Node of that name")
			h.KubeletConf, h.Manifests, h.Active, r.api().Nodes[n.Name] = true, n.Master(), with(h.Active, facts.Kubelet), facts.Node{}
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
