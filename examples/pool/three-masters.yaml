# Three hosts that each run the control plane and pods. The API stays up when one of them fails.
apiVersion: berth.dev/v1alpha1
kind: Pool
spec:
  machines:
  - {host: 192.0.2.11, roles: [Master, Node]}
  - {host: 192.0.2.12, roles: [Master, Node]}
  - {host: 192.0.2.13, roles: [Master, Node]}
  virtualIP: {address: 192.0.2.10}
