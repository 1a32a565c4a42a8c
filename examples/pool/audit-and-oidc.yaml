# An audit log, and logins through an OIDC provider. Berth puts both files on the masters, and mounts them and the
# log's folder in the API server. The API server starts even while the provider cannot be reached.
apiVersion: berth.dev/v1alpha1
kind: Pool
spec:
  machines:
  - {host: 192.0.2.11, roles: [Master, Node]}
  kubeAPIServer:
    audit-policy-file: /etc/kubernetes/audit-policy.yaml
    audit-log-path: /var/log/kubernetes/audit/audit.log
    # Each master keeps at most 1.1 GB of it, for at most 30 days.
    audit-log-maxsize: 100
    audit-log-maxbackup: 10
    audit-log-maxage: 30
    authentication-config: /etc/kubernetes/authentication.yaml
  files:
  - path: /etc/kubernetes/audit-policy.yaml
    content: |
      apiVersion: audit.k8s.io/v1
      kind: Policy
      omitStages: [RequestReceived]
      # The first rule that matches a request decides.
      rules:
      # Probes and heartbeats would drown all else.
      - level: None
        nonResourceURLs: [/healthz*, /livez*, /readyz*, /version]
      - level: None
        verbs: [get, update]
        resources:
        - {group: coordination.k8s.io, resources: [leases]}
      # A change to permissions is logged in full.
      - level: Request
        verbs: [create, update, patch, delete, deletecollection]
        resources:
        - {group: rbac.authorization.k8s.io}
      # For the rest: who did what to which object, but no content, and so no Secret's value.
      - level: Metadata
  - path: /etc/kubernetes/authentication.yaml
    content: |
      apiVersion: apiserver.config.k8s.io/v1
      kind: AuthenticationConfiguration
      jwt:
      - issuer:
          url: https://login.example.com
          # The client's id at the provider.
          audiences: [kubernetes]
        # With the prefixes, the provider cannot name a user or group of the cluster's own, such as system:masters.
        claimMappings:
          username: {claim: email, prefix: "oidc:"}
          groups: {claim: groups, prefix: "oidc:"}
