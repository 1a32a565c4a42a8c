# One quota over all the namespaces of a department.
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareClusterResourceQuota
metadata:
  name: research
spec:
  selector:
    labels:
      matchLabels:
        department: research
  quota:
    hard:
      requests.cpu: 16
      requests.storage: 1Ti
