# Prints for each item of one part its name, text, exit status and complaint, each ended by NUL. The text
# has a byte more than the limit if it was cut.
note() { printf '%s\0\0%s\0%s\0' "$1" 1 "$2"; }
item() {
  local complaint status=0
  printf '%s\0' "$1"
  complaint=$({ timeout -k 5 "$patience" "${@:2}" </dev/null 3>&- | tail -c "$((limit + 1))" | tr '\0' ' ' >&3; } 2>&1) || status=$?
  printf '\0%s\0%s\0' "$status" "$complaint"
}
# A link could lead to a key. One to a folder of logs is how they are kept on another disk.
copy() {
  if [[ $(realpath -m -- "$2") == "$(realpath -m /etc/kubernetes/pki)"/* ]]; then
    note "$1" "it is a link into the folder of keys, and is not followed"
  elif [ -L "$2" ] && [[ ! $(realpath -m -- "$2") =~ /logs?/ ]]; then
    note "$1" "it is a link to what may not be a log, and is not followed"
  elif [ -f "$2" ]; then
    item "$1" tail -c "$((limit + 1))" -- "$2"
  fi
}
journal() { item "journal/$1.log" journalctl --no-pager --utc --output short-iso-precise --since "@$start" "${@:2}"; }
exec 3>&1
shopt -s nullglob
# This is by the host's clock, as its logs are.
printf -v start '%(%s)T' -1
start=$((start > since ? start - since : 0))
printf '%s\0' "$start"

case $part in
files)
  for path in $files; do copy "files$path" "$path"; done
  ;;
journals)
  for unit in kubelet containerd keepalived; do journal "$unit" -u "$unit"; done
  # --dmesg would leave out why the host last went down.
  journal kernel _TRANSPORT=kernel
  ;;
pods)
  found=
  for path in $pods; do
    if [ "$(stat -L -c %Y -- "$path" 2>/dev/null || echo 0)" -ge "$start" ]; then
      found=yes
      copy "pods/${path#/var/log/pods/}" "$path"
    fi
  done
  if [ -z "$found" ]; then note pods "no system pod has written to /var/log/pods in that time"; fi
  ;;
system)
  item system/uname.txt uname -a
  item system/os-release.txt cat /etc/os-release
  item system/time.txt date '+%FT%T%:z %Z'
  item system/uptime.txt grep -H '' /proc/uptime /proc/loadavg
  item system/memory.txt cat /proc/meminfo
  item system/addresses.txt ip address show
  item system/links.txt ip -details -statistics link show
  item system/routes4.txt ip -4 route show table all
  item system/routes6.txt ip -6 route show table all
  item system/resolver.txt cat /etc/resolv.conf
  item system/manifests.txt ls -lA --full-time /etc/kubernetes/manifests
  item system/services.txt systemctl show --property Id,LoadState,ActiveState,SubState,Result,NRestarts,StateChangeTimestamp kubelet containerd keepalived
  item system/disks.txt df --local --human-readable --print-type
  item system/inodes.txt df --local --inodes
  ;;
esac
