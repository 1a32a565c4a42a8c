---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: aaqjobqueueconfigs.aaq.kubevirt.io
spec:
  group: aaq.kubevirt.io
  names:
    categories:
    - all
    kind: AAQJobQueueConfig
    listKind: AAQJobQueueConfigList
    plural: aaqjobqueueconfigs
    shortNames:
    - aaqjqc
    - aaqjqcs
    singular: aaqjobqueueconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.podsInJobQueue[0]
      name: Next
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AAQJobQueueConfig shows the pods that wait in a namespace. Berth
          writes it.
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
            description: AAQJobQueueConfigSpec is empty.
            type: object
          status:
            description: AAQJobQueueConfigStatus is the head of a namespace's queue.
            properties:
              controllerLock:
                additionalProperties:
                  type: boolean
                description: ControllerLock is AAQ's. Berth does not use it.
                type: object
              podsInJobQueue:
                description: PodsInJobQueue names the first 100 waiting pods, in release
                  order.
                items:
                  type: string
                type: array
              waiting:
                description: Waiting is the number of waiting pods, listed or not.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
