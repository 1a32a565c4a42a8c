# Rules for common hardware. To see what they would find on a machine: berth devices --local -f rules.yaml
apiVersion: berth.dev/v1alpha1
kind: DeviceRule
metadata: {name: kvm}
spec:
  path: /dev/kvm
  companions: [/dev/vhost-net, /dev/net/tun]
  shares: 100
---
apiVersion: berth.dev/v1alpha1
kind: DeviceRule
metadata: {name: fuse}
spec:
  path: /dev/fuse
  shares: 100
---
# Each sound card, with its own streams and the timer that all of them use.
apiVersion: berth.dev/v1alpha1
kind: DeviceRule
metadata: {name: sound}
spec:
  path: /dev/snd/controlC*
  companions: [/dev/snd/pcm*, /dev/snd/timer]
---
apiVersion: berth.dev/v1alpha1
kind: DeviceRule
metadata: {name: amd-gpu}
spec:
  pci: {id: "1002:*", class: "03"}
  companions: [/dev/kfd]
---
# One receiver, on the nodes with a label, that pods may only read.
apiVersion: berth.dev/v1alpha1
kind: DeviceRule
metadata: {name: gps}
spec:
  nodeSelector:
    matchLabels: {example.com/antenna: roof}
  usb: {id: "1546:01a8", serial: GPS0042}
  shares: 4
  attributes:
    fixesPerSecond: {int: 10}
  config: {path: /dev/gps, readOnly: true}
