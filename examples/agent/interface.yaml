# A spare network card, which moves into a pod of the namespace of team.yaml.
apiVersion: berth.dev/v1alpha1
kind: DeviceRule
metadata: {name: spare-cards}
spec:
  interface: {name: enp5s0f*}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: storage-network, namespace: vision}
spec:
  devices:
    requests:
      - name: card
        exactly: {deviceClassName: spare-cards}
    config:
      - opaque:
          driver: berth.dev
          parameters:
            interface:
              name: storage
              mtu: 9000
              addresses: [192.0.2.7/24]
              routes:
                - {destination: 198.51.100.0/24, gateway: 192.0.2.1}
---
apiVersion: v1
kind: Pod
metadata: {name: copy, namespace: vision}
spec:
  resourceClaims:
    - {name: card, resourceClaimName: storage-network}
  containers:
    - name: main
      image: busybox
      command: [sleep, infinity]
