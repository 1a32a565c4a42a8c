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
                description: PodName asks about one pod only. The answer is empty
                  if no pod of that name has the gate.
                type: string
            type: object
            x-kubernetes-validations:
            - message: set at most one of allNamespaces, podName and newPod
              rule: '[self.?allNamespaces.orValue(false), has(self.podName), has(self.newPod)].filter(set,
                set).size() <= 1'
          status:
            description: Status is the answer.
            properties:
              continue:
                description: Continue is set if there are more pods.
                type: string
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
                  required:
                  - created
                  - name
                  - namespace
                  - reasonIndex
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              reasons:
                description: Reasons has each reason for which those pods wait, once.
                items:
                  description: A WaitReason says why some pods wait.
                  properties:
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
            type: object
        type: object
    served: true
    storage: true
