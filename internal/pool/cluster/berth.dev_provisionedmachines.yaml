---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: provisionedmachines.berth.dev
spec:
  group: berth.dev
  names:
    kind: ProvisionedMachine
    listKind: ProvisionedMachineList
    plural: provisionedmachines
    singular: provisionedmachine
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.host
      name: Host
      type: string
    - jsonPath: .spec.roles
      name: Roles
      type: string
    - jsonPath: .status.versions.kubernetes
      name: Version
      type: string
    - jsonPath: .status.etcdMember.id
      name: Etcd member
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          A ProvisionedMachine records a machine of a pool, under the name of its Node. It is written before the
          machine joins and deleted after it has left, and holds no secret. Changing it does nothing to the host.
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
            description: The machine as the pool file had it, with its defaults and
              its address.
            properties:
              address:
                description: |-
                  The address at which the other machines reach it. The default is the one in the virtual IP's
                  subnet, or else host, or else that of the default route's interface.
                type: string
              credentialSecret:
                description: A Secret with any of the keys username, ssh-privatekey,
                  passphrase and sudo-password.
                type: string
              host:
                description: A name or address to connect to, or a Host of the SSH
                  configuration.
                type: string
              hostKeys:
                description: The only host keys to accept, as lines of authorized_keys.
                  By default known_hosts decides.
                items:
                  type: string
                type: array
              identityFile:
                description: A file with a private key. A relative path starts at
                  the pool file's folder.
                type: string
              jumpHosts:
                description: |-
                  Hosts to go through, in order, each as [user@]host[:port]. On a machine, an empty list sets aside
                  those of spec.ssh.
                items:
                  type: string
                type: array
              labels:
                additionalProperties:
                  type: string
                description: Labels for its Node.
                type: object
              name:
                description: The name of its Node. The default is made from host and,
                  if the machine has one of its own, port.
                type: string
              port:
                description: The SSH server's port.
                format: int32
                maximum: 65535
                minimum: 1
                type: integer
              roles:
                description: Master, Node or both.
                items:
                  description: A Role is what a machine does in the cluster.
                  enum:
                  - Master
                  - Node
                  type: string
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              taints:
                description: Taints for its Node.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              user:
                description: root, or one who may use sudo.
                type: string
              vipNetworkInterface:
                description: The interface for the virtual IP. The default is the
                  one that has the machine's address.
                type: string
            required:
            - host
            - roles
            type: object
          status:
            description: Empty until the machine has joined.
            properties:
              etcdMember:
                description: Its place in etcd. Only control-plane nodes have one.
                properties:
                  clientURLs:
                    description: Where clients reach it.
                    items:
                      type: string
                    type: array
                  id:
                    description: In hexadecimal, as etcdctl prints and takes it. As
                      a number it would not fit the API's integers.
                    type: string
                  name:
                    description: The member's name in etcd.
                    type: string
                  peerURLs:
                    description: Where the other members reach it.
                    items:
                      type: string
                    type: array
                required:
                - id
                type: object
              node:
                description: The name of the machine's Node.
                type: string
              versions:
                description: What is installed on the host.
                properties:
                  cni:
                    description: Of the CNI plugins.
                    type: string
                  containerd:
                    description: Of containerd.
                    type: string
                  etcd:
                    description: The tag of etcd's image, such as 3.6.5-0. The default
                      is kubeadm's choice.
                    type: string
                  flannel:
                    description: Of flannel's images.
                    type: string
                  keepalived:
                    description: The tag of keepalived's image, if that names none.
                    type: string
                  kubernetes:
                    description: Of kubeadm, the kubelet, kubectl and the control
                      plane.
                    type: string
                  runc:
                    description: Of runc.
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
