# Each of two teams is limited to half of 16 GPUs.
apiVersion: v1
kind: Namespace
metadata:
  name: robotics
  labels:
    department: learning
---
apiVersion: v1
kind: Namespace
metadata:
  name: ranking
  labels:
    department: learning
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata:
  name: gpus
  namespace: robotics
spec:
  hard:
    requests.nvidia.com/gpu: 8
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata:
  name: gpus
  namespace: ranking
spec:
  hard:
    requests.nvidia.com/gpu: 8
