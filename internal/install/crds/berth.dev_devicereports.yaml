---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: devicereports.berth.dev
spec:
  group: berth.dev
  names:
    kind: DeviceReport
    listKind: DeviceReportList
    plural: devicereports
    singular: devicereport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .rules[*].name
      name: Rules
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          A DeviceReport is what the DeviceRules found on the node of its name. That node's agent writes it, and
          it goes with the Node.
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
          rules:
            description: The rules that match something here.
            items:
              description: RuleFindings is what one rule found on a node.
              properties:
                name:
                  description: The rule's name.
                  type: string
                offered:
                  description: The devices that pods can claim.
                  items:
                    description: A FoundDevice is one that matches a rule.
                    properties:
                      name:
                        description: Its name in ResourceSlices.
                        type: string
                      reason:
                        description: Why it is not offered.
                        type: string
                      source:
                        description: 'What the host calls it: its main file, its network
                          interface, or its address on the bus.'
                        type: string
                    required:
                    - name
                    - source
                    type: object
                  type: array
                  x-kubernetes-list-type: atomic
                skipped:
                  description: Those that match and are not offered.
                  items:
                    description: A FoundDevice is one that matches a rule.
                    properties:
                      name:
                        description: Its name in ResourceSlices.
                        type: string
                      reason:
                        description: Why it is not offered.
                        type: string
                      source:
                        description: 'What the host calls it: its main file, its network
                          interface, or its address on the bus.'
                        type: string
                    required:
                    - name
                    - source
                    type: object
                  type: array
                  x-kubernetes-list-type: atomic
                uid:
                  description: The rule's UID.
                  type: string
              required:
              - name
              type: object
            type: array
            x-kubernetes-list-map-keys:
            - name
            x-kubernetes-list-type: map
        type: object
    served: true
    storage: true
    subresources: {}
