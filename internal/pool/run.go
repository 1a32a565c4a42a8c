package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

const (
	// kubeadm's own, for the control plane and for a kubelet.
	defaultPatience = 4 * time.Minute
	installLimit    = 10 * time.Minute
	requestLimit    = 2 * time.Minute
)

// A runner carries out one plan.
type runner struct {
	*work
	plan *plan.Plan
	seen *facts.Pool
	// via is the master through which the cluster is changed. Founding sets it.
	via string
	// stamp tells the restarts of this plan from all others.
	stamp string
}

// run lets every machine of a stage go as far as it can, and then stops if one has failed.
func (w *work) run(ctx context.Context, p *plan.Plan, seen *facts.Pool) error {
	r := &runner{work: w, plan: p, seen: seen, stamp: time.Now().UTC().Format(time.RFC3339Nano)}
	if seen.Cluster != nil {
		r.via = seen.Cluster.Via
	}
	for _, stage := range p.Stages {
		var (
			lanes    = plan.Lanes(stage)
			failures = make([]error, len(lanes))
			running  errgroup.Group
		)
		running.SetLimit(w.Parallel)
		for i, lane := range lanes {
			running.Go(func() error {
				for _, step := range lane {
					failures[i] = r.observed(ctx, step)
					if failures[i] != nil {
						return failures[i]
					}
				}
				return nil
			})
		}
		if running.Wait() != nil {
			return cmp.Or(context.Cause(ctx), errors.Join(failures...))
		}
		w.result.Steps += len(stage)
	}
	return nil
}

func (r *runner) observed(ctx context.Context, step plan.Step) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.Observer.Begin(step)
	err := r.step(ctx, step)
	r.Observer.End(step, err)
	if err != nil {
		return fmt.Errorf("%s: %w", plan.Remark{Machine: step.Machine, Text: step.Title}, err)
	}
	return nil
}

func (r *runner) step(ctx context.Context, step plan.Step) error {
	node := r.plan.Nodes[step.Machine]
	switch step.Action {
	case plan.TakeOver:
		return r.takeOver(ctx, node, step.Paths)
	case plan.Install:
		return r.install(ctx, node, step.Component)
	case plan.InstallKeepalived:
		return r.installKeepalived(ctx, node)
	case plan.Configure:
		return r.configure(ctx, node, step.Part)
	case plan.PutFiles:
		return r.updateHostFiles(ctx, node, step.Paths)
	case plan.LoadImages:
		return r.loadImages(ctx, node, step.Images)
	case plan.Start:
		return r.start(ctx, node, step.Changes)
	case plan.Claim:
		return r.claim(ctx, node)
	case plan.InitCluster:
		return r.initCluster(ctx, node)
	case plan.Join:
		return r.join(ctx, node)
	case plan.StopKeepalived:
		return r.script(ctx, node, stopKeepalivedScript, keepalivedVariables())
	case plan.MarkLeaving:
		return r.mark(ctx, node, *r.seen.Hosts[node.Name].Membership, facts.Leaving)
	case plan.Reset:
		return r.reset(ctx, node, step)
	case plan.CleanUp:
		return r.script(ctx, node, cleanUpScript, r.cleanUpVariables(node, step))
	case plan.Fetch:
		return r.fetch(ctx, node)
	case plan.MarkChanging:
		return r.markChanging(ctx, node, step.Changes)
	case plan.UpgradeCluster:
		return advised(step, r.upgrade(ctx, node, "apply --yes", step.Changes))
	case plan.UpgradeNode:
		return advised(step, r.upgrade(ctx, node, "node", step.Changes))
	case plan.RewriteManifests:
		return r.rewriteManifests(ctx, node)
	case plan.CheckHealth:
		return advised(step, r.checkHealth(ctx, node, step.Ready))
	case plan.UpdateAddons:
		return r.updateAddons(ctx, node)
	case plan.MarkChanged:
		return r.markChanged(ctx, node)
	case plan.BackUp:
		return r.backUp(ctx, node)
	case plan.Unpack:
		return r.unpack(ctx, node)
	case plan.CopyData:
		return r.copyData(ctx, node)
	case plan.ForceQuorum:
		return r.forceQuorum(ctx, node)
	case plan.FinishRestore:
		return r.script(ctx, node, finishRestoreScript, nil)
	case plan.RenewMaster:
		return r.renewMaster(ctx, node)
	case plan.RenewKubelet:
		return r.renewKubelet(ctx, node, r.plan.Nodes[step.Signer])
	case plan.Restart:
		return r.restart(ctx, node, false, render.ControlPlane...)
	case plan.Confirm:
		return r.confirm(ctx, node)
	case plan.HandOver:
		return r.handOver(ctx, node)
	case plan.MarkReboot, plan.RebootHost, plan.AwaitBoot, plan.Uncordon, plan.UnmarkReboot:
		return r.rebootStep(ctx, step, node)
	case plan.AwaitAPI:
		return r.awaitAPI(ctx)
	case plan.AwaitNode:
		return r.awaitNode(ctx, node)
	case plan.Reconnect:
		return cluster.Await(ctx, requestLimit, func(ctx context.Context) error { return r.master().ReplaceKubeProxy(ctx, node.Name) })
	case plan.ApplyNetworkPolicy, plan.RemoveNetworkPolicy, plan.ApplyDNSBudget, plan.RemoveDNSBudget, plan.SpreadDNS,
		plan.CheckNetwork, plan.ClearNetworkCheck, plan.ApplyManifest, plan.ForgetManifests:
		return r.networkStep(ctx, step)
	case plan.Drain:
		defer r.unblockCoreDNS(ctx, node)()
		return r.master().Drain(ctx, node.Name, r.DrainTimeout, !r.seen.Hosts[node.Name].Changing())
	case plan.RemoveMember:
		return r.master().RemoveMember(ctx, step.Member)
	case plan.InstallBerth:
		return r.installBerth(ctx, step)
	case plan.RewriteSecrets:
		return r.master().RewriteSecrets(ctx, requestLimit)
	case plan.Record:
		return r.record(ctx, step.Machine)
	}
	// The rest are tried again, since the API pauses whenever etcd's membership changes.
	return cluster.Await(ctx, requestLimit, func(ctx context.Context) error { return r.request(ctx, step.Action, node) })
}

// request makes one try at a step that only writes to the API.
func (r *runner) request(ctx context.Context, action plan.Action, node *render.Node) error {
	switch action {
	case plan.DefineKind:
		return r.master().DefineKind(ctx)
	case plan.MarkSecrets:
		return r.master().MarkSecretsToRewrite(ctx)
	case plan.RecordJoining:
		record := plan.RecordOf(node, nil)
		record.Status = berth.ProvisionedMachineStatus{}
		return r.master().Record(ctx, record)
	case plan.DeleteNode:
		return r.master().DeleteNode(ctx, node.Name)
	case plan.DeletePods:
		return r.master().DeletePods(ctx, node.Name)
	case plan.MarkNodeNotReady:
		return r.master().MarkNodeNotReady(ctx, node.Name)
	case plan.Forget:
		return r.master().Forget(ctx, node.Name)
	case plan.ApplyFlannel:
		return r.master().Apply(ctx, r.plan.Pool.Flannel()...)
	}
	panic("no step does " + action)
}

func (r *runner) master() *cluster.Master { return r.link(r.via).master }

func (r *runner) host(name string) *remote.Host { return r.link(name).host }

func (r *runner) patience() time.Duration {
	if given := r.spec().Kubeadm.Timeouts.ControlPlaneComponentHealthCheck; given != nil {
		return given.Duration
	}
	return defaultPatience
}

// record changes the Node first, while the record still says which labels and taints were the pool's.
func (r *runner) record(ctx context.Context, name string) error {
	node := r.plan.Nodes[name]
	return cluster.Await(ctx, r.patience(), func(ctx context.Context) error {
		earlier, err := r.master().Recorded(ctx, name)
		if err != nil {
			return err
		}
		if err := r.master().Mark(ctx, &earlier, &node.Machine); err != nil {
			return err
		}
		var members []facts.Member
		if node.Master() {
			if members, err = r.master().Members(ctx); err != nil {
				return err
			}
		}
		return r.master().Record(ctx, plan.RecordOf(node, members))
	})
}
