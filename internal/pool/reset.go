package pool

import (
	"context"
	"maps"
	"path"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
)

// Reset erases the cluster from the named machines or, without names, from all.
func (p *Pool) Reset(ctx context.Context, named []string, options Options) (Result, error) {
	return (&work{Pool: p, Options: options, decide: func(seen *facts.Pool) *plan.Plan {
		return plan.Erase(p.file.Pool, seen, named, options.Rollout.NoBackup)
	}}).do(ctx)
}

// keepalived's file is Berth's only if it has the header.
const stopKeepalivedScript = `if grep -qsxF -- "$header" "$keepalived_config"; then
  if systemctl is-active keepalived >/dev/null; then systemctl stop keepalived; fi
  systemctl disable keepalived 2>/dev/null || true
  rm -f $keepalived_files
  if [ -e "$keepalived_config.before-berth" ]; then mv "$keepalived_config.before-berth" "$keepalived_config"; fi
fi`

// Berth has removed the etcd member itself, or is erasing the whole cluster. kubeadm would try too,
// and succeed whether or not it had. It leaves the pod network and, without that phase, the data. It
// kills pods outright, so a keepalived among them leaves its address.
//
// $own_files are those that the user has put into the folder of keys by hand, which the next try needs too.
const resetScript = noProxyScript + stopKeepalivedScript + `
for name in $own_files; do
  (umask 077; mkdir -p "$state/own-files"; cd /etc/kubernetes/pki; cp -a --parents "$name" "$state/own-files")
done
if [ -n "$aside" ]; then
  ` + asideScript + `
fi
if type -P kubeadm >/dev/null; then
  systemctl start containerd
  kubeadm reset --force --skip-phases=remove-etcd-member --cri-socket ` + render.Socket + ` </dev/null >"$state/reset.log" 2>&1 ||
    { tail -n 15 "$state/reset.log" >&2; exit 1; }
fi
if [ -n "$aside" ] && [ -e /var/lib/etcd/member ]; then
  cp -a --link /var/lib/etcd/member "$aside/" 2>/dev/null || cp -a /var/lib/etcd/member "$aside/"
  sync -f "$aside"
fi
rm -rf /var/lib/etcd/member /etc/kubernetes/pki /run/flannel "$flannel_config" "$state/kubeadm.yaml"
if [ -e "$state/own-files" ]; then
  mkdir -p /etc/kubernetes/pki
  cp -a "$state"/own-files/* /etc/kubernetes/pki
  rm -rf "$state/own-files"
fi
for link in cni0 flannel.1 flannel-v6.1; do ip link delete "$link" 2>/dev/null || true; done
if [ -n "$virtual" ]; then ip address flush to "$virtual"; fi
rm -f ` + facts.RebootFile + ` "$state/recovering" "$state/pending/` + facts.PendingCertificates + `"
if [ -z "$restoring" ]; then
  ` + finishRestoreScript + `
fi
if [ -n "$cleans_up" ]; then
  ` + cleanUpScript + `
fi
rm -f "$state/membership.json"`

// asideScript makes the folder, and copies into it what opens the data. kubeadm's own copies of etcd stay out.
const asideScript = `(umask 077; mkdir -p "$aside/kubernetes")
for path in /etc/kubernetes/{pki,manifests,*.conf}; do
  if [ -e "$path" ]; then cp -a "$path" "$aside/kubernetes/"; fi
done`

const finishRestoreScript = `rm -rf "$state/restoring" "$state/recovering" ` + unpackedFolder + `
`

func keepalivedVariables() map[string]string {
	return map[string]string{"keepalived_config": render.KeepalivedConfig, "keepalived_files": strings.Join(render.Keepalived.Patterns(), " ")}
}

// newAsideFolder names one on a host, for what a step replaces.
func newAsideFolder() string {
	return path.Join(facts.AsideFolder, time.Now().UTC().Format("20060102T150405.000Z"))
}

func (r *runner) reset(ctx context.Context, n *render.Node, step plan.Step) error {
	// The other states say already that the host may be erased, and that it never held anything.
	has := *r.seen.Hosts[n.Name].Membership
	if has.State == facts.Joined {
		if err := r.mark(ctx, n, has, facts.Leaving); err != nil {
			return err
		}
	}
	var ownFiles []string
	if !step.CleansUp && (has.State == facts.Founding || has.State == facts.Joining) {
		var err error
		if ownFiles, err = r.existingInPKI(ctx, n.Name, r.namedInPKI(n.Name)); err != nil {
			return err
		}
	}
	variables := r.cleanUpVariables(n, step)
	maps.Copy(variables, keepalivedVariables())
	maps.Copy(variables, map[string]string{"flannel_config": render.FlannelCNIConfig, "virtual": has.VirtualIP, "restoring": r.plan.Restoring, "aside": "",
		"cleans_up": flag(step.CleansUp), "own_files": strings.Join(ownFiles, " ")})
	if step.Aside {
		variables["aside"] = newAsideFolder()
	}
	err := r.script(ctx, n, resetScript, variables)
	if err == nil && step.Aside {
		r.Observer.Say("    " + n.Name + " keeps its old data in " + variables["aside"])
	}
	return err
}
