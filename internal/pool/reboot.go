package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

// A RebootRequest says which machines to reboot.
type RebootRequest struct {
	// Named is empty for all machines of the file.
	Named []string
	// Timeout is how long a host may take to go down and to answer again.
	Timeout time.Duration
}

// Reboot drains and reboots masters one at a time, and then workers in batches.
func (p *Pool) Reboot(ctx context.Context, request RebootRequest, options Options) (Result, error) {
	request.Named = slices.Compact(slices.Sorted(slices.Values(request.Named)))
	return (&work{Pool: p, Options: options, rebooting: request, decide: func(seen *facts.Pool) *plan.Plan {
		return plan.Reboot(p.file.Pool, seen, request.Named, options.Rollout.Batch)
	}}).do(ctx)
}

// rebootStep carries out the steps that only a reboot has.
func (r *runner) rebootStep(ctx context.Context, step plan.Step, n *render.Node) error {
	switch step.Action {
	case plan.MarkReboot:
		mark := facts.Reboot{BootID: r.seen.Hosts[n.Name].BootID, Named: r.rebooting.Named}
		return r.script(ctx, n, `write "$file" "$mark"; sync "$state"`, map[string]string{"file": facts.RebootFile, "mark": mark.String()})
	case plan.RebootHost:
		return r.reboot(ctx, n)
	case plan.AwaitBoot:
		return r.awaitBoot(ctx, n, step.Ready)
	case plan.Uncordon:
		return cluster.Await(ctx, requestLimit, func(ctx context.Context) error { return r.master().Uncordon(ctx, n.Name) })
	default:
		return r.script(ctx, n, `rm -f "$file"`, map[string]string{"file": facts.RebootFile})
	}
}

// rebootScript prints the host's boot ID. It asks for a reboot only in the boot that was seen, so it is safe to
// run again when its connection drops. A systemctl that the shutdown itself has ended has not failed.
const rebootScript = `read -r boot </proc/sys/kernel/random/boot_id
echo "$boot"
if [ "$boot" = "$old_boot" ] && [ -z "$requested" ]; then
  systemctl reboot || [ $? -gt 128 ] || [ "$(systemctl is-system-running)" = stopping ] || exit "$refused"
fi`

// rebootRefused is the script's exit status if systemd will not reboot.
const rebootRefused = 70

// reboot returns once the host has a new boot ID, and is locked again.
func (r *runner) reboot(ctx context.Context, n *render.Node) error {
	if n.Master() {
		if err := cluster.Await(ctx, r.patience(), func(ctx context.Context) error { return r.otherMastersServe(ctx, n) }); err != nil {
			return fmt.Errorf("it is not rebooted while another control-plane node does not serve: %w", err)
		}
	}
	// The lock would be lost with the connection, which ends the work. The other hosts stay locked meanwhile.
	r.held.releaseHost(n.Name)

	oldBoot := r.seen.Hosts[n.Name].BootID
	variables := map[string]string{"old_boot": oldBoot, "requested": "", "refused": fmt.Sprint(rebootRefused)}
	var refusal error
	err := cluster.Await(ctx, r.rebooting.Timeout, func(ctx context.Context) error {
		output, err := r.host(n.Name).Run(ctx, remote.Command{Script: rebootScript, Vars: variables})
		if exit, is := errors.AsType[*remote.ExitError](err); is && exit.Status == rebootRefused {
			refusal = fmt.Errorf("systemctl reboot: %s", strings.TrimSpace(exit.Stderr))
			return nil
		}
		if err == nil && strings.TrimSpace(string(output)) == oldBoot {
			variables["requested"] = "yes"
			return errors.New("it has not gone down")
		}
		return err
	})
	switch {
	case refusal != nil:
		return refusal
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		// The cause is not wrapped: a dropped connection would make the work start over.
		return fmt.Errorf("%s. Look at its console, or raise --reboot-timeout", err.Error())
	}
	return r.lock(ctx, r.held, n.Name)
}

// otherMastersServe returns why one does not, of those in the file that etcd lists.
func (r *runner) otherMastersServe(ctx context.Context, n *render.Node) error {
	for _, m := range r.masters() {
		if m.Name == n.Name || !slices.ContainsFunc(r.seen.Cluster.Members, func(member facts.Member) bool { return member.Is(&m) }) {
			continue
		}
		master := r.link(m.Name).master
		if master == nil {
			return errors.New(m.Name + ": it cannot be asked")
		}
		if trouble := master.Probe(ctx).Trouble; trouble != "" {
			return errors.New(m.Name + ": " + trouble)
		}
	}
	return nil
}

// awaitBoot waits for what the host's present boot reports, since a Node is still ready, and flannel up, for most
// of a minute after its host has gone down.
func (r *runner) awaitBoot(ctx context.Context, n *render.Node, ready bool) error {
	bootID, err := r.host(n.Name).Run(ctx, remote.Command{Script: `cat /proc/sys/kernel/random/boot_id`})
	if err != nil {
		return err
	}
	if err := cluster.Await(ctx, r.patience(), func(ctx context.Context) error {
		if n.Master() {
			master := r.link(n.Name).master
			if master == nil {
				return errors.New(r.seen.Hosts[n.Name].Serving.Trouble)
			}
			if trouble := master.Probe(ctx).Trouble; trouble != "" {
				return errors.New(trouble)
			}
		}
		if err := r.master().Booted(ctx, n.Name, strings.TrimSpace(string(bootID))); err != nil || !n.Master() {
			return err
		}
		return r.master().ControlPlaneReady(ctx, n.Name, "")
	}); err != nil || !ready {
		return err
	}
	if plan.BringsNetwork(r.spec()) {
		if err := cluster.Await(ctx, r.patience(), func(ctx context.Context) error { return r.master().Doubt(ctx, n.Name, r.flannelRuns(n)) }); err != nil {
			return err
		}
	}
	return r.awaitNode(ctx, n)
}
