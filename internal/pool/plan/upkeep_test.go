package plan_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
	"k8s.io/apimachinery/pkg/util/intstr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// upkeep has the effects of the steps that upgrade, back up, restore, recover and renew.
func (r *run) upkeep(step plan.Step, n *render.Node, h *host) []effect {
	whole := func(do func()) []effect { return []effect{{"done", do}} }
	switch step.Action {
	case plan.Fetch:
		return whole(func() {
			if h.Installed[supply.Kubernetes] != n.Versions.Kubernetes {
				h.Kubeadm = n.Versions.Kubernetes
			}
		})
	case plan.MarkChanging:
		return whole(func() {
			need(r.asked.rollout.NoBackup || !n.Master() || len(r.Backups) > 0, "there is no backup")
			h.Membership.Changing = step.Changes
		})
	case plan.UpgradeCluster, plan.UpgradeNode:
		return r.upgrade(n, h)
	case plan.CheckHealth:
		return whole(func() {
			need(r.ready(h) && r.api().Nodes[n.Name].Version == n.Versions.Kubernetes, "its kubelet is not well")
		})
	case plan.RewriteManifests:
		return whole(func() { r.Clusters[h.Store].Locked = false })
	case plan.UpdateAddons:
		return whole(func() { r.api().KubeProxy = n.Versions.Kubernetes })
	case plan.BackUp:
		return whole(func() { r.backUp(n, h) })
	case plan.Unpack:
		return whole(func() {
			need(h.Runs(facts.Containerd) && hasKubeadm(n, h), "the host is not prepared")
			h.Unpacked = r.asked.from.ID
		})
	case plan.CopyData:
		return whole(func() { h.Aside, h.SetAside, h.Recovering = with(h.Aside, h.Store), true, true })
	case plan.ForceQuorum:
		c := r.Clusters[h.Store]
		return []effect{{"flag set", func() { need(slices.Contains(h.Aside, h.Store), "there is no copy"); h.Forced = true }}, {"done", func() {
			need(h.running(), "etcd does not start")
			c.Members = slices.DeleteFunc(slices.Clone(c.Members), func(m facts.Member) bool { return m.ID != h.Seat })
		}}}
	case plan.FinishRestore:
		return whole(func() {
			need(!h.Forced, "the flag is still set")
			h.Restoring, h.Recovering, h.Unpacked = "", false, ""
		})
	case plan.RenewMaster:
		return []effect{
			{"marked", func() { h.Pending = with(h.Pending, facts.PendingCertificates) }},
			{"done", func() { h.sign(facts.APIServerCertificate, r.now().AddDate(1, 0, 0)) }},
		}
	case plan.RenewKubelet:
		return whole(func() { h.sign(facts.KubeletCertificate, r.now().AddDate(1, 0, 0)); r.startKubelet(n, h) })
	case plan.Restart:
		return whole(func() {
			need(r.ready(h), "no kubelet restarts the pods")
			h.Forced, h.Loaded = false, h.expires(facts.APIServerCertificate)
		})
	case plan.Confirm:
		return whole(func() {
			need(r.runsEtcd(h) && r.quorum(h.Store) && h.Loaded.Equal(h.expires(facts.APIServerCertificate)), "it does not serve its certificates")
			h.Pending = without(h.Pending, facts.PendingCertificates)
		})
	}
	panic("the model has no " + step.Action)
}

func hasKubeadm(n *render.Node, h *host) bool {
	return cmp.Or(h.Kubeadm, h.Installed[supply.Kubernetes]) == n.Versions.Kubernetes || h.Installed[supply.Kubernetes] == n.Versions.Kubernetes
}

func (r *run) etcdTag() string {
	defaults := map[string]string{"v1.33": "3.5.21-0", "v1.34": "3.6.5-0", "v1.35": "3.6.6-0", "v1.36": "3.6.8-0", "v1.37": "3.7.0-0"}
	return cmp.Or(r.plan.Pool.Spec.Versions.Etcd, defaults[semver.MajorMinor("v"+r.plan.Pool.Versions.Kubernetes)])
}

// upgrade is kubeadm's, which moves the add-ons with the last master.
func (r *run) upgrade(n *render.Node, h *host) []effect {
	begin := func() {
		_, registered := r.api().Nodes[n.Name]
		need(registered && hasKubeadm(n, h), "it lacks its Node, or that kubeadm")
	}
	if !n.Master() {
		return []effect{{"done", begin}}
	}
	return []effect{
		{"etcd upgraded", func() { begin(); h.Etcd, h.KubeadmCopies = r.etcdTag(), true }},
		{"API server upgraded", func() {
			h.ControlPlane, h.Security = n.Versions.Kubernetes, r.plan.Pool.Security
			r.storeSecret(h)
		}},
		{"done", func() {
			for _, other := range r.Hosts {
				if r.runsEtcd(other) && other.ControlPlane != h.ControlPlane {
					return
				}
			}
			r.api().KubeProxy = h.ControlPlane
		}},
	}
}

func (r *run) backUp(n *render.Node, h *host) {
	need(r.runsEtcd(h), "its etcd does not answer")
	seen, _ := r.look(r.asked.pool)
	manifest := backup.Manifest{Pool: h.Membership.Pool, Created: r.now(), Endpoint: h.Membership.Endpoint, Settings: h.Membership.Settings, Versions: plan.Running(r.asked.pool, seen, n.Name)}
	r.Backups = append(r.Backups, &kept{plan.Kept{Manifest: manifest, ID: fmt.Sprint("b", len(r.Backups)+1), CA: h.CA}, clone(r.Clusters[h.Store])})
}

// brokenPromises are those of an upgrade, which hold at every moment.
func (r *run) brokenPromises() (broken []string) {
	var (
		changing = map[bool]int{}
		planes   []string
	)
	for _, h := range r.Hosts {
		if r.runsEtcd(h) && h.Store == r.store {
			planes = append(planes, semver.MajorMinor("v"+h.ControlPlane))
		}
	}
	semver.Sort(planes)
	planes = slices.Compact(planes)
	if r.asked.verb != "apply" || len(planes) == 0 {
		return nil
	} else if len(planes) > 2 {
		broken = append(broken, "the masters are at "+strings.Join(planes, ", "))
	}
	c := r.Clusters[r.store]
	for name, h := range r.Hosts {
		if !h.In(facts.Joined) || h.CA != c.CA || h.Silent {
			continue
		}
		if len(h.Membership.Changing) > 0 {
			changing[h.Membership.Master]++
		}
		// A master's kubelet talks to its own API server.
		if semver.Compare(semver.MajorMinor("v"+h.Kubelet), semver.MajorMinor(cmp.Or(prefixed(h.ControlPlane), planes[0]))) > 0 {
			broken = append(broken, "the kubelet of "+name+" is newer than its API server")
		}
		open := !c.Nodes[name].Drained && !slices.Contains(c.Cordoned, name)
		warned := slices.ContainsFunc(r.plan.Warnings, func(w plan.Remark) bool { return w.Machine == name && strings.Contains(w.Text, "not drained") })
		if slices.Contains(h.Membership.Changing, facts.OfNode) && open && !warned {
			broken = append(broken, name+" is being changed while it takes pods")
		}
	}
	workers := len(slices.DeleteFunc(slices.Clone(r.asked.pool.Spec.Machines), func(m berth.Machine) bool { return m.Has(berth.RoleMaster) }))
	if batch, _ := intstr.GetScaledValueFromIntOrPercent(&r.asked.rollout.Batch, workers, false); changing[true] > 1 || changing[false] > max(1, batch) {
		broken = append(broken, fmt.Sprintf("%d masters and %d workers are being changed", changing[true], changing[false]))
	}
	return broken
}

func prefixed(version string) string {
	if version == "" {
		return ""
	}
	return "v" + version
}
