# Each of two teams is guaranteed half of 16 GPUs, and may borrow the rest.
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
kind: ApplicationAwareClusterResourceQuota
metadata:
  name: learning
spec:
  selector:
    labels:
      matchLabels:
        department: learning
  quota:
    hard:
      requests.nvidia.com/gpu: 16
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata:
  name: gpus
  namespace: robotics
spec:
  hard:
    requests.nvidia.com/gpu: 16
  guaranteed:
    requests.nvidia.com/gpu: 8
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata:
  name: gpus
  namespace: ranking
spec:
  hard:
    requests.nvidia.com/gpu: 16
  guaranteed:
    requests.nvidia.com/gpu: 8
