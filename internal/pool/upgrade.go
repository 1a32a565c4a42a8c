package pool

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/packaging/image"
	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// fetch gets programs to this machine, and kubeadm and the control plane's images to the host.
func (r *runner) fetch(ctx context.Context, n *render.Node) error {
	for _, c := range supply.Components {
		if r.seen.Hosts[n.Name].Installed[c] == c.In(n.Versions) {
			continue
		}
		files, err := r.source.Files(ctx, c, c.In(n.Versions), n.Arch)
		if err != nil {
			return err
		}
		for _, file := range files {
			if c == supply.Kubernetes && path.Base(file.Path) == "kubeadm" {
				file.Path = path.Join(nextFolder, n.Versions.Kubernetes, "kubeadm")
				if err := r.host(n.Name).Put(ctx, file); err != nil {
					return err
				}
			}
		}
	}
	if !n.Master() {
		return nil
	}
	_, err := r.pullImages(ctx, n)
	return err
}

// pullImages returns the full names of the control plane's. Those of a bundle have been loaded.
func (r *runner) pullImages(ctx context.Context, n *render.Node) (images []string, _ error) {
	variables := map[string]string{"configuration": r.plan.Pool.InitConfiguration(n)}
	output, err := r.kubeadm(ctx, n, n.Versions.Kubernetes, `ask_kubeadm "$configuration" config images list`, variables)
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsSeq(string(output)) {
		if name, err = image.FullName(name); err != nil {
			return nil, err
		}
		images = append(images, name)
	}
	if !r.source.Offer().Bundled && slices.ContainsFunc(images, func(name string) bool { return !slices.Contains(r.seen.Hosts[n.Name].Images, name) }) {
		_, err = r.kubeadm(ctx, n, n.Versions.Kubernetes, `run_kubeadm "$configuration" config images pull`, variables)
	}
	return images, err
}

func (r *runner) markChanging(ctx context.Context, n *render.Node, changes []facts.Change) error {
	has := *r.seen.Hosts[n.Name].Membership
	has.Changing = changes
	return r.mark(ctx, n, has, facts.Joined)
}

// markChanged also deletes what kubeadm has kept for its own rollback: a copy of all Secrets at each upgrade.
func (r *runner) markChanged(ctx context.Context, n *render.Node) error {
	if err := r.script(ctx, n, "rm -rf /etc/kubernetes/tmp/kubeadm-backup-*", nil); err != nil {
		return err
	}
	return r.mark(ctx, n, r.plan.Pool.Membership(n), facts.Joined)
}

// The kubelet does not start if these files are from other settings of its CPU manager or memory manager.
const dropCheckpointsScript = `systemctl stop kubelet
rm -f /var/lib/kubelet/{cpu,memory}_manager_state
`

// start restarts the kubelet, after the given changes.
func (r *runner) start(ctx context.Context, n *render.Node, changes []facts.Change) error {
	if slices.Contains(changes, facts.OfSettings) {
		return r.script(ctx, n, dropCheckpointsScript+startScript, nil)
	}
	return r.script(ctx, n, startScript, nil)
}

const (
	// The virtual IP moves some seconds after a restart, and kubeadm does not try a broken request again.
	// So it goes to the master's own API server, unless that is what it is to mend.
	directScript = `direct=/etc/kubernetes/berth-admin.conf
trap 'rm -f "$direct"' EXIT
admin=$(</etc/kubernetes/admin.conf)
if [[ -n $server && $admin =~ server:\ [^[:space:]]+ ]]; then admin=${admin/"${BASH_REMATCH[0]}"/"server: $server"}; fi
write "$direct" "$admin"
arguments+=" --kubeconfig $direct"
`
	// kubeadm upgrades to the settings that the cluster stores, so a master stores the file's first.
	uploadScript = `run_kubeadm "$configuration" init phase upload-config all --kubeconfig "$direct"
`
	// kubeadm keeps the names of a certificate that it renews, so this one is made anew, beside the one in use.
	namesScript = `rm -rf "$signing"
mkdir -m 700 "$signing"
ln -s "$pki"/ca.{crt,key} "$signing"
run_kubeadm "$certificates" init phase certs apiserver
sync "$signing"/apiserver.{key,crt}
mv "$signing"/apiserver.{key,crt} "$pki"
rm -rf "$signing"
`
	// Two moves that kubeadm makes in one release only, which a worker may have missed: 1.35 drops the
	// flag with which no later kubelet starts, and 1.34 takes the socket from the flags to a file. Cut off
	// in the middle of that, it could not be run again.
	migrateScript = `cd /var/lib/kubelet
[ -e instance-config.yaml ] || write "$PWD/instance-config.yaml" 'containerRuntimeEndpoint: "` + render.Socket + `"'
flags=$(<kubeadm-flags.env)
while [[ $flags =~ --(pod-infra-container-image|container-runtime-endpoint)=[^\ \"]*\ ? ]]; do flags=${flags/"${BASH_REMATCH[0]}"/}; done
write "$PWD/kubeadm-flags.env" "${flags/% \"/\"}"
`
	// kubeadm waits for the kubelet, so one that an earlier try has left failing gets its settings first.
	mendScript = `run_kubeadm "$upgrade" upgrade node phase kubelet-config --kubeconfig "$direct"
systemctl restart kubelet
`
	upgradeScript = `run_kubeadm "$upgrade" upgrade $arguments`
)

func (r *runner) upgrade(ctx context.Context, n *render.Node, arguments string, changes []facts.Change) error {
	const signing = kubernetesFolder + "/signing"
	if err := r.provideForKubeadm(ctx, n); err != nil {
		return err
	}
	pool, host, script := r.plan.Pool, r.seen.Hosts[n.Name], ""
	for _, part := range []struct {
		script string
		needed bool
	}{
		{directScript + uploadScript, n.Master()},
		{namesScript, n.Master() && slices.Contains(changes, facts.OfSettings)},
		{migrateScript, slices.Contains(changes, facts.OfVersion)},
		{mendScript, n.Master() && host.Changing() && !r.seen.Cluster.Nodes[n.Name].Ready},
	} {
		if part.needed {
			script += part.script
		}
	}
	_, err := r.kubeadm(ctx, n, n.Versions.Kubernetes, script+upgradeScript, map[string]string{
		"arguments": arguments, "server": r.ownServer(n), "pki": pkiFolder, "signing": signing, "upgrade": pool.UpgradeConfiguration(n, host.Membership.Settings),
		"configuration": pool.InitConfiguration(n), "certificates": pool.CertificatesConfiguration(n, n.Versions.Kubernetes, signing),
	})
	return err
}

func advised(step plan.Step, err error) error {
	if err == nil || !slices.Contains(step.Changes, facts.OfSettings) {
		return err
	}
	return fmt.Errorf("%w\nA new setting may be the cause: see /var/log/pods and journalctl -u kubelet on %s. If so, correct the file or take the change back", err, step.Machine)
}

// rewriteManifests keeps the version that the API server has.
func (r *runner) rewriteManifests(ctx context.Context, n *render.Node) error {
	if err := r.provideForKubeadm(ctx, n); err != nil {
		return err
	}
	pool := *r.plan.Pool
	pool.Versions.Kubernetes = r.seen.Hosts[n.Name].ControlPlane
	_, err := r.kubeadm(ctx, n, pool.Versions.Kubernetes, `run_kubeadm "$configuration" init phase control-plane all`, map[string]string{"configuration": pool.InitConfiguration(n)})
	return err
}

func (r *runner) ownServer(n *render.Node) string {
	if !r.seen.Hosts[n.Name].Serves() {
		return ""
	}
	return r.link(n.Name).master.Config.Host
}

// checkHealth asks, after a master's turn, also every other that served when the plan was made.
func (r *runner) checkHealth(ctx context.Context, n *render.Node, ready bool) error {
	if err := r.master().AwaitKubelet(ctx, r.patience(), n.Name, n.Versions.Kubernetes, ready); err != nil || !n.Master() {
		return err
	}
	return cluster.Await(ctx, r.patience(), func(ctx context.Context) error {
		for _, m := range r.spec().Machines {
			if host := r.seen.Hosts[m.Name]; m.Name == n.Name || host.Serves() && r.seen.Cluster.Votes(host) && host.Intact() {
				if trouble := r.link(m.Name).master.Probe(ctx).Trouble; trouble != "" {
					return errors.New(m.Name + ": " + trouble)
				}
			}
		}
		return r.master().ControlPlaneReady(ctx, n.Name, "")
	})
}

// updateAddons also restarts kube-proxy, which reads its settings only when it starts.
func (r *runner) updateAddons(ctx context.Context, n *render.Node) error {
	var addons []string
	skipped := r.spec().Kubeadm
	if !skipped.SkipCoreDNS {
		addons = append(addons, "coredns")
	}
	if !skipped.SkipKubeProxy {
		addons = append(addons, "kube-proxy")
	}
	_, err := r.kubeadm(ctx, n, n.Versions.Kubernetes, directScript+`for addon in $addons; do run_kubeadm "$configuration" init phase addon "$addon" $arguments; done`,
		map[string]string{"server": r.ownServer(n), "addons": strings.Join(addons, " "), "configuration": r.plan.Pool.InitConfiguration(n)})
	if err != nil || skipped.SkipKubeProxy {
		return err
	}
	if err := cluster.Await(ctx, requestLimit, func(ctx context.Context) error { return r.master().RestartKubeProxy(ctx, r.stamp) }); err != nil {
		return fmt.Errorf("restarting kube-proxy: %w", err)
	}
	return nil
}
