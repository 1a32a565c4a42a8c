package pool

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

const (
	kubernetesFolder = "/etc/kubernetes"
	pkiFolder        = render.PKIFolder
	manifestsFolder  = kubernetesFolder + "/manifests"
)

// A file may hold a key in binary.
const readScript = `cd "$folder"
while IFS= read -r name; do base64 -w0 -- "$name"; echo; done <<<"$names"`

// readFiles returns the content of each, by its name in the folder.
func (r *runner) readFiles(ctx context.Context, machine, folder string, names []string) (map[string][]byte, error) {
	output, err := r.host(machine).Run(ctx, remote.Command{Script: readScript, Vars: map[string]string{"folder": folder, "names": strings.Join(names, "\n")}})
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for i, line := range strings.SplitN(string(output), "\n", len(names)) {
		if files[names[i]], err = base64.StdEncoding.DecodeString(line); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// readPKI returns what all masters have in common, with the key that encrypts Secrets, and the user's own files but for some.
func (r *runner) readPKI(ctx context.Context, master string, except ...string) (map[string][]byte, error) {
	named, err := r.existingInPKI(ctx, master, append(r.namedInPKI(master), render.EncryptionConfigName))
	if err != nil {
		return nil, err
	}
	named = slices.DeleteFunc(named, func(name string) bool { return slices.Contains(except, name) })
	return r.readFiles(ctx, master, pkiFolder, slices.Concat(backup.SharedFiles, named))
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

// sharePKI gives a master that joins the CAs, and those of the user's files that it lacks, as after a reset.
func (r *runner) sharePKI(ctx context.Context, n *render.Node) error {
	has, err := r.existingInPKI(ctx, n.Name, r.namedInPKI(n.Name))
	if err != nil {
		return err
	}
	shared, err := r.readPKI(ctx, r.via, has...)
	if err != nil {
		return fmt.Errorf("reading the CAs of %s: %w", r.via, err)
	}
	return r.putPKI(ctx, n, shared)
}

var (
	inPKI       = regexp.MustCompile(regexp.QuoteMeta(pkiFolder) + `/([\w./-]+)`)
	madeForHost = regexp.MustCompile(`^(apiserver(-kubelet-client|-etcd-client)?|front-proxy-client|etcd/(server|peer|healthcheck-client))\.(crt|key)$`)
)

func isMadeByKubeadm(name string) bool {
	return madeForHost.MatchString(name) || slices.Contains(backup.SharedFiles, name)
}

// namedInPKI returns the user's own files that the components' flags name, in the one folder of the host
// that they all see. Without that of encryption-provider-config, the snapshot's Secrets cannot be read.
func (r *runner) namedInPKI(machine string) []string {
	names := map[string]bool{}
	running := cmp.Or(r.seen.Hosts[machine].Membership, &facts.Membership{})
	for _, settings := range []map[string]string{running.Settings, r.plan.Pool.Settings()} {
		for _, match := range inPKI.FindAllStringSubmatch(strings.Join(slices.Collect(maps.Values(settings)), " "), -1) {
			if name := path.Clean(match[1]); filepath.IsLocal(name) && !isMadeByKubeadm(name) {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// existingInPKI returns those of the names that are files in a host's folder of keys.
func (r *runner) existingInPKI(ctx context.Context, machine string, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	output, err := r.host(machine).Run(ctx, remote.Command{Script: `for name in $names; do if [ -f "$folder/$name" ]; then echo "$name"; fi; done`,
		Vars: map[string]string{"folder": pkiFolder, "names": strings.Join(names, " ")}})
	return strings.Fields(string(output)), err
}
