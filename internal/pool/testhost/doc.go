// Package testhost makes Linux hosts out of namespaces, for the pool's tests. A package that uses it
// calls [Main] from its TestMain.
//
// The tests need root, sshd, sudo, keepalived, iproute2 and util-linux, and BERTH_TEST_KUBERNETES must
// name a folder with Kubernetes' programs. Without these they are skipped, or fail if BERTH_TEST_HOSTS=1.
// So it is with the tests that upgrade and BERTH_TEST_OLDER_KUBERNETES, for the minor version before.
//
// # Isolation
//
// The test binary runs as the first process of its own mount, network, PID, IPC and UTS namespaces, so
// it reaches nothing but its hosts, and its end is the end of them all. Each host has a further set.
// Its files are in memory, over the machine's /usr. The only folder of the machine that it can write
// is a temporary one for its logs. Its /proc and /sys are read-only, and its root cannot mount, make
// devices, load modules or change swap.
//
// # What is real
//
//   - sshd, sudo, bash and the usual tools, keepalived, and the network between the hosts.
//   - kube-apiserver, kube-controller-manager, kube-scheduler and kubectl. The servers run as plain
//     processes, at their image's version, with the commands of kubeadm's manifests and a few more flags:
//     other timers, and calls to webhooks that go straight to their pods.
//   - etcd, likewise, and etcdutl's snapshot commands, but at this module's version whatever the image
//     is. So an upgrade restarts etcd, and does not change it. Two flags of etcd 3.5 are renamed.
//   - kubeadm's version, config, certs, token and kubeconfig commands.
//   - These phases of kubeadm init: certs, kubeconfig, etcd, control-plane, kubelet-start,
//     upload-config, mark-control-plane, bootstrap-token, kubelet-finalize and addon.
//   - These phases of kubeadm join, with its discovery by token: control-plane-prepare, kubelet-start,
//     etcd-join and control-plane-join. The kubelet's TLS bootstrap is Kubernetes' own code. 1.33
//     does not offer etcd-join by itself, so the newer kubeadm runs that phase, with 1.33's image.
//   - These phases of kubeadm upgrade apply and upgrade node: control-plane, with its renewal of
//     certificates and its rollback, upload-config, kubelet-config, bootstrap-token, addon and
//     post-upgrade.
//   - Berth's controller, as a plain process, once [Network.SetBerth] has been called.
//
// # What stands in
//
//   - kubeadm init and join, which run those phases one by one. Their preflight looks only for
//     leftovers, busy ports and a running containerd. Their waits are the stand-in's, and fail at once
//     if a static pod's image was not imported. Only addons can be skipped.
//   - kubeadm upgrade apply and upgrade node, likewise, so each phase reads the cluster's configuration
//     anew. On a master their preflight looks for containerd and the images, and apply's also for Ready
//     masters, CoreDNS's ConfigMap and the skew of versions. It runs no Job, and does not look at the system.
//   - kubeadm reset, all of it. It removes the same files and the etcd member.
//   - systemd. Of a unit it reads ExecStart, Environment and EnvironmentFile, with drop-ins, and it
//     restarts nothing by itself. journalctl prints the end of a unit's output, without times.
//   - systemctl reboot. It ends the host's processes but for sshd's listener, takes its link down for a second,
//     empties /run, changes the file that is mounted over its boot ID, and starts the enabled units.
//   - The kubelet. It runs static pods, mirrors them, and keeps its Node ready. Static pods outlive it,
//     and Berth's do not. Every other pod is only reported as running, and flannel as up: so there is no
//     kube-proxy, cluster DNS, pod network, exec or logs through the API. A static pod's 0.log in /var/log/pods is a
//     link to the plain output of every pod of its name. The kubelet reads its client certificate when
//     it starts, and never renews it. If that has ended and there is no bootstrap kubeconfig, it stays
//     activating and does nothing. Its version is that of the bundle that it came from.
//   - A static pod's volumes. Each hostPath is checked or created by its type, and the paths in the pod's
//     flags are turned into the host's. A pod does not start if a flag names a file of the host that no
//     volume holds. Paths inside such files, and those in a flag's default, are not looked at.
//   - containerd, which reads no configuration, and ctr, which keeps the names of imported images. ctr
//     run makes no container: it runs etcdutl, if the paths given to that are inside bind mounts. runc
//     and the CNI plugins only print a version.
//   - modprobe, sysctl, swapoff, swapon, apt-get, dnf, update-ca-certificates and update-ca-trust, which are
//     recorded and not run. Installing keepalived puts the machine's own on the PATH.
//   - The system: /etc/os-release is made up, and cgroup v2 is only a file that says so. IP forwarding
//     is on, and swap off, from the start.
package testhost
