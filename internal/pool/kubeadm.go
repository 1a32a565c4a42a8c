package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

const (
	// nextFolder has, under its version, a kubeadm that is needed before its kubelet may be installed.
	nextFolder = "/usr/local/lib/berth"
	// tokenLife leaves time to pull images before the token is used.
	tokenLife = time.Hour
)

// kubeadm would send its calls to the API through a login's proxy, and copy that into the control plane.
// It is containerd that pulls.
const noProxyScript = `for name in $(compgen -e); do if [[ ${name,,} = *_proxy ]]; then unset "$name"; fi; done
`

// These functions run kubeadm with a configuration. The first is for what kubeadm prints. The second
// writes to a file, so it runs to its end when berth is killed, and so does the rest of its script.
const kubeadmFunctions = noProxyScript + `PATH=$next:$PATH
ask_kubeadm() {
  local status=0
  write "$state/kubeadm.yaml" "$1" || return
  kubeadm "${@:2}" --config "$state/kubeadm.yaml" </dev/null || status=$?
  rm "$state/kubeadm.yaml"
  return $status
}
run_kubeadm() {
  [ -n "${logging:-}" ] || write "$state/kubeadm.log" "# $(date -u)"
  logging=yes
  echo "kubeadm ${*:2}" >>"$state/kubeadm.log"
  ask_kubeadm "$@" >>"$state/kubeadm.log" 2>&1 && return
  echo "kubeadm's output is in $state/kubeadm.log on the host, and ends:" >&2
  tail -n 15 "$state/kubeadm.log" >&2
  exit 1
}
`

// An erased host has its kubelet disabled, and kubeadm does not enable it.
const enterScript = `systemctl enable kubelet
run_kubeadm "$configuration" $arguments
write "$state/membership.json" "$joined"`

// The membership is written first: a master that has both this mark and the state joined is in the restored cluster.
const markScript = `write "$state/membership.json" "$membership"
if [ -n "$restoring" ]; then write "$state/restoring" "$restoring"; fi`

func (r *runner) mark(ctx context.Context, n *render.Node, membership facts.Membership, state facts.State) error {
	variables := map[string]string{"membership": membership.In(state), "restoring": ""}
	if n.Master() && state != facts.Joined {
		variables["restoring"] = r.plan.Restoring
	}
	return r.script(ctx, n, markScript, variables)
}

// claim looks once more, now that what interrupted applies left can no longer be what answers.
func (r *runner) claim(ctx context.Context, n *render.Node) error {
	if endpoint := plan.SharedEndpoint(r.spec()); endpoint != "" && cluster.Answers(ctx, r.host(n.Name).Dial, endpoint) {
		return errors.New("a cluster answers there, and no machine of this file is in it")
	}
	if err := r.checkVirtualIPIsFree(ctx, n); err != nil {
		return err
	}
	return r.mark(ctx, n, r.plan.Pool.Membership(n), facts.Founding)
}

func (r *runner) initCluster(ctx context.Context, n *render.Node) error {
	if err := r.lay(ctx, n); err != nil {
		return err
	}
	if err := r.enter(ctx, n, "init --skip-token-print", r.plan.Pool.InitConfiguration(n)); err != nil {
		if balancer := r.spec().LoadBalancer; balancer != "" && ctx.Err() == nil && !cluster.Answers(ctx, r.host(n.Name).Dial, balancer) {
			return fmt.Errorf("%w\nNothing answers at %s: check that it forwards to port %d of %s", err, balancer, r.plan.Pool.APIPort, n.Address)
		}
		return err
	}
	r.via = n.Name
	_, err := r.reopen(ctx, n)
	return err
}

// reopen takes up a master's present credentials.
func (r *runner) reopen(ctx context.Context, n *render.Node) (*facts.Host, error) {
	host := r.Gather(ctx, []berth.Machine{n.Machine})[n.Name]
	if !host.In(facts.Joined) {
		return nil, errors.New(cmp.Or(host.Unreachable, "it has not kept its membership"))
	}
	return host, r.link(n.Name).open(host)
}

func (r *runner) join(ctx context.Context, n *render.Node) error {
	if err := r.mark(ctx, n, r.plan.Pool.Membership(n), facts.Joining); err != nil {
		return err
	}
	if n.Master() {
		if err := r.sharePKI(ctx, n); err != nil {
			return err
		}
	}
	var invitation *cluster.Invitation
	if err := cluster.Await(ctx, requestLimit, func(ctx context.Context) (err error) {
		invitation, err = r.master().Invite(ctx, n.Name, time.Now().Add(r.seen.Hosts[r.via].Skew+tokenLife))
		return err
	}); err != nil {
		return fmt.Errorf("making a token: %w", err)
	}
	err := r.enter(ctx, n, "join", r.plan.Pool.JoinConfiguration(n, invitation.Token, invitation.CAHash))
	if failed, is := errors.AsType[*remote.ExitError](err); is {
		_, secret, _ := strings.Cut(invitation.Token, ".")
		failed.Stderr = strings.ReplaceAll(failed.Stderr, secret, "(hidden)")
	} else if err != nil {
		return err // kubeadm may still be running, and need the token
	}
	ending, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_ = invitation.Withdraw(ending) // it ends by itself too
	return err
}

func (r *runner) enter(ctx context.Context, n *render.Node, arguments, configuration string) error {
	if err := r.provideForKubeadm(ctx, n); err != nil {
		return err
	}
	_, err := r.kubeadm(ctx, n, n.Versions.Kubernetes, enterScript,
		map[string]string{"arguments": arguments, "configuration": configuration, "joined": r.plan.Pool.Membership(n).In(facts.Joined)})
	return err
}

// kubeadm runs a script that calls the one of a version, once.
func (r *runner) kubeadm(ctx context.Context, n *render.Node, version, script string, variables map[string]string) ([]byte, error) {
	command := guarded(kubeadmFunctions+script, variables)
	command.Vars["next"], command.Once = path.Join(nextFolder, version), true
	return r.host(n.Name).Run(ctx, command)
}
