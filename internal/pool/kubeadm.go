package pool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/remote"
)

const (
	pkiFolder = "/etc/kubernetes/pki"
	// tokenLife leaves time to pull images before the token is used.
	tokenLife = time.Hour
)

// sharedFiles are the same on all masters. kubeadm makes each master's other certificates from them.
var sharedFiles = []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key", "sa.key", "sa.pub"}

// kubeadm would send its calls to the API through a login's proxy, and copy that into the control plane.
// It is containerd that pulls.
const noProxyScript = `for name in $(compgen -e); do if [[ ${name,,} = *_proxy ]]; then unset "$name"; fi; done
`

// kubeadm writes to a file, so it runs to its end when its apply is killed, and the host is then marked.
const kubeadmScript = noProxyScript + `write "$state/kubeadm.yaml" "$configuration"
write "$state/kubeadm.log" "kubeadm $arguments"
failed=
kubeadm $arguments --config "$state/kubeadm.yaml" </dev/null >>"$state/kubeadm.log" 2>&1 || failed=yes
rm "$state/kubeadm.yaml"
if [ -n "$failed" ]; then tail -n 15 "$state/kubeadm.log" >&2; exit 1; fi
write "$state/membership.json" "$joined"`

// keepalived's file is Berth's only if it has the header.
const yieldScript = `if grep -qsxF -- "$header" "$keepalived_config"; then
  if systemctl is-active keepalived >/dev/null; then systemctl stop keepalived; fi
  systemctl disable keepalived 2>/dev/null || true
  rm -f $keepalived_files
fi`

// Berth has removed the etcd member itself, or is erasing the whole cluster. kubeadm would try too,
// and succeed whether or not it had. It leaves the pod network and, without that phase, the data. It
// kills pods outright, so a keepalived among them leaves its address.
const resetScript = noProxyScript + yieldScript + `
if type -P kubeadm >/dev/null; then
  systemctl start containerd
  kubeadm reset --force --skip-phases=remove-etcd-member --cri-socket unix:///run/containerd/containerd.sock </dev/null >"$state/reset.log" 2>&1 ||
    { tail -n 15 "$state/reset.log" >&2; exit 1; }
fi
rm -rf /var/lib/etcd/member /etc/kubernetes/pki /run/flannel "$flannel_config" "$state/kubeadm.yaml"
for link in cni0 flannel.1 flannel-v6.1; do ip link delete "$link" 2>/dev/null || true; done
if [ -n "$virtual" ]; then ip address flush to "$virtual"; fi
rm -f "$state/membership.json"`

func keepalivedVariables() map[string]string {
	return map[string]string{"keepalived_config": render.KeepalivedConfig, "keepalived_files": strings.Join(render.Keepalived.Patterns(), " ")}
}

func (r *runner) mark(ctx context.Context, n *render.Node, membership facts.Membership, state facts.State) error {
	return r.script(ctx, n, `write "$state/membership.json" "$membership"`, map[string]string{"membership": membership.In(state)})
}

func (r *runner) reset(ctx context.Context, n *render.Node) error {
	// The other states say already that the host may be erased, and that it never held anything.
	has := *r.seen.Hosts[n.Name].Membership
	if has.State == facts.Joined {
		if err := r.mark(ctx, n, has, facts.Leaving); err != nil {
			return err
		}
	}
	variables := keepalivedVariables()
	variables["flannel_config"], variables["virtual"] = render.FlannelCNIConfig, has.VirtualIP
	return r.script(ctx, n, resetScript, variables)
}

// claim looks once more, now that what interrupted applies left can no longer be what answers.
func (r *runner) claim(ctx context.Context, n *render.Node) error {
	if endpoint := plan.SharedEndpoint(r.spec()); endpoint != "" && cluster.Answers(ctx, r.host(n.Name).Dial, endpoint) {
		return errors.New("one does, and no machine of this file is in it")
	}
	return r.mark(ctx, n, r.plan.Pool.Membership(n), facts.Founding)
}

func (r *runner) found(ctx context.Context, n *render.Node) error {
	if err := r.putPKI(ctx, n, r.file.PKI()); err != nil {
		return err
	}
	if err := r.kubeadm(ctx, n, "init --skip-token-print", r.plan.Pool.InitConfiguration(n)); err != nil {
		if balancer := r.spec().LoadBalancer; balancer != "" && ctx.Err() == nil && !cluster.Answers(ctx, r.host(n.Name).Dial, balancer) {
			return fmt.Errorf("%w\nNothing answers at %s: check that it forwards to port %d of %s", err, balancer, r.plan.Pool.APIPort, n.Address)
		}
		return err
	}
	host := r.Gather(ctx, []berth.Machine{n.Machine})[n.Name]
	if !host.In(facts.Joined) {
		return fmt.Errorf("it has not kept its membership. %s", host.Unreachable)
	}
	r.via = n.Name
	return r.link(n.Name).open(host)
}

func (r *runner) join(ctx context.Context, n *render.Node) error {
	if err := r.mark(ctx, n, r.plan.Pool.Membership(n), facts.Joining); err != nil {
		return err
	}
	if n.Master() {
		shared, err := r.readPKI(ctx)
		if err != nil {
			return fmt.Errorf("reading the CAs of %s: %w", r.via, err)
		}
		if err := r.putPKI(ctx, n, shared); err != nil {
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
	err := r.kubeadm(ctx, n, "join", r.plan.Pool.JoinConfiguration(n, invitation.Token, invitation.CAHash))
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

func (r *runner) kubeadm(ctx context.Context, n *render.Node, arguments, configuration string) error {
	command := guarded(kubeadmScript, map[string]string{"arguments": arguments, "configuration": configuration, "joined": r.plan.Pool.Membership(n).In(facts.Joined)})
	command.Once = true
	_, err := r.host(n.Name).Run(ctx, command)
	if failed, is := errors.AsType[*remote.ExitError](err); is {
		failed.Stderr = fmt.Sprintf("kubeadm's output is in %s/kubeadm.log on the host, and ends:\n%s", facts.StateFolder, failed.Stderr)
		return failed
	}
	return err
}

func (r *runner) readPKI(ctx context.Context) (map[string][]byte, error) {
	output, err := r.host(r.via).Run(ctx, remote.Command{Script: `for name in $names; do cat "$folder/$name"; printf '\0'; done`,
		Vars: map[string]string{"folder": pkiFolder, "names": strings.Join(sharedFiles, " ")}})
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for i, text := range strings.SplitN(strings.TrimSuffix(string(output), "\x00"), "\x00", len(sharedFiles)) {
		files[sharedFiles[i]] = []byte(text)
	}
	return files, nil
}

func (r *runner) putPKI(ctx context.Context, n *render.Node, contents map[string][]byte) error {
	var files []remote.File
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		mode := fs.FileMode(0o600)
		if path.Ext(name) == ".crt" {
			mode = 0o644
		}
		files = append(files, remote.NewFile(path.Join(pkiFolder, name), mode, contents[name]))
	}
	return r.host(n.Name).Put(ctx, files...)
}
