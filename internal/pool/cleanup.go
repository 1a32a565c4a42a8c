package pool

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// cleanUpScript leaves no Secret and no key on a host. kubeadm's log can have a token, and the pods' logs anything.
// So can containerd's configuration, also after a tool such as NVIDIA's has rewritten it without the header.
// An enabled kubelet would turn swap off again at each boot.
const cleanUpScript = originalsFunctions + finishRestoreScript + `
systemctl disable kubelet 2>/dev/null || true
swapon -a 2>/dev/null || true
if [ -e "$state/written/files" ]; then put_back files; fi
if [ -z "$keeps_aside" ]; then rm -rf "$state/set-aside"; fi
rm -rf /etc/kubernetes/{tmp,signing,berth-admin.conf} /var/lib/etcd/berth-snapshot.* "$state"/{kubeadm,restore}.log ` + render.PatchesFolder + `
if [ -n "$was_member" ]; then rm -rf /etc/kubernetes/pki /var/log/pods/* /var/log/containers/*; fi
if [ -n "$private" ]; then rm -f -- $private; fi
containerd_config=/etc/containerd/config.toml
rm -f "$containerd_config".edited*
if [ -n "$was_member" ] && [ -e "$state/installed/containerd" ] && ! grep -qsxF -- "$header" "$containerd_config"; then rm -f "$containerd_config"; fi
if [ -n "$gives_back" ]; then
  ` + giveBackScript + `
elif [ -n "$private" ]; then
  systemctl try-restart containerd
fi`

func (r *runner) cleanUpVariables(n *render.Node, step plan.Step) map[string]string {
	host := r.seen.Hosts[n.Name]
	var components []string
	// kubeadm goes first: a reset that finds it needs containerd too.
	for _, c := range slices.Backward(supply.Components) {
		components = append(components, string(c))
	}
	trusted := slices.DeleteFunc(slices.Sorted(maps.Keys(host.Digests)), func(path string) bool { return !render.Trust.Owns(path) })
	return map[string]string{
		"trusted": strings.Join(trusted, " "), "family": string(host.Family),
		"keeps_aside": flag(step.KeepsAside), "was_member": flag(host.Membership != nil), "gives_back": flag(host.TakenOver || host.HasOriginals),
		"private": strings.Join(host.PrivateFiles, " "), "components": strings.Join(components, " "),
		"configuration": strings.Join(slices.Concat(render.Kernel.Patterns(), render.Containerd.Patterns(), render.Kubelet.Patterns()), " "),
	}
}
