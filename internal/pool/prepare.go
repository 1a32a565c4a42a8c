package pool

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// A component counts as installed from when its stamp is written, after its last file.
const (
	unstampScript = originalsFunctions + `keep_originals "$component" "$paths"
rm -f "$state/installed/$component"
mkdir -p "$state/pending"
: >"$state/pending/containerd"`

	stampScript = `if [ "$component" = kubernetes ]; then
  images=$(kubeadm config images list --kubernetes-version "v$version")
  [[ $images =~ /pause:([0-9A-Za-z._-]+) ]] || { echo "kubeadm names no pause image" >&2; exit 1; }
  write "$state/pause-tag" "${BASH_REMATCH[1]}"
  echo "${BASH_REMATCH[1]}"
  rm -rf ` + nextFolder + `
fi
write "$state/installed/$component" "$version"$'\n'"$paths"`
)

func (r *runner) install(ctx context.Context, n *render.Node, c supply.Component) error {
	files, err := r.source.Files(ctx, c, c.In(n.Versions), n.Arch)
	if err != nil {
		return err
	}
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	variables := map[string]string{"component": string(c), "version": c.In(n.Versions), "paths": strings.Join(paths, "\n")}
	if err := r.script(ctx, n, unstampScript, variables); err != nil {
		return err
	}
	if err := r.host(n.Name).Put(ctx, files...); err != nil {
		return err
	}
	output, err := r.host(n.Name).Run(ctx, guarded(stampScript, variables))
	if err == nil && c == supply.Kubernetes {
		n.PauseTag = strings.TrimSpace(string(output))
	}
	return err
}

// On a fresh host, cloud-init or a timer often holds apt's lists, whose lock it does not wait for.
var packageScripts = map[facts.Family]string{
	facts.Debian: `export DEBIAN_FRONTEND=noninteractive
for try in {1..12}; do
  apt-get update -qq || true
  if apt-get -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold install -qq -y --no-install-recommends keepalived; then exit; fi
  sleep 10
done
exit 1`,
	facts.RHEL: `dnf install -q -y keepalived`,
}

func (r *runner) installKeepalived(ctx context.Context, n *render.Node) error {
	// The output goes to a file, so that the package manager does not die with a killed apply.
	const before, after = `for name in http_proxy https_proxy no_proxy; do if [ -n "${!name:-}" ]; then export "$name"; fi; done
mkdir -p "$state"
set +e
(
set -e
`, `
) </dev/null >"$state/packages.log" 2>&1
[ $? = 0 ] || { tail -n 10 "$state/packages.log" >&2; exit 1; }`
	return r.script(ctx, n, before+packageScripts[n.Family]+after, r.plan.Pool.ProxyVariables())
}

// A part is pending from before its first file changes until it is in force.
const (
	unsettleScript = `mkdir -p "$state/pending"
for name in $pending; do : >"$state/pending/$name"; done
for file in $marked; do
  if [ -f "$file" ] && ! grep -qxF -- "$header" "$file"; then cp -p --backup=numbered "$file" "$file.$copy"; fi
done
while IFS= read -r file; do rm -f -- "$file"; done <<<"$stale"`

	settleScript = `
rm "$state/pending/$part"`

	startScript = `systemctl enable containerd kubelet
systemctl start containerd
systemctl restart kubelet`
)

const updateTrustScript = `if [ "$family" = debian ]; then update-ca-certificates --fresh; else update-ca-trust extract; fi >/dev/null`

var activations = map[render.Part]string{
	render.Kernel: "modprobe -a " + strings.Join(render.Modules, " ") + `
sysctl -q -p /etc/sysctl.d/*-berth.conf`,
	render.Trust: updateTrustScript,
	render.Containerd: `systemctl daemon-reload
systemctl enable containerd
systemctl restart containerd`,
	// kubeadm starts it, once it has written its configuration.
	render.Kubelet: `systemctl daemon-reload
systemctl enable kubelet
systemctl try-restart kubelet`,
	render.Keepalived: `if [ -n "$packaged" ]; then
  systemctl enable keepalived
  systemctl reload-or-restart keepalived
elif systemctl is-active keepalived >/dev/null; then
  systemctl disable --now keepalived
fi`,
}

func (r *runner) configure(ctx context.Context, n *render.Node, part render.Part) error {
	var (
		files  = r.plan.Pool.Files(part, n)
		marked []string
		stale  = slices.DeleteFunc(slices.Sorted(maps.Keys(r.seen.Hosts[n.Name].Digests)), func(path string) bool { return !part.Owns(path) })
	)
	for _, file := range files {
		stale = slices.DeleteFunc(stale, func(path string) bool { return path == file.Path })
		if strings.Contains(file.Text, render.Header) {
			marked = append(marked, file.Path)
		}
	}
	variables := map[string]string{"part": string(part), "pending": string(part), "family": string(n.Family), "packaged": flag(r.plan.Pool.KeepalivedIsPackaged()),
		"copy": "before-berth", "marked": strings.Join(marked, " "), "stale": strings.Join(stale, "\n")}
	// On a member this is Berth's file as another tool has rewritten it, which a reset must not put back.
	if part == render.Containerd && r.seen.Hosts[n.Name].Membership != nil {
		variables["copy"] = "edited"
	}
	if part == render.Trust {
		variables["pending"] += " " + string(render.Containerd) // which reads the CAs when it starts
	}
	if err := r.script(ctx, n, "set -f\n"+unsettleScript, variables); err != nil {
		return err
	}
	if err := r.put(ctx, n, files); err != nil {
		return err
	}
	return r.script(ctx, n, activations[part]+settleScript, variables)
}

// The label keeps the kubelet from collecting an image that the host could not pull again.
const importScript = `ctr -n k8s.io images import --platform "linux/$arch" - <"$upload" >/dev/null
ctr -n k8s.io images label "$image" io.cri-containerd.pinned=pinned >/dev/null`

func (r *runner) loadImages(ctx context.Context, n *render.Node, images []string) error {
	for _, image := range images {
		command := uploading(guarded(importScript, map[string]string{"image": image, "arch": n.Arch}), facts.StateFolder+"/image",
			func() (io.ReadCloser, error) { return r.source.OpenImage(ctx, image, n.Arch) })
		if _, err := r.host(n.Name).Run(ctx, command); err != nil {
			return fmt.Errorf("%s: %w", image, err)
		}
	}
	return nil
}
