package pool

import (
	"context"
	"encoding/base64"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/remote"
)

const (
	kubernetesFolder = "/etc/kubernetes"
	pkiFolder        = kubernetesFolder + "/pki"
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
