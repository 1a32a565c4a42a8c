# Prints pairs of a key and a value, each ended by NUL. It starts few programs, as it runs on every host
# at every apply.
say() { printf '%s\0%s\0' "$1" "$2"; }
ask() { printf '%s\0' "$1"; "${@:2}" 2>/dev/null || true; printf '\0'; }
has() { if [ -e "$2" ]; then say "$1" ""; fi; }
load() { [ -f "$1" ] && { IFS= read -r -d '' text <"$1" || true; }; }
show() { if load "$2"; then say "$1" "$text"; fi; }
# finds FILE PATTERN sets found to the pattern's group.
finds() { load "$1" && [[ $text =~ $2 ]] && found=${BASH_REMATCH[1]}; }
# any KEY PATH... says the key if one of the paths exists.
any() { for path in "${@:2}"; do if [ -e "$path" ]; then say "$1" ""; return; fi; done; }
held() { [ -e "$1" ] && ! flock --nonblock --shared 8 8<"$1"; }
shopt -s nullglob

printf 'time\0%(%s)T\0' -1
# Clones share the first of these, and containers the second.
show identity /etc/machine-id
show identity /proc/sys/kernel/random/boot_id
say identity "$HOSTNAME"
show boot-id /proc/sys/kernel/random/boot_id
say arch "$HOSTTYPE"
if [ -r /etc/os-release ]; then . /etc/os-release; fi
say system "${PRETTY_NAME:-${ID:-an unknown system}}"
say like "${ID:-} ${ID_LIKE:-}"
has systemd /run/systemd/system
has cgroup2 /sys/fs/cgroup/cgroup.controllers
for program in $programs; do
  type -P "$program" >/dev/null || say missing "$program"
done
if ! modprobe -n -q -a $modules 2>/dev/null; then
  for module in $modules; do modprobe -n -q "$module" 2>/dev/null || say missing-module "$module"; done
fi
ask addresses ip -oneline address show scope global
ask routes4 ip -4 route show default
routes6=$(ip -6 route show default 2>/dev/null) || true
say routes6 "$routes6"
ask active systemctl is-active $services

if held "$lock" 2>/dev/null; then show locked "$lock"; fi
if held "$step_lock" 2>/dev/null; then say busy ""; fi

show membership "$state/membership.json"
show restoring "$state/restoring"
show reboot "$state/reboot.json"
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
  if firewall-cmd --state &>/dev/null; then ask firewalld firewall-cmd --list-all-zones; fi
  if type -P ufw >/dev/null; then ask ufw env LC_ALL=C LANGUAGE=C ufw status; fi

  if type -P dockerd >/dev/null; then say other-software Docker; fi
  if type -P crio >/dev/null; then say other-software CRI-O; fi
  for entry in k3s:/var/lib/rancher/k3s RKE2:/var/lib/rancher/rke2 k0s:/var/lib/k0s MicroK8s:/var/snap/microk8s; do
    if [ -e "${entry#*:}" ]; then say other-software "${entry%%:*}"; fi
  done
  if [ ! -e "$state/installed" ] && [ ! -e "$state/written" ]; then
    if type -P containerd >/dev/null || [ -e /etc/containerd/config.toml ]; then say other-software containerd; fi
    if type -P kubelet >/dev/null; then say other-software kubelet; fi
  fi
  for file in /etc/cni/net.d/*.{conf,conflist,json}; do say cni-file "$file"; done
fi

any prepared "$state"/{installed,written}
has taken-over "$state/taken-over"
any originals "$state"/originals/{containerd,runc,cni,kubernetes} /etc/containerd/config.toml.before-berth \
  /etc/systemd/system/{containerd.service,kubelet.service,kubelet.service.d/10-kubeadm.conf}.before-berth
any set-aside "$state"/set-aside/*
any kubeadm-copies /etc/kubernetes/tmp/kubeadm-backup-etcd*
if load "$state/written/files"; then
  for file in $text; do
    if [ -f "$file" ]; then say file "$file $(stat -c %a "$file") $(sha256sum <"$file")"; else say file "$file"; fi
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
while read -r mode file; do
  if [ "$mode" = 600 ] && { [[ $file = /etc/berth/* ]] || finds "$file" '^(# Written by berth)'; }; then say private "$file"; fi
done < <(stat -c '%a %n' $patterns 2>/dev/null)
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
