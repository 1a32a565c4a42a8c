# The settings of an installation. Every field is optional, and a cluster has one such object.
apiVersion: aaq.kubevirt.io/v1alpha1
kind: AAQ
metadata:
  name: aaq
spec:
  configuration:
    vmiCalculatorConfiguration:
      configName: VmiPodUsage
  infra:
    tolerations:
      - key: node-role.kubernetes.io/control-plane
        effect: NoSchedule
  certConfig:
    server:
      duration: 12h
      renewBefore: 4h
  tlsSecurityProfile:
    type: Modern
