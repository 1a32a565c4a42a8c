# A budget of GPU memory for the namespace of team.yaml. The second pod waits for the first.
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata:
  name: gpu-memory
  namespace: vision
spec:
  hard:
    requests.example.com/gpu-memory: 100Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: whole-gpu
  namespace: vision
spec:
  containers:
    - name: main
      image: registry.k8s.io/pause
      resources:
        limits:
          nvidia.com/gpu: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: mig-slice
  namespace: vision
spec:
  containers:
    - name: main
      image: registry.k8s.io/pause
      resources:
        limits:
          nvidia.com/mig-3g.40gb: 1
