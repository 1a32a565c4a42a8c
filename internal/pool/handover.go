package pool

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

// stepAsideScript fails keepalived's check until the address has gone to another master, and says "kept" if it
// has not. The script runs to its end when berth is killed. If the host goes down under it, the file expires.
const stepAsideScript = `holds() { [ -n "$(ip -oneline address show to "$virtual")" ]; }
trap 'rm -f "$step_aside"' EXIT
holds || exit 0
printf -v now '%(%s)T' -1
write "$step_aside" $((now + seconds))
for ((end = SECONDS + seconds; SECONDS < end; )); do
  holds || exit 0
  sleep 0.2
done
echo kept`

// leadershipLimit outlasts an election or two.
const leadershipLimit = 15 * time.Second

// handOver does not fail if no other master takes over: the restart that follows is still safe, and may be
// what mends the cluster.
func (r *runner) handOver(ctx context.Context, n *render.Node) error {
	if r.plan.Pool.RunsKeepalived(n) && r.seen.Hosts[n.Name].Digests[render.KeepalivedConfig] != "" {
		if err := r.handOverVirtualIP(ctx, n); err != nil {
			return err
		}
	}
	err := cluster.Await(ctx, leadershipLimit, func(ctx context.Context) error {
		return r.link(n.Name).master.HandOverLeadership(ctx, r.servingBesides(n))
	})
	if err != nil && ctx.Err() == nil {
		r.Observer.Say(fmt.Sprintf("    %s may still lead etcd, so writes may pause for an election: %v", n.Name, err))
	}
	return context.Cause(ctx)
}

func (r *runner) handOverVirtualIP(ctx context.Context, n *render.Node) error {
	// The check is the same for every pool file, and keepalived runs it anew each time. So it can be brought up
	// to date here, which a renewal or a reboot would otherwise not do.
	check := render.KeepalivedCheck()
	if r.seen.Hosts[n.Name].Digests[check.Path] != render.Digest(check.Text) {
		if err := r.host(n.Name).Put(ctx, remote.NewFile(check.Path, check.Mode, []byte(check.Text))); err != nil {
			return err
		}
	}
	limit := r.plan.Pool.TakeoverLimit()
	output, err := r.host(n.Name).Run(ctx, guarded(stepAsideScript, map[string]string{
		"virtual": r.spec().VirtualIP.Address, "step_aside": render.KeepalivedStepAside, "seconds": strconv.Itoa(int(limit.Seconds())),
	}))
	if err == nil && strings.TrimSpace(string(output)) == "kept" {
		r.Observer.Say(fmt.Sprintf("    %s keeps the virtual IP, so the API pauses there: no other control-plane node took it within %s. See keepalived's log on the others", n.Name, limit))
	}
	return err
}

// servingBesides returns the ways into the other masters of the file that served when the plan was made.
func (r *runner) servingBesides(n *render.Node) (others []*cluster.Master) {
	for _, m := range r.masters() {
		if host := r.seen.Hosts[m.Name]; m.Name != n.Name && host.Serves() {
			others = append(others, r.link(m.Name).master)
		}
	}
	return others
}
