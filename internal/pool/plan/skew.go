package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/berth-dev/berth/internal/packaging/image"
	"github.com/berth-dev/berth/internal/pool/facts"
)

// kubeletSkew is how many minor versions a kubelet may be behind the API server.
const kubeletSkew = 3

var (
	// kubeadmEtcd has the minor version of etcd that each of kubeadm installs.
	kubeadmEtcd = map[int]string{33: "3.5", 34: "3.6", 35: "3.6", 36: "3.6", 37: "3.7"}
	// etcdSprings have, for a minor version of etcd, the release that every member needs before a rolling
	// upgrade to the next, and the one that etcd advises. kubeadm checks neither.
	etcdSprings = map[int]struct{ needed, advised string }{5: {"3.5.20", "3.5.26"}, 6: {"3.6.11", "3.6.11"}}
)

// minor is 0 for a tag that is no version.
func minor(tag string) int {
	if parsed, err := version.ParseGeneric(tag); err == nil {
		return int(parsed.Minor())
	}
	return 0
}

// compare passes over suffixes, and has a tag that is no version as the oldest.
func compare(a, b string) int {
	numbers := func(tag string) []uint {
		if parsed, err := version.ParseGeneric(tag); err == nil {
			return parsed.Components()
		}
		return nil
	}
	return slices.Compare(numbers(a), numbers(b))
}

func controlPlaneOf(m *machine) string { return m.host.ControlPlane }
func etcdOf(m *machine) string         { return m.host.Etcd }

func span(machines []*machine, of func(*machine) string) (oldest, newest string) {
	for _, m := range machines {
		if has := of(m); minor(has) > 0 {
			if oldest == "" || compare(has, oldest) < 0 {
				oldest = has
			}
			if compare(has, newest) > 0 {
				newest = has
			}
		}
	}
	return oldest, newest
}

// between names the minor versions that lie between two.
func between(major, from, to int) string {
	var list []string
	for at := from + 1; at < to; at++ {
		list = append(list, fmt.Sprintf("%d.%d", major, at))
	}
	return strings.Join(list, ", then ")
}

func (p *planner) checkSkew(masters, outdated []*machine) {
	wanted := p.Pool.Versions.Kubernetes
	switch oldest, newest := span(masters, controlPlaneOf); {
	case minor(wanted) < minor(newest):
		p.refuse("", "the control plane is at %s, and cannot go back to %s; berth pool restore does that, with a backup from before the upgrade", newest, wanted)
	case oldest != "" && minor(wanted) > minor(oldest)+1:
		p.refuse("", "Kubernetes moves one minor version at a time: from %s, go through %s, and then to %s", oldest, between(1, minor(oldest), minor(wanted)), wanted)
	case slices.ContainsFunc(outdated, (*machine).Master):
		p.checkEtcd(masters)
		p.checkKubelets(outdated)
	}
	for _, m := range outdated {
		if slices.Contains(p.changes(m), facts.OfVersion) {
			p.checkCgroups(m)
		}
	}
}

// checkKubelets is also for Nodes that this upgrade does not reach.
func (p *planner) checkKubelets(outdated []*machine) {
	if !slices.ContainsFunc(outdated, func(m *machine) bool { return m.Master() && m.host.ControlPlane != m.Versions.Kubernetes }) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(p.cluster.Nodes)) {
		has, wanted := p.cluster.Nodes[name].Version, p.Pool.Versions.Kubernetes
		if leaves := slices.ContainsFunc(p.departed, func(m *machine) bool { return m.Name == name }); !leaves && minor(has) > 0 && minor(has) < minor(wanted)-kubeletSkew {
			p.refuse(name, "its kubelet is at %s, and %s needs 1.%d or later; upgrade it by an apply at the present version, or remove it", has, wanted, minor(wanted)-kubeletSkew)
		}
	}
}

// wantedEtcd may be only a minor version, since an online kubeadm has yet to be asked.
func (p *planner) wantedEtcd() string {
	if pinned := p.Pool.Spec.Versions.Etcd; pinned != "" {
		return pinned
	}
	if p.offer.Versions.Kubernetes == p.Pool.Versions.Kubernetes {
		for _, images := range p.offer.Images {
			for _, offered := range images {
				if base, tag := image.BaseAndTag(offered.Name); base == "etcd" {
					return tag
				}
			}
		}
	}
	return kubeadmEtcd[minor(p.Pool.Versions.Kubernetes)]
}

func (p *planner) checkEtcd(masters []*machine) {
	wanted, pinned := p.wantedEtcd(), p.Pool.Spec.Versions.Etcd != ""
	oldest, newest := span(masters, etcdOf)
	spring := etcdSprings[minor(oldest)]
	const detour = "First set versions.etcd to %[3]s-0 or a later 3.%[4]d and apply it, at the present version of Kubernetes; then take that line out"
	switch {
	case minor(wanted) == 0 || oldest == "":
		p.warn("", "etcd's tag is no version, so its rules for upgrades are not checked")
	case minor(wanted) < minor(newest) || pinned && compare(wanted, newest) < 0:
		p.refuse("", "etcd is at %s, and cannot go back to %s; set versions.etcd to %[1]s or later, or run berth pool restore with a backup from before", newest, wanted)
	case minor(wanted) > minor(oldest)+1:
		p.refuse("", "etcd moves one minor version at a time: from %s, set versions.etcd to go through %s, and then to %s", oldest, between(3, minor(oldest), minor(wanted)), wanted)
	case minor(wanted) == minor(oldest) || minor(newest) > minor(oldest): // the latter has been begun
	case compare(oldest, spring.needed) < 0:
		p.refuse("", "etcd goes from %s to %s, for which it must be at %s or later. "+detour, oldest, wanted, spring.advised, minor(oldest))
	case compare(oldest, spring.advised) < 0:
		p.warn("", "etcd goes from %s to %s, and members that were removed can come back unless it is at %s. "+detour, oldest, wanted, spring.advised, minor(oldest))
	}
}
