# Three masters that run no other pods, and GPU hosts, all behind a jump host.
apiVersion: berth.dev/v1alpha1
kind: Pool
metadata:
  name: lab
spec:
  ssh:
    user: ops
    identityFile: ~/.ssh/lab
    jumpHosts: [gate.example.com:2222]
  virtualIP:
    address: 192.0.2.10
    routerID: 87
  keepalived:
    unicast: true
  machines:
  - {host: 192.0.2.11, name: master-1, roles: [Master]}
  - {host: 192.0.2.12, name: master-2, roles: [Master]}
  - {host: 192.0.2.13, name: master-3, roles: [Master]}
  - &gpu
    host: 192.0.2.21
    name: gpu-1
    roles: [Node]
    labels:
      example.com/gpu: h100
    taints:
    - {key: example.com/gpu, effect: NoSchedule}
  - {<<: *gpu, host: 192.0.2.22, name: gpu-2}
  versions:
    kubernetes: 1.37.3
  kubeAPIServer:
    service-node-port-range: 20000-32767
    profiling: false
  kubelet:
    maxPods: 200
    systemReserved: {cpu: 2, memory: 8Gi}
    shutdownGracePeriod: 2m
  kubeProxy:
    mode: nftables
  machineGroups:
  # The GPU hosts give a Guaranteed pod whole cores near its GPUs, and keep their images on a larger disk.
  - nodeSelector:
      example.com/gpu: h100
    kubelet:
      systemReserved: {cpu: 4, memory: 16Gi}
      cpuManagerPolicy: static
      topologyManagerPolicy: best-effort
    containerd: |
      root = "/data/containerd"
    files:
    - path: /etc/modprobe.d/no-nouveau.conf
      content: |
        blacklist nouveau
