# Prints pairs of a key and a value, each ended by NUL. It starts few programs, as it runs on every host
# at every apply.
say() { printf '%s\0%s\0' "$1" "$2"; }
ask() { printf '%s\0' "$1"; "${@:2}" 2>/dev/null || true; printf '\0'; }
has() { if [ -e "$2" ]; then say "$1" ""; fi; }
load() { [ -f "$1" ] && { IFS= read -r -d '' text <"$1" || true; }; }
show() { if load "$2"; then say "$1" "$text"; fi; }
# finds FILE PATTERN sets found to the pattern's group.
finds() { load "$1" && [[ $text =~ $2 ]] && found=${BASH_REMATCH[1]}; }
held() { [ -e "$1" ] && ! flock --nonblock --shared 8 8<"$1"; }
shopt -s nullglob

printf 'time\0%(%s)T\0' -1
# Clones share the first of these, and containers the second.
show identity /etc/machine-id
show identity /proc/sys/kernel/random/boot_id
say identity "$HOSTNAME"
say arch "$HOSTTYPE"
if [ -r /etc/os-release ]; then . /etc/os-release; fi
say system "${PRETTY_NAME:-${ID:-an unknown system}}"
say like "${ID:-} ${ID_LIKE:-}"
has systemd /run/systemd/system
has cgroup2 /sys/fs/cgroup/cgroup.controllers
for program in $programs; do
  type -P "$program" >/dev/null || say missing "$program"
done
ask addresses ip -oneline address show scope global
ask routes4 ip -4 route show default
routes6=$(ip -6 route show default 2>/dev/null) || true
say routes6 "$routes6"
ask active systemctl is-active $services

if held "$lock" 2>/dev/null; then show locked "$lock"; fi
if held "$step_lock" 2>/dev/null; then say busy ""; fi

show membership "$state/membership.json"
show restoring "$state/restoring"
has recovering "$state/recovering"
if [ ! -e "$state/membership.json" ]; then
  ask cpus nproc
  read -r _ memory _ </proc/meminfo
  say memory "$memory"
  ask sockets grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6
  while [[ $routes6 =~ dev\ ([^ ]+)\ proto\ ra(.*) ]]; do
    device=${BASH_REMATCH[1]} routes6=${BASH_REMATCH[2]}
    if read -r accepts <"/proc/sys/net/ipv6/conf/$device/accept_ra" && [ "$accepts" = 1 ]; then say advertised "$device"; fi
  done
fi

for stamp in "$state"/installed/*; do
  {
    read -r version || continue
    while read -r path; do [ -x "$path" ] || continue 2; done
    say installed "${stamp##*/} $version"
  } <"$stamp"
done
show pause "$state/pause-tag"
for part in "$state"/pending/*; do say pending "${part##*/}"; done
ask digests sha256sum /etc/kubernetes/pki/ca.crt $patterns
if [ -e "$state/installed/containerd" ]; then ask images timeout 20 ctr -n k8s.io images ls -q; fi

has kubelet-conf /etc/kubernetes/kubelet.conf
has manifests /etc/kubernetes/manifests/kube-apiserver.yaml
has etcd-data /var/lib/etcd/member
if [ -e "$state/membership.json" ]; then
  show admin-conf /etc/kubernetes/admin.conf
  show etcd-ca /etc/kubernetes/pki/etcd/ca.crt
  show etcd-cert /etc/kubernetes/pki/etcd/healthcheck-client.crt
  show etcd-key /etc/kubernetes/pki/etcd/healthcheck-client.key

  cd /etc/kubernetes 2>/dev/null || exit 0
  if finds manifests/kube-apiserver.yaml ' image: "?([^[:space:]"]+)'; then say api-image "$found"; fi
  if finds manifests/etcd.yaml ' image: "?([^[:space:]"]+)'; then say etcd-image "$found"; fi
  if finds manifests/etcd.yaml '(--force-new-cluster)'; then say forced ""; fi

  # Some of these files hold a key too, which stays on the host.
  pem='(-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----)'
  for name in {,front-proxy-,etcd/}ca apiserver{,-kubelet-client,-etcd-client} front-proxy-client etcd/{server,peer,healthcheck-client}; do
    if finds "pki/$name.crt" "$pem"; then say certificate "$name"$'\n'"$found"; fi
  done
  for name in {admin,super-admin,controller-manager,scheduler,kubelet}.conf; do
    if finds "$name" 'client-certificate-data: ([^[:space:]]+)' ||
      { [ "$name" = kubelet.conf ] && finds /var/lib/kubelet/pki/kubelet-client-current.pem "$pem"; }; then
      say certificate "$name"$'\n'"$found"
    fi
  done
fi
