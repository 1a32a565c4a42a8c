# Two teams share 8 GPUs. Each is guaranteed 4, and may borrow the other's while those are idle.
apiVersion: v1
kind: Namespace
metadata:
  name: weather
  labels:
    application-aware-quota/enable-gating: "true"
    department: earth
---
apiVersion: v1
kind: Namespace
metadata:
  name: oceans
  labels:
    application-aware-quota/enable-gating: "true"
    department: earth
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareClusterResourceQuota
metadata: {name: earth}
spec:
  selector:
    labels:
      matchLabels: {department: earth}
  quota:
    hard: {requests.nvidia.com/gpu: 8}
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata: {name: gpus, namespace: weather}
spec:
  hard: {requests.nvidia.com/gpu: 8}
  guaranteed: {requests.nvidia.com/gpu: 4}
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata: {name: gpus, namespace: oceans}
spec:
  hard: {requests.nvidia.com/gpu: 8}
  guaranteed: {requests.nvidia.com/gpu: 4}
