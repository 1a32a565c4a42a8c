# Berth's image. A release's chart has its own here. To build one from a checkout and push it:
#   go run ./tools/image --push REGISTRY/berth
image: ""
# As in a pod: [{name: SECRET}]. For the agent they must be in kube-system too.
imagePullSecrets: []

# policy or webhook. Empty chooses policy where the cluster has it.
gating: ""

# Runs the controller on its nodes' network, as EKS with an overlay network needs. The namespace must then
# allow the privileged Pod Security level.
hostNetwork: false
# The replicas' ports. That of the webhooks is by default as installed, or 10250, or 9443 on the host's network.
webhookPort: null
metricsPort: 8443

# A client certificate that the API server must show to the webhooks: its authority in PEM, and its common name.
webhookClient:
  ca: ""
  name: ""

# A ServiceMonitor, alert rules and a dashboard. By default, if the cluster has the Prometheus operator.
monitoring: null

# The privileged agent in kube-system, which offers the nodes' own devices. Before it is turned off or
# uninstalled, delete the pods that have those devices: the kubelet cannot end them without it.
agent:
  enabled: false
  # The kubelets' --root-dir, which differs on k0s and MicroK8s.
  kubeletDir: /var/lib/kubelet

# The AAQ object, which has all other settings.
aaq:
  create: true
  spec: {}
