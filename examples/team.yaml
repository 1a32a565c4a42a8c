# A gated namespace with a quota.
apiVersion: v1
kind: Namespace
metadata:
  name: vision
  labels:
    application-aware-quota/enable-gating: "true"
    department: research
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata:
  name: team
  namespace: vision
spec:
  hard:
    requests.cpu: 4
    requests.memory: 16Gi
    secrets: 10
