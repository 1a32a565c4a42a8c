# A budget of GPU memory for the namespace of team.yaml, and a Job that needs more than that at once.
# The classes and the driver are those of the sandbox's simulated GPUs.
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata:
  name: gpus
  namespace: vision
spec:
  hard:
    simulated-gpu.devices.berth.dev/count: "4"
    simulated-gpu.devices.berth.dev/memory: 160Gi
    # simulated-gpu has only whole GPUs. MIG devices and GPUs for passthrough have classes of their own.
    simulated-mig.devices.berth.dev/count: "2"
    simulated-vfio.devices.berth.dev/count: "0"
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: large-gpu
  namespace: vision
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: simulated-gpu
            selectors:
              - cel:
                  expression: device.capacity["simulated.berth.dev"].memory.compareTo(quantity("80Gi")) >= 0
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tune
  namespace: vision
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      annotations:
        berth.dev/run-for: 30s
    spec:
      restartPolicy: Never
      resourceClaims:
        - name: gpu
          resourceClaimTemplateName: large-gpu
      containers:
        - name: main
          image: registry.k8s.io/pause
          resources:
            claims:
              - name: gpu
