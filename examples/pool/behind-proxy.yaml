# A company's network: its own load balancer, a proxy, a registry mirror, and sudo that asks for a password.
apiVersion: berth.dev/v1alpha1
kind: Pool
spec:
  ssh:
    credentialSecret: login
  machines:
  - {host: k8s-1.example.com, roles: [Master, Node]}
  - {host: k8s-2.example.com, roles: [Master, Node]}
  - {host: k8s-3.example.com, roles: [Master, Node]}
  loadBalancer: api.example.com:443
  network:
    pods: 172.28.0.0/16
    services: 172.29.0.0/16
  proxy:
    http: http://proxy.example.com:3128
    https: http://proxy.example.com:3128
    noProxy: [.example.com]
  imageRepository: registry.example.com/k8s
  registryMirrors:
    docker.io: [https://mirror.example.com]
  certificates:
    extraNames: [kubernetes.example.com]
  kubeadm:
    timeouts:
      controlPlaneComponentHealthCheck: 10m
---
# To keep this out of version control, move it to a file that spec.secretsFile names.
apiVersion: v1
kind: Secret
metadata:
  name: login
stringData:
  username: ops
  sudo-password: "replace me"
