# Alerts on the leader's series drop its instance, so they keep their identity in a fail-over.
groups:
  - name: berth.records
    rules:
      # The name that AAQ has deprecated.
      - record: kube_application_aware_resourcequota_creation_timestamp
        expr: kube_application_aware_resourcequota_creation_timestamp_seconds

  - name: berth.controller
    rules:
      # A crashed leader is replaced in about 55 seconds.
      - alert: BerthNoLeader
        expr: absent(berth_counted == 1)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No replica of Berth is releasing pods.
          description: >-
            New pods in gated namespaces wait, and writes that need Berth's answer fail.
            Check the pods in berth-system and their logs.
            If they are healthy, check that Prometheus can scrape them.

      - alert: BerthLeaderBlocked
        expr: max(berth_leader_blocked) == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Berth's leader cannot release pods.
          description: >-
            It lacks a CRD or a right, or cannot finish counting, so new pods in gated namespaces wait.
            `berth check`, the status of the AAQ object and the leader's log name the cause.

      - alert: BerthSingleReplica
        expr: count(berth_build_info) < 2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Berth has no standby.
          description: >-
            If the one replica fails, no pod is released until another starts.
            See why the other pod in berth-system does not run.

      - alert: BerthReleasesRefused
        expr: sum(rate(berth_release_errors_total{outcome="refused"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pods that fit their quotas cannot be released.
          description: >-
            An admission policy, a webhook or a missing right stops Berth from removing its scheduling gate.
            `kubectl get events -A --field-selector reason=ReleaseRefused` has the pods and the error.

      - alert: BerthReleasesUnanswered
        expr: sum(rate(berth_release_errors_total{outcome="unanswered"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Berth's releases time out, fail or are throttled.
          description: >-
            Each holds its room while it is repeated, so other pods wait longer.
            The leader's log has the errors. Check the API server, its flow control and etcd.

      - alert: BerthSidecarsUnhealthy
        expr: min(berth_sidecars_healthy) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A sidecar evaluator of Berth does not answer.
          description: >-
            New pods under any quota have no price, and wait.
            The leader's log says how many answer. Mend the sidecar, or take it out of the AAQ object.

      # Against the time of the scrape, since a certificate may live for less than the time between two.
      - alert: BerthCertificateNotRenewed
        expr: timestamp(berth_certificate_renewal_timestamp_seconds) - berth_certificate_renewal_timestamp_seconds > 60
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Berth's serving certificate was not renewed.
          description: >-
            The certificate of {{ $labels.instance }} is overdue by {{ $value | humanizeDuration }}.
            Once it expires, the API server cannot call Berth's webhooks, and writes that need them fail.
            The replicas' logs say why it is not renewed.

  - name: berth.quotas
    rules:
      - alert: BerthLongWait
        expr: max by (namespace) (berth_longest_wait_seconds) > 6 * 3600
        for: 5m
        labels:
          severity: info
        annotations:
          summary: A pod has waited over six hours for quota.
          description: >-
            The oldest waiting pod in {{ $labels.namespace }} was created {{ $value | humanizeDuration }} ago.
            `berth queue -n {{ $labels.namespace }}` says why it waits.
            If smaller pods keep passing it, use the order fair on the quota, or lower its berth.dev/reserve-after.

      - alert: BerthPodCannotFit
        expr: max by (namespace, reason) (berth_waiting_pods{reason=~"NeverFits|Unstated"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A pod waits for room that its quota can never give.
          description: >-
            Pods in {{ $labels.namespace }} ask more than a whole limit, or leave out requests that a quota requires ({{ $labels.reason }}).
            `berth queue -n {{ $labels.namespace }}` names them. Replace them, or change the quota.

      - alert: BerthGangIncomplete
        expr: max by (namespace) (berth_waiting_pods{reason="GangIncomplete"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A gang waits for pods that are not being created.
          description: >-
            Pods in {{ $labels.namespace }} wait for the rest of their gang.
            `berth queue -n {{ $labels.namespace }}` says how many exist. Check the gang's size, and the events of its owner.

      - alert: BerthPodUnpriced
        expr: max by (namespace) (berth_waiting_pods{reason="Unpriced"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Pods wait because a price is not known.
          description: >-
            Berth cannot price a pod in {{ $labels.namespace }}, or one that runs under the same quota.
            `berth queue -n {{ $labels.namespace }}` says what is missing.

      - alert: BerthQuotaNotEnforced
        expr: min by (namespace, resourcequota) (berth_resourcequota_enforced) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A quota is not enforced.
          description: >-
            Its limits can be passed.
            `kubectl -n {{ $labels.namespace }} get arq {{ $labels.resourcequota }} -o wide` says why, and what to do.

      - alert: BerthClusterQuotaNotEnforced
        expr: min by (clusterresourcequota) (berth_clusterresourcequota_enforced) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A cluster quota is not enforced.
          description: >-
            Its limits can be passed.
            `kubectl get acrq {{ $labels.clusterresourcequota }} -o wide` says why, and what to do.

      # Each blocked guarantee shows on the cluster quotas that it lies in, so this covers those of both kinds.
      - alert: BerthGuaranteeBlocked
        expr: max by (clusterresourcequota) (berth_clusterresourcequota_guarantee_blocked) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A team does not get its guarantee.
          description: >-
            Work within a guarantee waits under cluster quota {{ $labels.clusterresourcequota }}, and no eviction can make room for it.
            `berth quota -A {{ $labels.clusterresourcequota }} --holders` says whose it is, why, and what holds the room.

      - alert: BerthQuotaOverdrawn
        expr: >-
          max by (namespace, resourcequota, resource) (kube_application_aware_resourcequota{type="used"})
          > max by (namespace, resourcequota, resource) (kube_application_aware_resourcequota{type="hard"})
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A quota's use is over its limit.
          description: >-
            Quota {{ $labels.resourcequota }} in {{ $labels.namespace }} is over its limit on {{ $labels.resource }},
            as after a lowered limit or a new price for what runs.
            Berth evicts nothing for that, and holds what asks for more. Raise the limit, or end some work.

      - alert: BerthClusterQuotaOverdrawn
        expr: >-
          max by (clusterresourcequota, resource) (kube_application_aware_clusterresourcequota{type="used"})
          > max by (clusterresourcequota, resource) (kube_application_aware_clusterresourcequota{type="hard"})
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A cluster quota's use is over its limit.
          description: >-
            Cluster quota {{ $labels.clusterresourcequota }} is over its limit on {{ $labels.resource }},
            as after a lowered limit, a new member or a new price for what runs.
            Berth evicts nothing for that, and holds what asks for more. Raise the limit, or end some work.
