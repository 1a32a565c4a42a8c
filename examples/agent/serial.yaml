# Every USB serial port of every node, of which the namespace of team.yaml may use one at a time.
# The first apply may warn that the class serial does not exist: Berth makes it from the rule a moment later.
apiVersion: berth.dev/v1alpha1
kind: DeviceRule
metadata: {name: serial}
spec:
  path: /dev/ttyUSB*
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata: {name: serial, namespace: vision}
spec:
  hard:
    serial.devices.berth.dev/count: "1"
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: modem, namespace: vision}
spec:
  spec:
    devices:
      requests:
        - name: port
          exactly: {deviceClassName: serial}
      config:
        - opaque:
            driver: berth.dev
            parameters:
              path: /dev/modem
              env: {MODEM: /dev/modem}
---
apiVersion: v1
kind: Pod
metadata: {name: dial, namespace: vision}
spec:
  resourceClaims:
    - {name: modem, resourceClaimTemplateName: modem}
  containers:
    - name: main
      image: busybox
      command: [cat, /dev/modem]
      resources:
        claims: [{name: modem}]
