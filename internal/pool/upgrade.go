package pool

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/image"
	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// fetch gets programs to this machine, and kubeadm and the control plane's images to the host.
func (r *runner) fetch(ctx context.Context, n *render.Node) error {
	for _, c := range supply.Components {
		if r.seen.Hosts[n.Name].Installed[string(c)] == c.In(n.Versions) {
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

// kubeadm upgrades to the settings that the cluster stores, so a master stores the file's first. It keeps
// the names of a certificate that it renews, so the API server's is made anew, beside the one in use.
//
// kubeadm waits for the kubelet, so one that an earlier try has left failing gets its settings first.
// Only kubeadm 1.35 takes out the flag with which no later kubelet starts, and a worker may have missed it.
const upgradeScript = `if [ -n "$configuration" ]; then run_kubeadm "$configuration" init phase upload-config all; fi
if [ -n "$certificates" ]; then
  rm -rf "$signing"
  mkdir -m 700 "$signing"
  ln -s "$pki"/ca.{crt,key} "$signing"
  run_kubeadm "$certificates" init phase certs apiserver
  sync "$signing"/apiserver.{key,crt}
  mv "$signing"/apiserver.{key,crt} "$pki"
  rm -rf "$signing"
fi
flags=$(<"$flags_file")
if [[ $flags =~ \ ?--pod-infra-container-image=[^\ \"]* ]]; then write "$flags_file" "${flags/"${BASH_REMATCH[0]}"/}"; fi
if [ -n "$failing" ]; then
  run_kubeadm "$upgrade" upgrade node phase kubelet-config
  systemctl restart kubelet
fi
run_kubeadm "$upgrade" upgrade $arguments`

func (r *runner) upgrade(ctx context.Context, n *render.Node, arguments string, changes []facts.Change) error {
	const signing = kubernetesFolder + "/signing"
	variables := map[string]string{"arguments": arguments, "upgrade": r.plan.Pool.UpgradeConfiguration(),
		"pki": pkiFolder, "signing": signing, "flags_file": "/var/lib/kubelet/kubeadm-flags.env", "configuration": "", "certificates": "", "failing": ""}
	if n.Master() && len(r.seen.Hosts[n.Name].Membership.Changing) > 0 && !r.seen.Cluster.Nodes[n.Name].Ready {
		variables["failing"] = "yes"
	}
	if n.Master() {
		variables["configuration"] = r.plan.Pool.InitConfiguration(n)
	}
	if n.Master() && slices.Contains(changes, facts.OfSettings) {
		variables["certificates"] = r.plan.Pool.CertificatesConfiguration(n, n.Versions.Kubernetes, signing)
	}
	_, err := r.kubeadm(ctx, n, n.Versions.Kubernetes, upgradeScript, variables)
	return err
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
	_, err := r.kubeadm(ctx, n, n.Versions.Kubernetes, `for addon in $addons; do run_kubeadm "$configuration" init phase addon "$addon"; done`,
		map[string]string{"addons": strings.Join(addons, " "), "configuration": r.plan.Pool.InitConfiguration(n)})
	if err != nil || skipped.SkipKubeProxy {
		return err
	}
	if err := cluster.Await(ctx, requestLimit, func(ctx context.Context) error { return r.master().RestartKubeProxy(ctx, r.stamp) }); err != nil {
		return fmt.Errorf("restarting kube-proxy: %w", err)
	}
	return nil
}
