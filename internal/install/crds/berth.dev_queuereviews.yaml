---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: queuereviews.berth.dev
spec:
  group: berth.dev
  names:
    kind: QueueReview
    listKind: QueueReviewList
    plural: queuereviews
    singular: queuereview
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          A QueueReview asks Berth's leader which pods wait in a namespace, and why. Like a SubjectAccessReview, it is never
          stored: create it as a dry run, and the answer is in the status of the result. The caller must also have the right to
          list pods, ApplicationAwareResourceQuotas and ApplicationAwareAppliedClusterResourceQuotas in the namespaces that it asks about.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the question. An empty one asks for the queue of
              the review's namespace.
            properties:
              allNamespaces:
                description: AllNamespaces asks for the queues of all namespaces as
                  one list.
                type: boolean
              continue:
                description: Continue is that of the last answer, to get the next
                  page.
                type: string
              holders:
                description: |-
                  Holders asks who holds the room of a quota. The answer is status.holders. A cluster quota must apply in the review's
                  namespace, unless the caller may list pods in all namespaces.
                properties:
                  cluster:
                    description: Cluster is set for a cluster quota.
                    type: boolean
                  name:
                    description: Name is the quota's.
                    type: string
                required:
                - name
                type: object
              newGang:
                description: NewGang says that the pods of newPod are a gang, which
                  is judged as one.
                properties:
                  maySplit:
                    description: MaySplit is set for a sweep, which runs pod by pod
                      if it is larger than a limit less what services hold.
                    type: boolean
                  others:
                    description: Others has the members that differ from newPod.
                    items:
                      description: A NewPod has what a pod would count against quota.
                      properties:
                        claims:
                          description: Claims has its ResourceClaims that are not
                            allocated. One that a released pod already pays for is
                            not counted again.
                          items:
                            description: A NewPodClaim is what one ResourceClaim would
                              count against quota.
                            properties:
                              name:
                                description: Name is the claim's, or empty for one
                                  that is yet to be made from a template.
                                type: string
                              requests:
                                additionalProperties:
                                  type: string
                                description: Requests has a quantity for each key
                                  of a quota that the claim adds to.
                                type: object
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        count:
                          description: Count is how many such pods there would be.
                            The default is one.
                          format: int32
                          type: integer
                        lastsSeconds:
                          description: LastsSeconds is the most time from its start
                            until it is gone, if it has a deadline.
                          format: int64
                          type: integer
                        nodeAffinity:
                          description: NodeAffinity is its required node affinity.
                          properties:
                            nodeSelectorTerms:
                              description: Required. A list of node selector terms.
                                The terms are ORed.
                              items:
                                description: |-
                                  A null or empty node selector term matches no objects. The requirements of
                                  them are ANDed.
                                  The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                                properties:
                                  matchExpressions:
                                    description: A list of node selector requirements
                                      by node's labels.
                                    items:
                                      description: |-
                                        A node selector requirement is a selector that contains values, a key, and an operator
                                        that relates the key and values.
                                      properties:
                                        key:
                                          description: The label key that the selector
                                            applies to.
                                          type: string
                                        operator:
                                          description: |-
                                            Represents a key's relationship to a set of values.
                                            Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                          type: string
                                        values:
                                          description: |-
                                            An array of string values. If the operator is In or NotIn,
                                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                            the values array must be empty. If the operator is Gt or Lt, the values
                                            array must have a single element, which will be interpreted as an integer.
                                            This array is replaced during a strategic merge patch.
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  matchFields:
                                    description: A list of node selector requirements
                                      by node's fields.
                                    items:
                                      description: |-
                                        A node selector requirement is a selector that contains values, a key, and an operator
                                        that relates the key and values.
                                      properties:
                                        key:
                                          description: The label key that the selector
                                            applies to.
                                          type: string
                                        operator:
                                          description: |-
                                            Represents a key's relationship to a set of values.
                                            Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                          type: string
                                        values:
                                          description: |-
                                            An array of string values. If the operator is In or NotIn,
                                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                            the values array must be empty. If the operator is Gt or Lt, the values
                                            array must have a single element, which will be interpreted as an integer.
                                            This array is replaced during a strategic merge patch.
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                type: object
                                x-kubernetes-map-type: atomic
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - nodeSelectorTerms
                          type: object
                          x-kubernetes-map-type: atomic
                        nodeSelector:
                          additionalProperties:
                            type: string
                          description: NodeSelector is the pod's.
                          type: object
                        preemptible:
                          description: Preemptible is set for a pod that Berth could
                            evict, which may borrow room that is guaranteed to other
                            teams.
                          type: boolean
                        priority:
                          description: Priority is the pod's.
                          format: int32
                          type: integer
                        priorityClassName:
                          description: PriorityClassName is the pod's.
                          type: string
                        requests:
                          additionalProperties:
                            type: string
                          description: 'Requests has what the pod adds to each key
                            of a quota, in quotes, such as requests.cpu: "2" and pods:
                            "1". It leaves out the pod''s claims.'
                          type: object
                        scopes:
                          description: Scopes has those of Terminating, BestEffort
                            and CrossNamespacePodAffinity that match the pod.
                          items:
                            description: A ResourceQuotaScope defines a filter that
                              must match each object tracked by a quota
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        service:
                          description: Service is set for a pod that does not end
                            by itself, which no reservation holds back.
                          type: boolean
                        tolerations:
                          description: Tolerations are the pod's.
                          items:
                            description: |-
                              The pod this Toleration is attached to tolerates any taint that matches
                              the triple <key,value,effect> using the matching operator <operator>.
                            properties:
                              effect:
                                description: |-
                                  Effect indicates the taint effect to match. Empty means match all taint effects.
                                  When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                type: string
                              key:
                                description: |-
                                  Key is the taint key that the toleration applies to. Empty means match all taint keys.
                                  If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                                type: string
                              operator:
                                description: |-
                                  Operator represents a key's relationship to the value.
                                  Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                                  Exists is equivalent to wildcard for value, so that a pod can
                                  tolerate all taints of a particular category.
                                  Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                                type: string
                              tolerationSeconds:
                                description: |-
                                  TolerationSeconds represents the period of time the toleration (which must be
                                  of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                                  it is not set, which means tolerate the taint forever (do not evict). Zero and
                                  negative values will be treated as 0 (evict immediately) by the system.
                                format: int64
                                type: integer
                              value:
                                description: |-
                                  Value is the taint value the toleration matches to.
                                  If the operator is Exists, the value should be empty, otherwise just a regular string.
                                type: string
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        unpriced:
                          description: Unpriced says why a part of the pod's price
                            is not known.
                          type: string
                        unpricedKeys:
                          description: UnpricedKeys says that the price is unknown
                            only under the quota keys that contain one of these strings.
                            By default it is under all.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        unstated:
                          description: Unstated has the keys for which one of its
                            containers gives no amount.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              newPod:
                description: |-
                  NewPod asks whether a pod that does not exist would have to wait. The answer is status.reasons[0], whose reason
                  is Unjudged if the pod fits.
                properties:
                  claims:
                    description: Claims has its ResourceClaims that are not allocated.
                      One that a released pod already pays for is not counted again.
                    items:
                      description: A NewPodClaim is what one ResourceClaim would count
                        against quota.
                      properties:
                        name:
                          description: Name is the claim's, or empty for one that
                            is yet to be made from a template.
                          type: string
                        requests:
                          additionalProperties:
                            type: string
                          description: Requests has a quantity for each key of a quota
                            that the claim adds to.
                          type: object
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  count:
                    description: Count is how many such pods there would be. The default
                      is one.
                    format: int32
                    type: integer
                  lastsSeconds:
                    description: LastsSeconds is the most time from its start until
                      it is gone, if it has a deadline.
                    format: int64
                    type: integer
                  nodeAffinity:
                    description: NodeAffinity is its required node affinity.
                    properties:
                      nodeSelectorTerms:
                        description: Required. A list of node selector terms. The
                          terms are ORed.
                        items:
                          description: |-
                            A null or empty node selector term matches no objects. The requirements of
                            them are ANDed.
                            The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                          properties:
                            matchExpressions:
                              description: A list of node selector requirements by
                                node's labels.
                              items:
                                description: |-
                                  A node selector requirement is a selector that contains values, a key, and an operator
                                  that relates the key and values.
                                properties:
                                  key:
                                    description: The label key that the selector applies
                                      to.
                                    type: string
                                  operator:
                                    description: |-
                                      Represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                    type: string
                                  values:
                                    description: |-
                                      An array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. If the operator is Gt or Lt, the values
                                      array must have a single element, which will be interpreted as an integer.
                                      This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchFields:
                              description: A list of node selector requirements by
                                node's fields.
                              items:
                                description: |-
                                  A node selector requirement is a selector that contains values, a key, and an operator
                                  that relates the key and values.
                                properties:
                                  key:
                                    description: The label key that the selector applies
                                      to.
                                    type: string
                                  operator:
                                    description: |-
                                      Represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                    type: string
                                  values:
                                    description: |-
                                      An array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. If the operator is Gt or Lt, the values
                                      array must have a single element, which will be interpreted as an integer.
                                      This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                          x-kubernetes-map-type: atomic
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - nodeSelectorTerms
                    type: object
                    x-kubernetes-map-type: atomic
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector is the pod's.
                    type: object
                  preemptible:
                    description: Preemptible is set for a pod that Berth could evict,
                      which may borrow room that is guaranteed to other teams.
                    type: boolean
                  priority:
                    description: Priority is the pod's.
                    format: int32
                    type: integer
                  priorityClassName:
                    description: PriorityClassName is the pod's.
                    type: string
                  requests:
                    additionalProperties:
                      type: string
                    description: 'Requests has what the pod adds to each key of a
                      quota, in quotes, such as requests.cpu: "2" and pods: "1". It
                      leaves out the pod''s claims.'
                    type: object
                  scopes:
                    description: Scopes has those of Terminating, BestEffort and CrossNamespacePodAffinity
                      that match the pod.
                    items:
                      description: A ResourceQuotaScope defines a filter that must
                        match each object tracked by a quota
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  service:
                    description: Service is set for a pod that does not end by itself,
                      which no reservation holds back.
                    type: boolean
                  tolerations:
                    description: Tolerations are the pod's.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  unpriced:
                    description: Unpriced says why a part of the pod's price is not
                      known.
                    type: string
                  unpricedKeys:
                    description: UnpricedKeys says that the price is unknown only
                      under the quota keys that contain one of these strings. By default
                      it is under all.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  unstated:
                    description: Unstated has the keys for which one of its containers
                      gives no amount.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              podName:
                description: |-
                  PodName asks about one pod only, and for its outlook and whether it may be evicted. The list of pods is empty if no
                  pod of that name has the gate.
                type: string
            type: object
            x-kubernetes-validations:
            - message: set at most one of allNamespaces, podName, newPod and holders
              rule: '[self.?allNamespaces.orValue(false), has(self.podName), has(self.newPod),
                has(self.holders)].filter(set, set).size() <= 1'
            - message: newGang needs newPod
              rule: '!has(self.newGang) || has(self.newPod)'
          status:
            description: Status is the answer.
            properties:
              continue:
                description: Continue is set if there are more pods.
                type: string
              holders:
                description: Holders answers spec.holders.
                properties:
                  largest:
                    description: Largest has a bounded number of workloads, first
                      those with the largest share of a limit.
                    items:
                      description: |-
                        A WorkloadUsage is the usage of one workload. A single pod has the kind Pod. Objects that are not pods are summed under
                        the name of their resource as the kind, and have no name.
                      properties:
                        amounts:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: Amounts has their sum for each key. A claim
                            that several workloads share counts for one of them.
                          type: object
                        backingOff:
                          description: BackingOff is how many of them have a container
                            that crashes in a loop or lacks its image.
                          format: int32
                          type: integer
                        borrowing:
                          description: Borrowing is set if some of its pods may be
                            evicted. It is that of the first whose minimum run ends.
                          properties:
                            clusterQuota:
                              description: ClusterQuota is the one whose room it borrows.
                              type: string
                            evictableFrom:
                              description: EvictableFrom is the end of its minimum
                                run, which may have passed.
                              format: date-time
                              type: string
                          required:
                          - clusterQuota
                          - evictableFrom
                          type: object
                        deadline:
                          description: Deadline is when all of its pods are gone at
                            the latest, if each has a deadline.
                          format: date-time
                          type: string
                        finished:
                          description: Finished is how many of the pods have finished.
                          format: int32
                          type: integer
                        gang:
                          description: Gang is set if the pods are released as one.
                            It is the same for all members of a gang, and means nothing
                            else.
                          type: string
                        gangName:
                          description: GangName is set if that gang has a name from
                            a label or a PodGroup, or an index within its owner.
                          type: string
                        kept:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: Kept has the room that is kept beside that,
                            for pods that are yet to come.
                          type: object
                        kind:
                          description: Kind is that of the pods' highest owner that
                            Berth knows, such as the Deployment above a ReplicaSet.
                          type: string
                        name:
                          description: Name is that owner's.
                          type: string
                        namespace:
                          description: Namespace is the workload's.
                          type: string
                        pods:
                          description: Pods is their number.
                          format: int32
                          type: integer
                        service:
                          description: Service is set if some of its pods do not end
                            by themselves.
                          type: boolean
                        unschedulable:
                          description: Unschedulable is how many of them no node can
                            take.
                          format: int32
                          type: integer
                      required:
                      - namespace
                      - pods
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  otherNamespaces:
                    description: OtherNamespaces sums the workloads of other namespaces,
                      if the caller may not list pods in all namespaces.
                    properties:
                      amounts:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: Amounts has their sum for each key. A claim that
                          several workloads share counts for one of them.
                        type: object
                      backingOff:
                        description: BackingOff is how many of them have a container
                          that crashes in a loop or lacks its image.
                        format: int32
                        type: integer
                      finished:
                        description: Finished is how many of the pods have finished.
                        format: int32
                        type: integer
                      kept:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: Kept has the room that is kept beside that, for
                          pods that are yet to come.
                        type: object
                      pods:
                        description: Pods is their number.
                        format: int32
                        type: integer
                      unschedulable:
                        description: Unschedulable is how many of them no node can
                          take.
                        format: int32
                        type: integer
                    required:
                    - pods
                    type: object
                  smaller:
                    description: Smaller sums the workloads that are too many to list.
                    properties:
                      amounts:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: Amounts has their sum for each key. A claim that
                          several workloads share counts for one of them.
                        type: object
                      backingOff:
                        description: BackingOff is how many of them have a container
                          that crashes in a loop or lacks its image.
                        format: int32
                        type: integer
                      finished:
                        description: Finished is how many of the pods have finished.
                        format: int32
                        type: integer
                      kept:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: Kept has the room that is kept beside that, for
                          pods that are yet to come.
                        type: object
                      pods:
                        description: Pods is their number.
                        format: int32
                        type: integer
                      unschedulable:
                        description: Unschedulable is how many of them no node can
                          take.
                        format: int32
                        type: integer
                    required:
                    - pods
                    type: object
                type: object
              newPods:
                description: NewPods is set in the answer about pods that do not exist.
                properties:
                  guaranteed:
                    description: Guaranteed is how many of them would be within a
                      guarantee.
                    format: int32
                    type: integer
                  split:
                    description: Split is set for a sweep that would run pod by pod.
                    type: boolean
                  starting:
                    description: Starting is how many of them would be released at
                      once.
                    format: int32
                    type: integer
                required:
                - starting
                type: object
              outlook:
                description: Outlook is set in the answer about one pod, if that waits
                  for room or for its turn.
                properties:
                  ahead:
                    description: Ahead has the largest of the workloads that wait
                      before it, with what they ask.
                    properties:
                      largest:
                        description: Largest has a bounded number of workloads, first
                          those with the largest share of a limit.
                        items:
                          description: |-
                            A WorkloadUsage is the usage of one workload. A single pod has the kind Pod. Objects that are not pods are summed under
                            the name of their resource as the kind, and have no name.
                          properties:
                            amounts:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: Amounts has their sum for each key. A claim
                                that several workloads share counts for one of them.
                              type: object
                            backingOff:
                              description: BackingOff is how many of them have a container
                                that crashes in a loop or lacks its image.
                              format: int32
                              type: integer
                            borrowing:
                              description: Borrowing is set if some of its pods may
                                be evicted. It is that of the first whose minimum
                                run ends.
                              properties:
                                clusterQuota:
                                  description: ClusterQuota is the one whose room
                                    it borrows.
                                  type: string
                                evictableFrom:
                                  description: EvictableFrom is the end of its minimum
                                    run, which may have passed.
                                  format: date-time
                                  type: string
                              required:
                              - clusterQuota
                              - evictableFrom
                              type: object
                            deadline:
                              description: Deadline is when all of its pods are gone
                                at the latest, if each has a deadline.
                              format: date-time
                              type: string
                            finished:
                              description: Finished is how many of the pods have finished.
                              format: int32
                              type: integer
                            gang:
                              description: Gang is set if the pods are released as
                                one. It is the same for all members of a gang, and
                                means nothing else.
                              type: string
                            gangName:
                              description: GangName is set if that gang has a name
                                from a label or a PodGroup, or an index within its
                                owner.
                              type: string
                            kept:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: Kept has the room that is kept beside that,
                                for pods that are yet to come.
                              type: object
                            kind:
                              description: Kind is that of the pods' highest owner
                                that Berth knows, such as the Deployment above a ReplicaSet.
                              type: string
                            name:
                              description: Name is that owner's.
                              type: string
                            namespace:
                              description: Namespace is the workload's.
                              type: string
                            pods:
                              description: Pods is their number.
                              format: int32
                              type: integer
                            service:
                              description: Service is set if some of its pods do not
                                end by themselves.
                              type: boolean
                            unschedulable:
                              description: Unschedulable is how many of them no node
                                can take.
                              format: int32
                              type: integer
                          required:
                          - namespace
                          - pods
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      otherNamespaces:
                        description: OtherNamespaces sums the workloads of other namespaces,
                          if the caller may not list pods in all namespaces.
                        properties:
                          amounts:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Amounts has their sum for each key. A claim
                              that several workloads share counts for one of them.
                            type: object
                          backingOff:
                            description: BackingOff is how many of them have a container
                              that crashes in a loop or lacks its image.
                            format: int32
                            type: integer
                          finished:
                            description: Finished is how many of the pods have finished.
                            format: int32
                            type: integer
                          kept:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Kept has the room that is kept beside that,
                              for pods that are yet to come.
                            type: object
                          pods:
                            description: Pods is their number.
                            format: int32
                            type: integer
                          unschedulable:
                            description: Unschedulable is how many of them no node
                              can take.
                            format: int32
                            type: integer
                        required:
                        - pods
                        type: object
                      smaller:
                        description: Smaller sums the workloads that are too many
                          to list.
                        properties:
                          amounts:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Amounts has their sum for each key. A claim
                              that several workloads share counts for one of them.
                            type: object
                          backingOff:
                            description: BackingOff is how many of them have a container
                              that crashes in a loop or lacks its image.
                            format: int32
                            type: integer
                          finished:
                            description: Finished is how many of the pods have finished.
                            format: int32
                            type: integer
                          kept:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Kept has the room that is kept beside that,
                              for pods that are yet to come.
                            type: object
                          pods:
                            description: Pods is their number.
                            format: int32
                            type: integer
                          unschedulable:
                            description: Unschedulable is how many of them no node
                              can take.
                            format: int32
                            type: integer
                        required:
                        - pods
                        type: object
                    type: object
                  bestEffort:
                    description: BestEffort is set if a quota that lacks room for
                      it has the order best-effort, so that smaller work may pass
                      it for ever.
                    type: boolean
                  cannotBorrow:
                    description: CannotBorrow is set if it is not preemptible, and
                      too little is free of the room that is not guaranteed to other
                      teams.
                    type: boolean
                  deadline:
                    description: Deadline is when its Job fails, whether or not it
                      has started.
                    format: date-time
                    type: string
                  holders:
                    description: Holders has the largest of the workloads that hold
                      the room.
                    properties:
                      largest:
                        description: Largest has a bounded number of workloads, first
                          those with the largest share of a limit.
                        items:
                          description: |-
                            A WorkloadUsage is the usage of one workload. A single pod has the kind Pod. Objects that are not pods are summed under
                            the name of their resource as the kind, and have no name.
                          properties:
                            amounts:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: Amounts has their sum for each key. A claim
                                that several workloads share counts for one of them.
                              type: object
                            backingOff:
                              description: BackingOff is how many of them have a container
                                that crashes in a loop or lacks its image.
                              format: int32
                              type: integer
                            borrowing:
                              description: Borrowing is set if some of its pods may
                                be evicted. It is that of the first whose minimum
                                run ends.
                              properties:
                                clusterQuota:
                                  description: ClusterQuota is the one whose room
                                    it borrows.
                                  type: string
                                evictableFrom:
                                  description: EvictableFrom is the end of its minimum
                                    run, which may have passed.
                                  format: date-time
                                  type: string
                              required:
                              - clusterQuota
                              - evictableFrom
                              type: object
                            deadline:
                              description: Deadline is when all of its pods are gone
                                at the latest, if each has a deadline.
                              format: date-time
                              type: string
                            finished:
                              description: Finished is how many of the pods have finished.
                              format: int32
                              type: integer
                            gang:
                              description: Gang is set if the pods are released as
                                one. It is the same for all members of a gang, and
                                means nothing else.
                              type: string
                            gangName:
                              description: GangName is set if that gang has a name
                                from a label or a PodGroup, or an index within its
                                owner.
                              type: string
                            kept:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: Kept has the room that is kept beside that,
                                for pods that are yet to come.
                              type: object
                            kind:
                              description: Kind is that of the pods' highest owner
                                that Berth knows, such as the Deployment above a ReplicaSet.
                              type: string
                            name:
                              description: Name is that owner's.
                              type: string
                            namespace:
                              description: Namespace is the workload's.
                              type: string
                            pods:
                              description: Pods is their number.
                              format: int32
                              type: integer
                            service:
                              description: Service is set if some of its pods do not
                                end by themselves.
                              type: boolean
                            unschedulable:
                              description: Unschedulable is how many of them no node
                                can take.
                              format: int32
                              type: integer
                          required:
                          - namespace
                          - pods
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      otherNamespaces:
                        description: OtherNamespaces sums the workloads of other namespaces,
                          if the caller may not list pods in all namespaces.
                        properties:
                          amounts:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Amounts has their sum for each key. A claim
                              that several workloads share counts for one of them.
                            type: object
                          backingOff:
                            description: BackingOff is how many of them have a container
                              that crashes in a loop or lacks its image.
                            format: int32
                            type: integer
                          finished:
                            description: Finished is how many of the pods have finished.
                            format: int32
                            type: integer
                          kept:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Kept has the room that is kept beside that,
                              for pods that are yet to come.
                            type: object
                          pods:
                            description: Pods is their number.
                            format: int32
                            type: integer
                          unschedulable:
                            description: Unschedulable is how many of them no node
                              can take.
                            format: int32
                            type: integer
                        required:
                        - pods
                        type: object
                      smaller:
                        description: Smaller sums the workloads that are too many
                          to list.
                        properties:
                          amounts:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Amounts has their sum for each key. A claim
                              that several workloads share counts for one of them.
                            type: object
                          backingOff:
                            description: BackingOff is how many of them have a container
                              that crashes in a loop or lacks its image.
                            format: int32
                            type: integer
                          finished:
                            description: Finished is how many of the pods have finished.
                            format: int32
                            type: integer
                          kept:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Kept has the room that is kept beside that,
                              for pods that are yet to come.
                            type: object
                          pods:
                            description: Pods is their number.
                            format: int32
                            type: integer
                          unschedulable:
                            description: Unschedulable is how many of them no node
                              can take.
                            format: int32
                            type: integer
                        required:
                        - pods
                        type: object
                    type: object
                  latestStart:
                    description: |-
                      LatestStart is when the deadlines of the present holders leave room for it, if they do and no work is ahead of it.
                      Other work may take that room first.
                    format: date-time
                    type: string
                  obstacle:
                    description: |-
                      Obstacle is set if the end of running work would not leave enough room, and says what holds the rest: Services,
                      StuckPods, FinishedPods, OldReplicas, Rollout, Parent or OtherObjects.
                    type: string
                  otherTeamsTurn:
                    description: OtherTeamsTurn is set if some of the work ahead is
                      there because its team has used less of late.
                    type: boolean
                  position:
                    description: Position is its place among the pods that wait for
                      that key, in all of the quota's namespaces, from 1.
                    format: int32
                    type: integer
                  quota:
                    description: Quota is the one that holds it back.
                    properties:
                      cluster:
                        description: Cluster is set for a cluster quota.
                        type: boolean
                      name:
                        description: Name is the quota's.
                        type: string
                    required:
                    - name
                    type: object
                  reserved:
                    description: Reserved is set while the room that is freed is kept
                      for it.
                    type: boolean
                  reservedFrom:
                    description: ReservedFrom is the time from which room is kept
                      for it, once it is next. Only the order fair has one.
                    format: date-time
                    type: string
                  resource:
                    description: Resource is the key of that quota which holds it
                      back.
                    type: string
                required:
                - ahead
                - holders
                - position
                - quota
                - resource
                type: object
              pods:
                description: Pods has the waiting pods by namespace and name. A long
                  list comes in pages.
                items:
                  description: A WaitingPod is a pod that has Berth's scheduling gate.
                  properties:
                    created:
                      description: Created is when the pod was created.
                      format: date-time
                      type: string
                    migration:
                      description: Migration is set if that machine is to migrate
                        to the pod.
                      type: boolean
                    name:
                      description: Name is the pod's.
                      type: string
                    namespace:
                      description: Namespace is the pod's.
                      type: string
                    position:
                      description: |-
                        Position is its place in the order of release among the namespaces that were asked about, from 1. A pod that
                        other gates still hold has none.
                      format: int32
                      type: integer
                    priority:
                      description: Priority is the pod's.
                      format: int32
                      type: integer
                    reasonIndex:
                      description: ReasonIndex is the index of its reason in the list
                        of reasons, from 0.
                      format: int32
                      type: integer
                    virtualMachine:
                      description: VirtualMachine is the name of the virtual machine
                        that the pod runs.
                      type: string
                    workloadIndex:
                      description: WorkloadIndex is the index of its workload in the
                        list of workloads, from 0. A pod with neither an owner nor
                        a gang has none.
                      format: int32
                      type: integer
                  required:
                  - created
                  - name
                  - namespace
                  - reasonIndex
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              preemption:
                description: Preemption is set in the answer about one pod that waits
                  or holds room, under a cluster quota with guarantees in it.
                properties:
                  borrowing:
                    description: Borrowing is set if the pod is preemptible and holds
                      room, and its team is not within a guarantee.
                    properties:
                      clusterQuota:
                        description: ClusterQuota is the one whose room it borrows.
                        type: string
                      evictableFrom:
                        description: EvictableFrom is the end of its minimum run,
                          which may have passed.
                        format: date-time
                        type: string
                    required:
                    - clusterQuota
                    - evictableFrom
                    type: object
                  message:
                    description: Message says why it is not preemptible.
                    type: string
                  preemptible:
                    description: Preemptible is set if the pod may borrow room that
                      is guaranteed to other teams.
                    type: boolean
                required:
                - preemptible
                type: object
              reasons:
                description: Reasons has each reason for which those pods wait, once.
                items:
                  description: A WaitReason says why some pods wait.
                  properties:
                    blocked:
                      description: |-
                        Blocked says why no room is being freed for that guarantee: MinimumRun, NotPreemptible, HeldByServices,
                        EvictionRefused or Unschedulable.
                      type: string
                    gangPods:
                      description: GangPods is set if the pods wait as a gang. It
                        is their number, and the limits then have what the whole gang
                        adds.
                      format: int32
                      type: integer
                    guarantee:
                      description: Guarantee is the quota whose guarantee the pods
                        are within, if they are within one.
                      properties:
                        cluster:
                          description: Cluster is set for a cluster quota.
                          type: boolean
                        name:
                          description: Name is the quota's.
                          type: string
                      required:
                      - name
                      type: object
                    limits:
                      description: Limits has each limit that such a pod adds to.
                      items:
                        description: A RequestedLimit is one key of a quota, and what
                          a pod would add to it.
                        properties:
                          cluster:
                            description: Cluster is set for a cluster quota.
                            type: boolean
                          hard:
                            anyOf:
                            - type: integer
                            - type: string
                            description: Hard is the limit.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          quota:
                            description: Quota is the quota's name.
                            type: string
                          requested:
                            anyOf:
                            - type: integer
                            - type: string
                            description: Requested is what the pod would add.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          resource:
                            description: Resource is the key.
                            type: string
                          used:
                            anyOf:
                            - type: integer
                            - type: string
                            description: Used is the present usage, with the room
                              that is kept for other pods.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                        required:
                        - hard
                        - quota
                        - requested
                        - resource
                        - used
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    message:
                      description: Message is for people.
                      type: string
                    reason:
                      description: Reason is one word for programs, such as NoRoom.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              workloads:
                description: Workloads has each workload of those pods, once.
                items:
                  description: A Workload is what some pods belong to.
                  properties:
                    gang:
                      description: Gang is set if the pods are released as one. It
                        is the same for all members of a gang, and means nothing else.
                      type: string
                    gangName:
                      description: GangName is set if that gang has a name from a
                        label or a PodGroup, or an index within its owner.
                      type: string
                    kind:
                      description: Kind is that of the pods' highest owner that Berth
                        knows, such as the Deployment above a ReplicaSet.
                      type: string
                    name:
                      description: Name is that owner's.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
    served: true
    storage: true
