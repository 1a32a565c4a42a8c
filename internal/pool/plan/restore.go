package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

const (
	// firstWithBerth is the first minor version of Kubernetes on which Berth's controller runs.
	firstWithBerth = 34
	// firstWithEtcdutl is the first of Kubernetes' images of etcd 3.6 that has that program.
	firstWithEtcdutl = "3.6.5-0"
)

// Restorer names the program with which an image of etcd restores a snapshot. etcdctl did so until 3.5.
func Restorer(tag string) string {
	if minor(tag) == 5 {
		return "etcdctl"
	}
	return "etcdutl"
}

func cannotRestore(tag string) bool { return minor(tag) == 6 && compare(tag, firstWithEtcdutl) < 0 }

// Kept is what a plan needs to know of a backup. CA is the digest of the cluster's certificate.
type Kept struct {
	backup.Manifest
	ID, CA string
	// FileSettings has the components take the pool file's settings, and not the backup's.
	FileSettings bool
}

// Rewind returns the pool with the versions and settings that the backup's data is for, and without which
// it may not be readable. The file may have later ones, as has that in the backup of an upgrade.
func (k *Kept) Rewind(pool *berth.Pool) *berth.Pool {
	pool = pool.DeepCopy()
	if !k.FileSettings {
		render.TakeSettings(&pool.Spec, k.Settings)
	}
	versions := &pool.Spec.Versions
	versions.Kubernetes = k.Versions.Kubernetes
	if versions.Etcd == "" && k.Settings["versions.etcd"] != "" || minor(cmp.Or(versions.Etcd, kubeadmEtcd[minor(versions.Kubernetes)])) != minor(k.Versions.Etcd) {
		versions.Etcd = k.Versions.Etcd
	}
	if cannotRestore(cmp.Or(versions.Etcd, k.Versions.Etcd)) {
		versions.Etcd = firstWithEtcdutl
	}
	pool.Spec.Berth.Skip = pool.Spec.Berth.Skip || minor(versions.Kubernetes) < firstWithBerth
	return pool
}

// Restore plans bringing a backup's cluster back on the hosts of the file, whatever they now have.
//
// One master starts it from the snapshot, and the rest join as to any cluster. Workers that still fit
// it keep running. Hosts that only the backup knows are never contacted, for they may be serving the
// cluster of which this is a copy.
func Restore(file *poolfile.File, offer supply.Offer, seen *facts.Pool, kept *Kept) *Plan {
	pool := file.Pool
	p := newPlanner(kept.Rewind(pool), offer, seen)
	p.Pool.File, p.kept = file, kept
	p.checkBackup(kept)
	if len(p.Problems) > 0 {
		return p.done()
	}
	restored := func(m *machine) bool { return m.host.Restoring == kept.ID && m.host.In(facts.Joined) }
	if slices.ContainsFunc(p.machines, restored) {
		p.Restoring = kept.ID
		p.settle()
		p.preflight()
		p.keep()
	} else {
		p = p.rebuilding(kept)
	}
	if wanted := pool.Spec.Versions.Kubernetes; wanted != "" && wanted != kept.Versions.Kubernetes {
		p.warn("", "the backup is of Kubernetes %s, and so will the cluster be. The file says %s, to which the next apply would upgrade it", kept.Versions.Kubernetes, wanted)
	}
	if later := slices.DeleteFunc(p.differences((&render.Pool{Spec: &pool.Spec, Security: p.Pool.Security}).Settings()), func(name string) bool { return name == "versions.etcd" }); len(later) > 0 {
		p.warn("", "the cluster gets the backup's %s. The next apply would roll out the file's; --file-settings takes those at once", strings.Join(later, ", "))
	}
	if etcd := p.Pool.Spec.Versions.Etcd; etcd != pool.Spec.Versions.Etcd {
		p.warn("", "the backup needs etcd %s; set versions.etcd to that to keep it so", etcd)
	}
	return p.done()
}

// checkRestored keeps other work off a half-restored cluster, whose records are of hosts that it may not own.
func (p *planner) checkRestored() {
	for _, m := range only(p.machines, func(m *machine) bool { return m.host.Restoring != "" }) {
		p.refuse(m.Name, "the restore of the backup %s was cut off; run berth pool restore again, or give it up with berth pool reset --all", m.host.Restoring)
	}
}

func (p *planner) checkBackup(kept *Kept) {
	if kept.Pool != p.Pool.Name {
		p.refuse("", "the backup is of the pool %q, and the file is of %q", kept.Pool, p.Pool.Name)
		return
	}
	p.checkNetworks("", kept.Settings)
	p.checkEncryption()
	p.checkRestoredFiles()
	for _, named := range poolfile.UnprovidedFiles(p.Pool.Spec) {
		p.refuse("", "the cluster would get the flag %s, which names %s, and nothing in the pool file provides that. Add it to files, or take the file's settings with --file-settings", named.Flag, named.Path)
	}
	for _, m := range only(p.machines, func(m *machine) bool { return m.host.Entered() && m.host.Membership.Pool == p.Pool.Name }) {
		const advice = "A restore needs hosts that are blank or in the backup's cluster; check the backup, and this machine's host in the file"
		if m.host.CA != "" && m.host.CA != kept.CA {
			p.refuse(m.Name, "the backup is of another cluster than the one that it is in, by their CAs. %s", advice)
		} else if s := m.host.Serving; s != nil && s.UID != "" && kept.ClusterUID != "" && s.UID != kept.ClusterUID {
			p.refuse(m.Name, "the backup is of another cluster than the one that it serves, though with the same CA. %s", advice)
		}
	}
	for _, m := range only(p.departed, func(m *machine) bool { return m.Master() && p.isItself(m) }) {
		p.refuse(m.Name, "it has left the file, and would go on with the old data; list it again, or shut it down")
	}
	for _, m := range only(p.absent, (*machine).Master) {
		p.refuse(m.Name, "%s. Every control-plane node must be reached, lest one goes on with the old data; if it is lost, shut it down and remove it from the file", m.host.Unreachable)
	}
}

// fits reports whether a host can go on in the restored cluster as it is.
func (p *planner) fits(m *machine) bool {
	has := m.host.Membership
	return m.joinedIntact() && !has.Master && !m.Master() && has.Machine == m.Name && has.Address == m.Address &&
		has.Endpoint == p.Pool.Endpoint && compare(p.kubeletOf(m), p.Pool.Versions.Kubernetes) <= 0 && !m.host.Changing()
}

// rebuilding plans as far as the first master. It returns a planner that sees the hosts which do not
// fit as they will be once marked, so that nothing of what they were limits what they become.
func (p *planner) rebuilding(kept *Kept) *planner {
	warnings := p.Warnings
	p.settle()
	marked := &facts.Pool{Hosts: maps.Clone(p.seen.Hosts), Now: p.seen.Now}
	for _, m := range only(p.machines, func(m *machine) bool { return m.host.Membership != nil && !p.fits(m) }) {
		host, has := *m.host, *m.host.Membership
		has.State, host.Membership = facts.Leaving, &has
		marked.Hosts[m.Name] = &host
	}
	next := newPlanner(p.file, p.offer, marked)
	next.Pool.File, next.Restoring, next.kept, next.Warnings = p.Pool.File, kept.ID, kept, warnings
	next.settle()
	next.preflight()
	if p.seen.EndpointAnswers {
		next.refuse("", "a cluster answers at %s, and no machine of this file is in it. Stop it, list its control-plane nodes in the file, or choose another address", next.Pool.Endpoint)
	}
	next.rebuild(p.seen, kept)
	return next
}

// rebuild stops nothing until etcd's own tool has unpacked the snapshot on the master that will run it.
func (p *planner) rebuild(before *facts.Pool, kept *Kept) {
	first := only(p.machines, (*machine).Master)[0]
	used := only(p.machines, func(m *machine) bool { return m.host.In(facts.Leaving) })
	p.chooseBerthImage()
	p.prepare(only(p.machines, func(m *machine) bool { return !m.host.In(facts.Joined) }), used...)
	p.stage(first.step(Unpack, "unpack the snapshot of %s, with its revision raised", kept.Created.UTC().Format(time.RFC3339)))

	var marks, resets, preparations []Step
	for _, m := range used {
		was := before.Hosts[m.Name]
		mark := m.step(MarkLeaving, "mark it as leaving the cluster")
		step := m.step(Reset, "erase its Kubernetes files")
		step.Aside = m.host.EtcdData
		if step.Aside {
			step.Title = "set its etcd data and keys aside, and " + step.Title
		}
		if was.In(facts.Joined) {
			step.Harm = Rebuilds
		}
		marks, resets, preparations = append(marks, mark), append(resets, step), append(preparations, p.preparation(m)...)
	}
	p.stage(marks...)
	p.stage(resets...)
	p.stage(preparations...)
	start := first.step(InitCluster, "start the cluster from the backup with kubeadm init")
	if slices.ContainsFunc(p.machines, func(m *machine) bool { return before.Hosts[m.Name].In(facts.Joined) }) {
		start.Harm = Rewinds
	}
	p.stage(append(p.claim(first), start)...)
	rest := Step{Action: AwaitAPI, Title: "wait for the control plane, and plan the rest"}
	if joiners := only(p.machines, func(m *machine) bool { return m != first && !m.host.In(facts.Joined) }); len(joiners) > 0 {
		rest.Title += ", which joins " + names(joiners)
	}
	p.stage(rest)
}

// adopt makes a restored cluster that of the file's hosts.
func (p *planner) adopt() {
	p.Final = true
	etcd := p.newEtcd()
	joiners, members := only(p.machines, not(p.isMember)), only(p.machines, p.isMember)
	p.chooseBerthImage()
	outdated := p.outdated(members)
	for _, m := range outdated {
		p.warn(m.Name, "its versions or settings are not the cluster's; berth pool apply brings them up to date")
	}
	p.prepare(only(p.machines, func(m *machine) bool { return !slices.Contains(outdated, m) }))
	p.defineKind()
	var steps []Step
	for _, m := range p.departed {
		p.warn(m.Name, "it is in the backup and not in the file, so its Node goes. Its host is not touched")
		p.stage(etcd.remove(m)...)
		steps = append(steps, m.step(DeleteNode, "delete its Node"), m.step(DeletePods, "delete the pods that it ran"), m.step(Forget, "delete its record"))
	}
	p.stage(steps...)
	p.reconnect(only(members, (*machine).Master))
	p.clear(joiners, etcd)
	p.stage(each(only(members, not((*machine).Master)), restartKubelet)...)
	p.refresh(members)
	p.applyFlannel()
	etcd.admit(joiners)
	p.join(joiners)
	p.budgetDNS()
	p.applyEarlyManifests()
	p.awaitNodes(only(p.machines, func(m *machine) bool { return m.Master() || slices.Contains(joiners, m) }))
	p.checkNetwork()
	p.installBerth()
	p.applyLateManifests()
	p.stage(each(only(p.machines, func(m *machine) bool { return m.host.Restoring != "" }),
		func(m *machine) Step { return m.step(FinishRestore, "mark the restore as finished") })...)
}

// reconnect is for masters whose kubelet ran the Node's pods before kubeadm had stored the API's address
// and kube-proxy's settings, which that reads only when it starts. Where those are the backup's it is left
// alone, since a webhook that needs the network could refuse its next pod.
func (p *planner) reconnect(masters []*machine) {
	stale := p.kept.Endpoint != p.Pool.Endpoint || slices.Contains(p.differences(p.kept.Settings), "kubeProxy")
	if stale && !p.Pool.Spec.Kubeadm.SkipKubeProxy {
		p.stage(each(masters, func(m *machine) Step { return m.step(Reconnect, "restart kube-proxy, which has the backup's settings") })...)
	}
}
