package plan

import (
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// An Action is a kind of step.
type Action string

// The actions on a host.
const (
	TakeOver          Action = "take-over"
	Install           Action = "install"
	InstallKeepalived Action = "install-keepalived"
	Configure         Action = "configure"
	PutFiles          Action = "put-files"
	LoadImages        Action = "load-images"
	Start             Action = "start"
	Claim             Action = "claim"
	InitCluster       Action = "init-cluster"
	Join              Action = "join"
	StopKeepalived    Action = "stop-keepalived"
	MarkLeaving       Action = "mark-leaving"
	Reset             Action = "reset"
	CleanUp           Action = "clean-up"
	Fetch             Action = "fetch"
	MarkChanging      Action = "mark-changing"
	UpgradeCluster    Action = "upgrade-cluster"
	UpgradeNode       Action = "upgrade-node"
	RewriteManifests  Action = "rewrite-manifests"
	UpdateAddons      Action = "update-addons"
	MarkChanged       Action = "mark-changed"
	BackUp            Action = "back-up"
	Unpack            Action = "unpack"
	CopyData          Action = "copy-data"
	ForceQuorum       Action = "force-quorum"
	FinishRestore     Action = "finish-restore" // or a recovery
	RenewMaster       Action = "renew-master"
	RenewKubelet      Action = "renew-kubelet"
	Restart           Action = "restart"
	Confirm           Action = "confirm"
)

// The actions on the cluster.
const (
	AwaitAPI         Action = "await-api"
	DefineKind       Action = "define-kind"
	RecordJoining    Action = "record-joining"
	Record           Action = "record"
	AwaitNode        Action = "await-node"
	Reconnect        Action = "reconnect"
	Drain            Action = "drain"
	CheckHealth      Action = "check-health"
	MarkNodeNotReady Action = "mark-node-not-ready"
	RemoveMember     Action = "remove-member"
	DeleteNode       Action = "delete-node"
	DeletePods       Action = "delete-pods"
	Forget           Action = "forget"
	ApplyFlannel     Action = "apply-flannel"
	InstallBerth     Action = "install-berth"
)

// A Step is one line of a plan.
type Step struct {
	Action Action
	// Machine is empty for a step of the whole cluster.
	Machine string
	Title   string
	// Harm is set if it needs consent.
	Harm Harm

	// Some actions need one of these.
	Component supply.Component
	Part      render.Part
	Images    []string
	Paths     []string
	Member    uint64
	Changes   []facts.Change
	// Aside makes a reset keep etcd's data. Ready makes a health check ask for a ready Node.
	Aside, Ready bool
	// CleansUp makes a reset the host's last: it also does what [CleanUp] does. KeepsAside makes either
	// leave the data that was set aside.
	CleansUp, KeepsAside bool
	Certificate          ClientCertificate
	// Signer is the master whose CA signs for a kubelet.
	Signer   string
	Check    NetworkCheck
	Manifest render.UserManifest
}

// DisturbsBerth reports whether the step can pause the API, or end a pod of Berth's controller.
func (s Step) DisturbsBerth() bool {
	switch s.Action {
	case MarkChanging, RewriteManifests, Restart, ForceQuorum, FinishRestore, AwaitAPI, RemoveMember,
		Drain, RebootHost, AwaitBoot, DeleteNode, DeletePods:
		return true
	default:
		return false
	}
}

// A Harm says what a step costs, with %s for its machines.
type Harm string

// The harms.
const (
	Removes   Harm = "takes %s out of the cluster, and what is stored there is lost"
	TakesOver Harm = "takes over %s: containerd and its configuration are replaced and restarted, also under Docker, swap is turned off, and other networks' CNI files are moved away. berth pool reset puts them back"
	Deletes   Harm = "deletes what an earlier cluster has left on %s"
	Evicts    Harm = "evicts the pods of %s, and their emptyDir data is lost"
	Rebuilds  Harm = "ends the pods of %s, and their emptyDir data is lost; etcd's data is set aside"
	Rewinds   Harm = "takes the cluster back to the backup, on %s, which undoes all that has changed since"
	Forces    Harm = "makes %s the only member of etcd, and what it had not yet received is lost"
)

func (s Step) harming(harm Harm) Step {
	s.Harm = harm
	return s
}
