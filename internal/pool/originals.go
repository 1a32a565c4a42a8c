package pool

import (
	"context"
	"strings"

	"github.com/berth-dev/berth/internal/pool/render"
)

// originalsFunctions keep what Berth overwrites, and put it back. Both take the name of a list: a
// component, or "files". $state/written/LIST has each path that Berth has written, and
// $state/originals/LIST a copy of what was there before. Both can be run again if they were cut off.
// The first release of Berth kept no copies of programs: its paths are also in LIST.without-copies.
//
// keep_originals LIST PATHS is called before the paths are written. put_back LIST [PATHS] undoes all but those paths.
const originalsFunctions = `open_list() {
  list=$state/written/$1 originals=$state/originals/$1
  mkdir -p "${list%/*}"
  (umask 077; mkdir -p "${originals%/*}")
  if [ ! -e "$list" ] && [ -e "$state/installed/$1" ]; then
    write "$list.without-copies" "$(tail -n +2 "$state/installed/$1")"
    write "$list" "$(<"$list.without-copies")"
  fi
  : >>"$list"
}
keep_originals() {
  open_list "$1"
  while IFS= read -r path; do
    if [ -z "$path" ] || grep -qxF -- "$path" "$list"; then continue; fi
    if [ -d "$path" ]; then echo "$path is a folder there" >&2; exit 1; fi
    if [ -e "$path" ] || [ -L "$path" ]; then
      mkdir -p "$originals${path%/*}"
      cp -a --remove-destination "$path" "$originals$path"
      sync -f "$originals"
    fi
    printf '%s\n' "$path" >>"$list"
  done <<<"$2"
  sync "$list"
}
put_back() {
  open_list "$1"
  local undone
  undone=$(grep -vxF -- "${2:-}" "$list") || return 0
  while IFS= read -r path; do
    if [ -e "$originals$path" ] || [ -L "$originals$path" ]; then
      mkdir -p "${path%/*}/"
      cp -a --remove-destination "$originals$path" "$path"
    else
      rm -f -- "$path"
    fi
  done <<<"$undone"
  write "$list" "${2:-}"
  while IFS= read -r path; do rm -f -- "$originals$path"; done <<<"$undone"
}
`

// The mark lists the services that ran, and is written once: later, those that run are Berth's.
const takeOverScript = originalsFunctions + `if [ ! -e "$state/taken-over" ]; then
  services=docker
  if [ -z "$prepared" ]; then services="containerd docker"; fi
  undo=
  for service in $services; do
    if systemctl is-enabled --quiet "$service" 2>/dev/null; then undo+="enable $service"$'\n'; fi
    if systemctl is-active --quiet "$service"; then undo+="restart $service"$'\n'; fi
  done
  write "$state/taken-over" "$undo"
fi
keep_originals networks "$paths"
while IFS= read -r path; do if [ -n "$path" ]; then rm -f -- "$path"; fi; done <<<"$paths"`

func (r *runner) takeOver(ctx context.Context, n *render.Node, cniFiles []string) error {
	return r.script(ctx, n, takeOverScript, map[string]string{"paths": strings.Join(cniFiles, "\n"), "prepared": flag(r.seen.Hosts[n.Name].Prepared)})
}

// giveBackScript takes Berth's programs and services off a host, where they would hide the host's own.
// A program of which there is no copy stays, unless it hides the distribution's. Of several
// copies of a configuration file, the first is from before Berth.
const giveBackScript = `undo=$(cat "$state/taken-over" 2>/dev/null) || undo=
if [ -z "$undo" ] && [ ! -e "$state/taken-over" ] && [ -x /usr/bin/containerd ]; then undo=$'enable containerd\nrestart containerd'; fi
write "$state/taken-over" "$undo"
systemctl disable --now containerd 2>/dev/null || true
for component in $components; do
  open_list "$component"
  rm -f "$state/installed/$component"
  staying=
  for path in $(cat "$list.without-copies" 2>/dev/null); do
    if [ "$component" = cni ] || [[ ! -e /usr/bin/${path##*/} && ! -e /usr/sbin/${path##*/} ]]; then staying+=$path$'\n'; fi
  done
  put_back "$component" "$staying"
done
put_back networks
for file in $configuration; do
  if grep -qsxF -- "$header" "$file"; then rm -f -- "$file"; fi
  for copy in "$file".before-berth{.~1~,}; do
    if [ -e "$copy" ] && [ ! -e "$file" ]; then mv -- "$copy" "$file"; fi
  done
  if [ -e "$file.before-berth" ]; then mv -- "$file.before-berth" "$file.berth-old"; fi
done
if [ -n "$trusted" ]; then
  rm -f -- $trusted
  ` + updateTrustScript + `
fi
rmdir /etc/systemd/system/kubelet.service.d 2>/dev/null || true
rm -rf "$state"/{installed,written,originals,pending,pause-tag}
systemctl daemon-reload
failed=
while read -r verb service; do
  if [ -n "$verb" ]; then systemctl "$verb" "$service" || failed+=" $service"; fi
done <<<"$undo"
rm "$state/taken-over"
if [ -n "$failed" ]; then echo "its files are back, but these services do not start:$failed" >&2; exit 1; fi
`

// flag is a script's variable for a boolean.
func flag(set bool) string {
	if set {
		return "yes"
	}
	return ""
}
