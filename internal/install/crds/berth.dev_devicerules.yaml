---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: devicerules.berth.dev
spec:
  group: berth.dev
  names:
    kind: DeviceRule
    listKind: DeviceRuleList
    plural: devicerules
    singular: devicerule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.devices
      name: Devices
      type: integer
    - jsonPath: .status.skipped
      name: Skipped
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          A DeviceRule offers devices of the machines to pods, under a DeviceClass of the rule's name. Of two
          rules that match a device, the older one offers it.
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
            description: DeviceRuleSpec has exactly one of path, usb, pci and interface.
            properties:
              allowDataFor:
                description: |-
                  The one namespace that may have this rule's disks, which are then offered with data on them, unless another
                  namespace wrote it. With config.readOnly it may be "*", for every namespace. By default a disk is offered only
                  while all its bytes are zero.
                maxLength: 63
                pattern: ^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                type: string
              attributes:
                additionalProperties:
                  description: An Attribute has exactly one value, as in a ResourceSlice.
                  maxProperties: 1
                  minProperties: 1
                  properties:
                    bool:
                      description: True or false.
                      type: boolean
                    int:
                      description: A whole number.
                      format: int64
                      type: integer
                    string:
                      description: A text.
                      maxLength: 64
                      type: string
                    version:
                      description: A semantic version, such as 1.2.0.
                      maxLength: 64
                      type: string
                  type: object
                description: |-
                  Attributes for each device, which replace those found under the same name. A name has up to 32
                  letters, digits and underscores, and may follow a domain and a slash.
                maxProperties: 8
                type: object
              capacity:
                additionalProperties:
                  anyOf:
                  - enum:
                    - a quantity, such as 0.5, 500m or 16Gi
                  - not:
                      maxLength: 0
                      maximum: 0
                      minLength: 1
                      minimum: 1
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-preserve-unknown-fields: true
                description: 'Capacities for each device, such as memory: 8Gi, which
                  replace those found under the same name.'
                maxProperties: 4
                type: object
              companions:
                description: |-
                  More device files that come with each device. A plain path comes with all of them, and must exist.
                  Of a pattern's matches, a device gets those that belong to the same USB device or PCI function.
                items:
                  maxLength: 256
                  pattern: ^/dev/.+
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              config:
                description: How a pod gets the devices, unless its claim says otherwise.
                  No claim can undo readOnly.
                properties:
                  env:
                    additionalProperties:
                      type: string
                    description: Variables for the containers that use the device.
                    maxProperties: 32
                    type: object
                  interface:
                    description: How a network interface is set up in the pod.
                    properties:
                      addresses:
                        description: Its addresses, each with the length of its prefix,
                          such as 192.0.2.7/24.
                        items:
                          type: string
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: set
                      mtu:
                        description: Its MTU in bytes. The default is what it has
                          on the host.
                        format: int32
                        type: integer
                      name:
                        description: Its name in the pod. The default is the first
                          of net1, net2 and so on that is free.
                        maxLength: 15
                        type: string
                      routes:
                        description: Routes through it. One replaces the pod's own
                          route to the same network.
                        items:
                          description: A Route leads out of the pod through a network
                            interface.
                          properties:
                            destination:
                              description: A network, such as 198.51.100.0/24.
                              type: string
                            gateway:
                              description: The router's address. Without one, the
                                network is on the link.
                              type: string
                          required:
                          - destination
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  path:
                    description: |-
                      Where the container has the device's main file, under /dev. With a slash at its end, it is a folder
                      for all the files. The default is where the host has them.
                    maxLength: 256
                    type: string
                  readOnly:
                    description: The files cannot be opened for writing. Once it is
                      true, no later configuration can make it false.
                    type: boolean
                type: object
              interface:
                description: Each network interface that matches is one device, which
                  moves into the pod.
                minProperties: 1
                properties:
                  driver:
                    description: Its kernel driver, such as iavf.
                    maxLength: 64
                    minLength: 1
                    type: string
                  hardwareAddress:
                    description: Its MAC address.
                    maxLength: 64
                    minLength: 1
                    type: string
                  name:
                    description: A pattern for its name on the host, with *, ? and
                      [a-z].
                    maxLength: 64
                    minLength: 1
                    type: string
                type: object
              nodeSelector:
                description: The nodes on which to look. The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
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
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              path:
                description: |-
                  A pattern under /dev, with *, ? and [a-z]. Each device file that it matches, or that a link it
                  matches leads to, is one device.
                maxLength: 256
                pattern: ^/dev/.+
                type: string
              pci:
                description: Each PCI function that matches, other than a bridge,
                  is one device, with all its device files.
                minProperties: 1
                properties:
                  class:
                    description: 'The first two, four or six digits of the class,
                      in quotes: "03" is every display controller.'
                    pattern: ^([0-9a-fA-F]{2}){1,3}$
                    type: string
                  id:
                    description: Vendor and device as lspci -nn prints them, such
                      as 1002:740f. Either may be *.
                    pattern: ^([0-9a-fA-F]{4}|\*):([0-9a-fA-F]{4}|\*)$
                    type: string
                type: object
              shares:
                description: |-
                  How many claims may have a device at once. It is published that many times, each with an equal part
                  of its capacity. The default is 1.
                format: int32
                maximum: 1000
                minimum: 1
                type: integer
              usb:
                description: Each USB device that matches, other than a hub, is one
                  device, with all its device files.
                properties:
                  id:
                    description: Vendor and product as lsusb prints them, such as
                      0403:6001. Either may be *.
                    pattern: ^([0-9a-fA-F]{4}|\*):([0-9a-fA-F]{4}|\*)$
                    type: string
                  serial:
                    description: The exact serial number.
                    maxLength: 256
                    minLength: 1
                    type: string
                required:
                - id
                type: object
            type: object
            x-kubernetes-validations:
            - message: exactly one of path, usb, pci and interface must be set
              rule: '[has(self.path), has(self.usb), has(self.pci), has(self.interface)].filter(x,
                x).size() == 1'
            - message: an interface moves into one pod, so it cannot have shares
              rule: '!has(self.interface) || !has(self.shares) || self.shares == 1'
            - message: an interface cannot have companions
              rule: '!has(self.interface) || !has(self.companions)'
            - message: allowDataFor '*' needs config.readOnly, or one namespace would
                get what another wrote
              rule: '!has(self.allowDataFor) || self.allowDataFor != ''*'' || has(self.config)
                && has(self.config.readOnly) && self.config.readOnly'
          status:
            description: DeviceRuleStatus sums up the nodes' DeviceReports.
            properties:
              conditions:
                description: Ready is true if the rule has its DeviceClass and offers
                  a device.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              devices:
                description: How many devices are offered on all nodes. One with shares
                  counts once.
                format: int32
                type: integer
              nodes:
                description: |-
                  The first 50 nodes on which something matches, each with its first 16 offered and 8 skipped devices.
                  A node's DeviceReport has the rest.
                items:
                  description: NodeFindings is what a rule found on one node.
                  properties:
                    node:
                      description: The node's name.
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
                            description: 'What the host calls it: its main file, its
                              network interface, or its address on the bus.'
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
                            description: 'What the host calls it: its main file, its
                              network interface, or its address on the bus.'
                            type: string
                        required:
                        - name
                        - source
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - node
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - node
                x-kubernetes-list-type: map
              skipped:
                description: How many match and are not offered.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name may have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
