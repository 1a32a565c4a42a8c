# Limits the virtual machines in the namespace of team.yaml by what their guests see.
# Their launchers also count under that file's quota of CPU and memory.
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata:
  name: machines
  namespace: vision
spec:
  hard:
    requests.instances/vmi: 4
    requests.cpu/vmi: 16
    requests.memory/vmi: 24Gi
