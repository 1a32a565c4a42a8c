package pool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

func (r *runner) put(ctx context.Context, n *render.Node, files []render.File) error {
	var uploads []remote.File
	for _, file := range files {
		uploads = append(uploads, remote.NewFile(file.Path, file.Mode, []byte(file.Text)))
	}
	return r.host(n.Name).Put(ctx, uploads...)
}

func pathsOf(files []render.File) string {
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return strings.Join(paths, "\n")
}

const keepFilesScript = originalsFunctions + `keep_originals files "$paths"
if [ -n "$restarts_containerd" ]; then write "$state/pending/` + string(render.Containerd) + `" ""; fi`

// writeHostFiles writes those of the pool file's files that are among the paths.
func (r *runner) writeHostFiles(ctx context.Context, n *render.Node, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	files := slices.DeleteFunc(r.plan.Pool.HostFiles(n), func(file render.File) bool { return !slices.Contains(paths, file.Path) })
	variables := map[string]string{"paths": pathsOf(files), "restarts_containerd": flag(slices.ContainsFunc(paths, render.IsReadByContainerd))}
	if err := r.script(ctx, n, keepFilesScript, variables); err != nil {
		return err
	}
	return r.put(ctx, n, files)
}

// updateHostFiles also takes away those that have left the pool file, and puts back what they had replaced.
func (r *runner) updateHostFiles(ctx context.Context, n *render.Node, changed []string) error {
	if err := r.writeHostFiles(ctx, n, changed); err != nil {
		return err
	}
	return r.script(ctx, n, originalsFunctions+`put_back files "$paths"`, map[string]string{"paths": pathsOf(r.plan.Pool.HostFiles(n))})
}

// provideForKubeadm gives a host all that kubeadm and the control plane will read. A reset may have
// erased some of it since the host was prepared. Files that are no longer wanted stay until the
// control plane has stopped reading them.
func (r *runner) provideForKubeadm(ctx context.Context, n *render.Node) error {
	var paths []string
	for _, file := range r.plan.Pool.HostFiles(n) {
		if !render.IsReadByContainerd(file.Path) {
			paths = append(paths, file.Path)
		}
	}
	if err := r.writeHostFiles(ctx, n, paths); err != nil {
		return err
	}
	if err := r.script(ctx, n, "rm -rf "+render.PatchesFolder, nil); err != nil {
		return err
	}
	if err := r.put(ctx, n, r.plan.Pool.Patches(n)); err != nil || !n.Master() {
		return err
	}
	if err := r.provideSecurityFiles(ctx, n); err != nil {
		return err
	}
	return r.checkFilesInPKI(ctx, n)
}

// checkFilesInPKI looks for the files that users put there by hand, which berth pool check cannot see.
func (r *runner) checkFilesInPKI(ctx context.Context, n *render.Node) error {
	names := slices.DeleteFunc(r.plan.Pool.ReadFromPKI(), isMadeByKubeadm)
	found, err := r.existingInPKI(ctx, n.Name, names)
	if missing := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(found, name) }); err == nil && len(missing) > 0 {
		return fmt.Errorf("a flag of the control plane names %s/%s, which the host does not have; add it to spec.files", pkiFolder, missing[0])
	}
	return err
}
