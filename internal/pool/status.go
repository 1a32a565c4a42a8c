package pool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// A Status is what `berth pool status` prints. Its JSON is a format for machines.
type Status struct {
	Name string `json:"name"`
	// Healthy says that every machine is Ready, and that none is left to remove.
	Healthy  bool   `json:"healthy"`
	Endpoint string `json:"endpoint,omitempty"`
	// Etcd is absent while no master serves.
	Etcd       *EtcdStatus     `json:"etcd,omitempty"`
	BerthImage string          `json:"berthImage,omitempty"`
	Machines   []MachineStatus `json:"machines"`
	// Lacks are the protections of a new pool that this one does not have. They do not make it unhealthy.
	Lacks []string `json:"lacks,omitempty"`
}

// EtcdStatus counts voting members. Spare is how many more can fail before the quorum is lost.
type EtcdStatus struct {
	Members int `json:"members"`
	Up      int `json:"up"`
	Spare   int `json:"spare"`
}

// A MachineState is one word for a machine.
type MachineState string

// The states.
const (
	Ready       MachineState = "Ready"
	NotReady    MachineState = "NotReady"
	Unjoined    MachineState = "New"
	Changing    MachineState = "Changing"
	Interrupted MachineState = "Interrupted"
	Stopped     MachineState = "Stopped"
	Unreachable MachineState = "Unreachable"
	Foreign     MachineState = "Foreign"
	Removed     MachineState = "Removed"
)

// A MachineStatus is that of one in the file, or of one that has left it and is still in the cluster.
type MachineStatus struct {
	Name           string       `json:"name"`
	Host           string       `json:"host"`
	Roles          []berth.Role `json:"roles"`
	State          MachineState `json:"state"`
	Reason         string       `json:"reason,omitempty"`
	Address        string       `json:"address,omitempty"`
	Kubernetes     string       `json:"kubernetes,omitempty"`
	EtcdMember     string       `json:"etcdMember,omitempty"`
	HoldsVirtualIP bool         `json:"holdsVirtualIP,omitempty"`
	LockedBy       string       `json:"lockedBy,omitempty"`
	// Certificates are in the order in which they expire.
	Certificates []facts.Certificate `json:"certificates,omitempty"`
	// Warnings do not keep it from being ready.
	Warnings []string `json:"warnings,omitempty"`
}

// Status works on a pool in any state.
func (p *Pool) Status(ctx context.Context) (*Status, error) {
	seen, err := p.Look(ctx)
	if err != nil {
		return nil, err
	}
	return p.statusOf(seen), nil
}

func (p *Pool) statusOf(seen *facts.Pool) *Status {
	status := &Status{Name: p.file.Pool.Name, Healthy: true, Lacks: plan.Lacks(p.file.Pool, seen)}
	strangers := plan.Strangers(p.file.Pool, seen)
	c := cmp.Or(seen.Cluster, &facts.Cluster{})
	listed := p.spec().Machines
	virtual := poolfile.VirtualIP(p.spec())
	up := 0
	for i, m := range slices.Concat(listed, c.Departed(listed)) {
		host := cmp.Or(seen.Hosts[m.Name], &facts.Host{})
		s := MachineStatus{Name: m.Name, Host: m.Host, Roles: m.Roles, Address: c.Records[m.Name].Spec.Address,
			Kubernetes: host.Installed[supply.Kubernetes], HoldsVirtualIP: host.Holds(virtual), LockedBy: host.LockedBy,
			Certificates: host.Certificates, Warnings: plan.Expiry(host, seen.Now)}
		s.State, s.Reason = p.stateOf(m.Name, host, seen)
		if i >= len(listed) {
			s.State, s.Reason = Removed, "it is no longer in the file; apply takes it out"
		}
		if j := slices.IndexFunc(strangers, func(r plan.Remark) bool { return r.Machine == m.Name }); j >= 0 {
			s.State, s.Reason = Foreign, strangers[j].Text
		}
		s.Warnings = slices.DeleteFunc(s.Warnings, func(warning string) bool { return warning == s.Reason })
		if s.State == Ready && c.Nodes[m.Name].NetworkCheck == "" {
			s.Warnings = append(s.Warnings, "its pod network has not been checked; apply does that")
		}
		if warning := plan.UnfinishedReboot(host); warning != "" && s.State != Interrupted && host.LockedBy == "" {
			s.Warnings = append(s.Warnings, warning)
		}
		if has := host.Membership; has != nil && s.State != Foreign {
			s.Address, status.Endpoint = has.Address, cmp.Or(status.Endpoint, has.Endpoint)
		}
		if j := slices.IndexFunc(c.Members, func(member facts.Member) bool { return member.Is(&m) }); j >= 0 {
			s.EtcdMember = strconv.FormatUint(c.Members[j].ID, 16)
			if c.Votes(host) {
				up++
			}
		}
		status.Healthy = status.Healthy && s.State == Ready
		status.Machines = append(status.Machines, s)
	}
	if seen.Cluster != nil {
		voters := facts.Voters(c.Members)
		status.Etcd, status.BerthImage = &EtcdStatus{Members: voters, Up: up, Spare: max(0, up-facts.Majority(voters))}, c.BerthImage
	}
	return status
}

func (p *Pool) stateOf(name string, host *facts.Host, seen *facts.Pool) (state MachineState, reason string) {
	lapse := plan.Lapse(host, seen.Now)
	unfinished := func(what, advice string) (MachineState, string) {
		if host.Busy || host.LockedBy != "" {
			return Changing, "it is " + what
		}
		return Interrupted, "it was " + what + "; " + advice
	}
	switch has := host.Membership; {
	case host.Unreachable != "":
		return Unreachable, host.Unreachable
	case host.Restoring != "":
		return unfinished("being restored from the backup "+host.Restoring, "run berth pool restore again")
	case host.Recovering:
		return unfinished("being recovered", "run berth pool recover again")
	case has == nil && host.HasKubernetes():
		return Foreign, "it has files of a cluster that Berth did not build"
	case has == nil:
		return Unjoined, ""
	case has.Pool != p.file.Pool.Name || has.Machine != name:
		return Foreign, fmt.Sprintf("it is %s of the pool %q", has.Machine, has.Pool)
	case has.State != facts.Joined:
		return unfinished(string(has.State), "apply goes on from there")
	case host.Changing() && has.Master && !host.Serves():
		return unfinished("getting new versions or settings, and "+host.Serving.Trouble, "correct the file if that is the cause, and apply")
	case host.Changing():
		return unfinished("getting new versions or settings", "apply goes on from there")
	case host.Reboot != nil && seen.Cluster != nil && seen.Cluster.Nodes[name].Drained:
		return unfinished("drained for a reboot", "run berth pool reboot again, with the same names")
	case lapse != "":
		return NotReady, lapse
	case !host.Intact():
		return NotReady, "it has lost its Kubernetes files or etcd data; apply joins it again"
	case host.Stopped():
		return Stopped, "containerd or the kubelet does not run; apply starts them"
	case has.Master && !host.Serves():
		return NotReady, host.Serving.Trouble
	case seen.Cluster == nil:
		return NotReady, "no control-plane node serves"
	case has.Master && !seen.Cluster.Votes(host):
		return NotReady, "its etcd is not in the cluster of " + seen.Cluster.Via
	case !seen.Cluster.Nodes[name].Ready:
		return NotReady, "its Node is not ready"
	case seen.Cluster.Nodes[name].Unconnected && plan.BringsNetwork(p.spec()):
		return NotReady, "flannel has not come up on it, or not said so, and its pods may have no network; apply finds out"
	case seen.Cluster.Nodes[name].NetworkCheck == facts.NetworkCheckFailed:
		return NotReady, "it has failed the check of the pod network; apply repeats that, and says what to look at"
	}
	return Ready, ""
}
