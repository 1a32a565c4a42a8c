package pool

import (
	"context"
	"io"
	"maps"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

// guarded makes a script wait for the one before it, which goes on when its apply is killed. What the
// script starts does not inherit the lock.
func guarded(script string, variables map[string]string) remote.Command {
	all := map[string]string{"state": facts.StateFolder, "step_lock": facts.StepLockFile, "header": strings.TrimSpace(render.Header)}
	maps.Copy(all, variables)
	return remote.Command{Vars: all, Script: `exec 9>>"$step_lock"
flock 9
write() { mkdir -p "${1%/*}" && (umask 077; printf '%s\n' "$2" >"$1.new") && sync "$1.new" && mv "$1.new" "$1"; }
{
:
` + script + `
} 9>&-
`}
}

// uploading gives a guarded script a file, $upload, whose path begins as given and which goes when the
// script ends. The upload comes before the step's lock: on a link that has gone silent, it waits for hours.
func uploading(command remote.Command, prefix string, open func() (io.ReadCloser, error)) remote.Command {
	command.Vars["upload"], command.Stdin = prefix, open
	command.Script = `upload=$(mktemp "$upload.XXXXXX")
trap 'rm -f "$upload"' EXIT
cat >"$upload"
` + command.Script
	return command
}

func (r *runner) script(ctx context.Context, n *render.Node, script string, variables map[string]string) error {
	_, err := r.host(n.Name).Run(ctx, guarded(script, variables))
	return err
}
