# Berth's image. A release's chart has its own here. To build one from a checkout and push it:
#   go run ./tools/image --push REGISTRY/berth
image: ""
# As in a pod: [{name: SECRET}]
imagePullSecrets: []

# policy or webhook. Empty chooses policy where the cluster has it.
gating: ""

# A ServiceMonitor, alert rules and a dashboard. By default, if the cluster has the Prometheus operator.
monitoring: null

# The AAQ object, which has all other settings.
aaq:
  create: true
  spec: {}
