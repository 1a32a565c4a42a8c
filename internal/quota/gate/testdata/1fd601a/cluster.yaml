# The release at 1fd601a wrote these objects, or had them in its cluster when its controller stopped. Every later release
# must take them over, so do not edit them to make a test pass.
#
# Left out are the API server's defaults, most of each pod's status, and the UIDs and versions that nothing refers to.
# An object comes after those that it refers to, and the pods of a namespace are in the order of their creation.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 100
---
apiVersion: v1
kind: Namespace
metadata: {name: kubevirt}
---
apiVersion: v1
kind: Namespace
metadata:
  labels: {application-aware-quota/enable-gating: 'true'}
  name: batch
---
apiVersion: v1
kind: Namespace
metadata:
  labels: {application-aware-quota/enable-gating: 'true', department: research}
  name: gpus
---
apiVersion: v1
kind: Namespace
metadata:
  labels: {application-aware-quota/enable-gating: 'true', department: research}
  name: licensed
---
apiVersion: v1
kind: Namespace
metadata:
  labels: {application-aware-quota/enable-gating: 'true'}
  name: machines
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: AAQ
metadata: {name: aaq}
spec:
  configuration:
    allowApplicationAwareClusterResourceQuota: true
    sidecarEvaluators:
    - {image: prices, name: prices}
status:
  conditions:
  - {lastHeartbeatTime: '2027-01-01T06:46:19Z', lastTransitionTime: '2027-01-01T06:46:09Z', message: '2 of 2 replicas are up to date, and 2 are available', reason: DeployCompleted,
    status: 'True', type: Available}
  - {lastHeartbeatTime: '2027-01-01T06:46:19Z', lastTransitionTime: '2027-01-01T06:46:19Z', message: '2 of 2 replicas are up to date, and 2 are available', reason: DeployCompleted,
    status: 'False', type: Progressing}
  - {lastHeartbeatTime: '2027-01-01T06:46:19Z', lastTransitionTime: '2027-01-01T06:46:09Z', message: '2 of 2 replicas are up to date, and 2 are available', reason: DeployCompleted,
    status: 'False', type: Degraded}
  observedVersion: v1.0.0
  operatorVersion: v1.0.0
  phase: Deployed
  targetVersion: v1.0.0
---
apiVersion: kubevirt.io/v1
kind: KubeVirt
metadata: {name: kubevirt, namespace: kubevirt}
spec:
  certificateRotateStrategy: {}
  configuration: {}
  customizeComponents: {}
  workloadUpdateStrategy: {}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec:
  selectors:
  - cel: {expression: device.driver == "gpu.example.com"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: gpus}
spec:
  devices:
  - capacity:
      memory: {value: 80Gi}
    name: large-0
  - capacity:
      memory: {value: 80Gi}
    name: large-1
  driver: gpu.example.com
  nodeName: simulated-1
  pool: {generation: 1, name: gpus, resourceSliceCount: 1}
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata: {name: team, namespace: batch, uid: d1abe669-c00f-40ee-9fb6-38de2ab8ede6}
spec:
  hard: {cpu: '3', secrets: '2'}
status:
  conditions:
  - {lastTransitionTime: '2027-01-01T06:46:29Z', message: Pods over this quota wait., observedGeneration: 1, reason: Gated, status: 'True', type: Enforced}
  hard: {cpu: '3', secrets: '2'}
  summary: 'cpu: 3/3, secrets: 0/2'
  used: {cpu: '3', secrets: '0'}
  waiting: 3
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata: {name: team, namespace: gpus}
spec:
  hard: {gpu.deviceclass.resource.k8s.io/devices: '2', gpu.devices.berth.dev/memory: 200Gi}
status:
  conditions:
  - {lastTransitionTime: '2027-01-01T06:46:33Z', message: Pods over this quota wait., observedGeneration: 1, reason: Gated, status: 'True', type: Enforced}
  hard: {gpu.deviceclass.resource.k8s.io/devices: '2', gpu.devices.berth.dev/memory: 200Gi}
  summary: 'gpu.deviceclass.resource.k8s.io/devices: 2/2, gpu.devices.berth.dev/memory: 80Gi/200Gi'
  used: {gpu.deviceclass.resource.k8s.io/devices: '2', gpu.devices.berth.dev/memory: 80Gi}
  waiting: 1
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata: {name: team, namespace: licensed, uid: 27b12df7-cb01-425b-95f3-9d48ba4598a2}
spec:
  hard: {example.com/seats: '3'}
status:
  conditions:
  - {lastTransitionTime: '2027-01-01T06:46:34Z', message: Pods over this quota wait., observedGeneration: 1, reason: Gated, status: 'True', type: Enforced}
  hard: {example.com/seats: '3'}
  summary: 'example.com/seats: 2/3'
  used: {example.com/seats: '2'}
  waiting: 1
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata: {name: team, namespace: machines}
spec:
  hard: {cpu/vmi: '7'}
status:
  conditions:
  - {lastTransitionTime: '2027-01-01T06:46:34Z', message: Pods over this quota wait., observedGeneration: 1, reason: Gated, status: 'True', type: Enforced}
  hard: {cpu/vmi: '7'}
  summary: 'cpu/vmi: 7/7'
  used: {cpu/vmi: '7'}
  waiting: 1
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareClusterResourceQuota
metadata: {name: research, resourceVersion: '730', uid: 7e4e19b7-c29d-422c-9947-eb4b26e9e39c}
spec:
  quota:
    hard: {cpu: '4'}
  selector:
    labels:
      matchLabels: {department: research}
status:
  conditions:
  - {lastTransitionTime: '2027-01-01T06:46:33Z', message: Pods over this quota wait., observedGeneration: 1, reason: Gated, status: 'True', type: Enforced}
  namespaceCount: 2
  namespaces:
  - namespace: gpus
    status:
      hard: {cpu: '4'}
      used: {cpu: '0'}
  - namespace: licensed
    status:
      hard: {cpu: '4'}
      used: {cpu: '3'}
  summary: 'cpu: 3/4'
  total:
    hard: {cpu: '4'}
    used: {cpu: '3'}
  waiting: 1
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareAppliedClusterResourceQuota
metadata:
  labels: {aaq.kubevirt.io: 'true'}
  name: research
  namespace: gpus
  ownerReferences:
  - {apiVersion: aaq.kubevirt.io/v1alpha1, controller: true, kind: ApplicationAwareClusterResourceQuota, name: research, uid: 7e4e19b7-c29d-422c-9947-eb4b26e9e39c}
spec:
  quota:
    hard: {cpu: '4'}
  selector:
    labels:
      matchLabels: {department: research}
status:
  conditions:
  - {lastTransitionTime: '2027-01-01T06:46:33Z', message: Pods over this quota wait., reason: Gated, status: 'True', type: Enforced}
  namespaceCount: 2
  namespaces:
  - namespace: gpus
    status:
      hard: {cpu: '4'}
      used: {cpu: '0'}
  - namespace: licensed
    status:
      hard: {cpu: '4'}
      used: {cpu: '3'}
  summary: 'cpu: 3/4'
  total:
    hard: {cpu: '4'}
    used: {cpu: '3'}
  waiting: 1
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareAppliedClusterResourceQuota
metadata:
  labels: {aaq.kubevirt.io: 'true'}
  name: research
  namespace: licensed
  ownerReferences:
  - {apiVersion: aaq.kubevirt.io/v1alpha1, controller: true, kind: ApplicationAwareClusterResourceQuota, name: research, uid: 7e4e19b7-c29d-422c-9947-eb4b26e9e39c}
spec:
  quota:
    hard: {cpu: '4'}
  selector:
    labels:
      matchLabels: {department: research}
status:
  conditions:
  - {lastTransitionTime: '2027-01-01T06:46:34Z', message: Pods over this quota wait., reason: Gated, status: 'True', type: Enforced}
  namespaceCount: 2
  namespaces:
  - namespace: gpus
    status:
      hard: {cpu: '4'}
      used: {cpu: '0'}
  - namespace: licensed
    status:
      hard: {cpu: '4'}
      used: {cpu: '3'}
  summary: 'cpu: 3/4'
  total:
    hard: {cpu: '4'}
    used: {cpu: '3'}
  waiting: 1
---
apiVersion: v1
kind: ResourceQuota
metadata:
  labels: {aaq.kubevirt.io: 'true'}
  name: team-non-schedulable-resources-managed-rq-x
  namespace: batch
  ownerReferences:
  - {apiVersion: aaq.kubevirt.io/v1alpha1, controller: true, kind: ApplicationAwareResourceQuota, name: team, uid: d1abe669-c00f-40ee-9fb6-38de2ab8ede6}
spec:
  hard: {secrets: '2'}
status:
  hard: {secrets: '2'}
  used: {secrets: '0'}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  labels: {aaq.kubevirt.io: 'true'}
  name: team-non-schedulable-resources-managed-rq-x
  namespace: licensed
  ownerReferences:
  - {apiVersion: aaq.kubevirt.io/v1alpha1, controller: true, kind: ApplicationAwareResourceQuota, name: team, uid: 27b12df7-cb01-425b-95f3-9d48ba4598a2}
spec:
  hard: {example.com/seats: '3'}
status:
  hard: {example.com/seats: '3'}
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: AAQJobQueueConfig
metadata:
  labels: {aaq.kubevirt.io: 'true'}
  name: aaqjqc
  namespace: batch
spec: {}
status:
  podsInJobQueue: [urgent, older, newer]
  waiting: 3
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: AAQJobQueueConfig
metadata:
  labels: {aaq.kubevirt.io: 'true'}
  name: aaqjqc
  namespace: gpus
spec: {}
status:
  podsInJobQueue: [queued]
  waiting: 1
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: AAQJobQueueConfig
metadata:
  labels: {aaq.kubevirt.io: 'true'}
  name: aaqjqc
  namespace: licensed
spec: {}
status:
  podsInJobQueue: [second-editor, report]
  waiting: 2
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: AAQJobQueueConfig
metadata:
  labels: {aaq.kubevirt.io: 'true'}
  name: aaqjqc
  namespace: machines
spec: {}
status:
  podsInJobQueue: [virt-launcher-next-jjhdw]
  waiting: 1
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata: {name: grown, namespace: machines, uid: be2ecb21-452f-4e7c-a099-31269de99edc}
spec:
  architecture: amd64
  domain:
    cpu: {cores: 1, sockets: 4, threads: 1}
    devices: {}
    memory: {guest: 1Gi}
    resources:
      requests: {memory: 1Gi}
status:
  currentCPUTopology: {cores: 1, sockets: 2, threads: 1}
  guestOSInfo: {}
  memory: {guestCurrent: 1Gi, guestRequested: 1Gi}
  nodeName: simulated-3
  phase: Running
  runtimeUser: 0
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata: {name: migrating, namespace: machines, resourceVersion: '691', uid: 7c5d8ad2-678b-4552-bc7d-e87c35e44d23}
spec:
  architecture: amd64
  domain:
    cpu: {cores: 1, sockets: 2, threads: 1}
    devices: {}
    memory: {guest: 1Gi}
    resources:
      requests: {memory: 1Gi}
status:
  currentCPUTopology: {cores: 1, sockets: 2, threads: 1}
  guestOSInfo: {}
  memory: {guestCurrent: 1Gi, guestRequested: 1Gi}
  nodeName: simulated-3
  phase: Running
  runtimeUser: 0
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata: {name: next, namespace: machines, uid: 5f72733c-0670-4253-8fa0-7632d79337df}
spec:
  architecture: amd64
  domain:
    cpu: {cores: 1, sockets: 1, threads: 1}
    devices: {}
    memory: {guest: 1Gi}
    resources:
      requests: {memory: 1Gi}
status:
  currentCPUTopology: {cores: 1, sockets: 1, threads: 1}
  guestOSInfo: {}
  memory: {guestCurrent: 1Gi, guestRequested: 1Gi}
  phase: Pending
  runtimeUser: 0
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstanceMigration
metadata: {name: grown-j4p76, namespace: machines, uid: c5177619-0e4d-47af-b83f-6545766b3483}
spec: {vmiName: grown}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstanceMigration
metadata: {name: migrating-vpqqs, namespace: machines, uid: 73f312bb-08aa-4b2d-8ddc-9eecd65155b6}
spec: {vmiName: migrating}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {berth.dev/receipt: '{"uid":"dff20624-0600-4b11-9d6e-36478ca9a6f7","unmatched":true}'}
  name: running
  namespace: batch
  uid: dff20624-0600-4b11-9d6e-36478ca9a6f7
spec:
  containers:
  - image: registry.k8s.io/pause
    name: main
    resources:
      requests: {cpu: '1'}
  nodeName: simulated-2
  restartPolicy: Never
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: released, namespace: batch, resourceVersion: '703', uid: b1273725-f759-4116-b94c-3dea4adefe2e}
spec:
  containers:
  - image: registry.k8s.io/pause
    name: main
    resources:
      requests: {cpu: '2'}
  restartPolicy: Never
  schedulingGates:
  - {name: ApplicationAwareQuotaGate}
---
apiVersion: v1
kind: Pod
metadata: {name: older, namespace: batch, uid: b6312189-c4e4-47e3-abf0-ea719e5922db}
spec:
  containers:
  - image: registry.k8s.io/pause
    name: main
    resources:
      requests: {cpu: '1'}
  restartPolicy: Never
  schedulingGates:
  - {name: ApplicationAwareQuotaGate}
---
apiVersion: v1
kind: Pod
metadata: {name: newer, namespace: batch, uid: f16ad78a-7754-493f-a7f9-137150cf8aef}
spec:
  containers:
  - image: registry.k8s.io/pause
    name: main
    resources:
      requests: {cpu: '1'}
  restartPolicy: Never
  schedulingGates:
  - {name: ApplicationAwareQuotaGate}
---
apiVersion: v1
kind: Pod
metadata: {name: urgent, namespace: batch, uid: b150012d-e97b-459f-8e2f-5ae9e855e12f}
spec:
  containers:
  - image: registry.k8s.io/pause
    name: main
    resources:
      requests: {cpu: '1'}
  priorityClassName: high
  restartPolicy: Never
  schedulingGates:
  - {name: ApplicationAwareQuotaGate}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {berth.dev/receipt: '{"uid":"da9523af-0675-433f-858a-3c81e56250f5","unmatched":true,"devices":{"one":{"shape":"e32419feba2ce932852c130550b3be2e","price":{"gpu.deviceclass.resource.k8s.io/devices":"1","gpu.devices.berth.dev/count":"1","gpu.devices.berth.dev/memory":"40Gi","requests.deviceclass.resource.kubernetes.io/gpu":"1"}}}}'}
  name: training
  namespace: gpus
  uid: da9523af-0675-433f-858a-3c81e56250f5
spec:
  containers:
  - image: registry.k8s.io/pause
    name: main
    resources:
      claims:
      - {name: one}
  nodeName: simulated-1
  resourceClaims:
  - {name: one, resourceClaimTemplateName: one}
  restartPolicy: Never
status:
  phase: Running
  resourceClaimStatuses:
  - {name: one, resourceClaimName: training-one-d5r42}
---
apiVersion: v1
kind: Pod
metadata: {name: queued, namespace: gpus, uid: cdfa65bb-23c5-4b83-b556-01ddc8213412}
spec:
  containers:
  - {image: registry.k8s.io/pause, name: main}
  resourceClaims:
  - {name: gpu, resourceClaimName: named}
  restartPolicy: Never
  schedulingGates:
  - {name: ApplicationAwareQuotaGate}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {berth.dev/receipt: '{"uid":"7bec746e-749f-49a4-b8ed-6a931434a21b","unmatched":true,"devices":{"one":{"shape":"e32419feba2ce932852c130550b3be2e","price":{"gpu.deviceclass.resource.k8s.io/devices":"1","gpu.devices.berth.dev/count":"1","gpu.devices.berth.dev/memory":"40Gi","requests.deviceclass.resource.kubernetes.io/gpu":"1"}}}}'}
  name: unscheduled
  namespace: gpus
  uid: 7bec746e-749f-49a4-b8ed-6a931434a21b
spec:
  containers:
  - image: registry.k8s.io/pause
    name: main
    resources:
      claims:
      - {name: one}
  nodeSelector: {zone: none}
  resourceClaims:
  - {name: one, resourceClaimTemplateName: one}
  restartPolicy: Never
status:
  resourceClaimStatuses:
  - {name: one, resourceClaimName: unscheduled-one-jhflc}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {berth.dev/receipt: '{"uid":"88127dbb-500b-4dc5-941c-625aae45ae38","unmatched":true}'}
  name: viewer
  namespace: licensed
  uid: 88127dbb-500b-4dc5-941c-625aae45ae38
spec:
  containers:
  - image: registry.k8s.io/pause
    name: main
    resources:
      requests: {cpu: '1'}
  nodeName: simulated-2
  restartPolicy: Never
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {berth.dev/receipt: '{"uid":"c0f7b5bd-38ee-4e79-8209-d4a4caebc758","sidecars":{"example.com/seats":"2"}}', price: example.com/seats=2}
  name: editor
  namespace: licensed
  uid: c0f7b5bd-38ee-4e79-8209-d4a4caebc758
spec:
  containers:
  - {image: registry.k8s.io/pause, name: main}
  nodeName: simulated-3
  restartPolicy: Never
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {price: example.com/seats=2}
  name: second-editor
  namespace: licensed
  uid: f00474d3-d259-4a0a-9e23-3f3fd27f13b6
spec:
  containers:
  - {image: registry.k8s.io/pause, name: main}
  restartPolicy: Never
  schedulingGates:
  - {name: ApplicationAwareQuotaGate}
---
apiVersion: v1
kind: Pod
metadata: {name: report, namespace: licensed, uid: 52a912f2-eee2-4ad8-bd3f-f82553dbad6f}
spec:
  containers:
  - image: registry.k8s.io/pause
    name: main
    resources:
      requests: {cpu: '2'}
  restartPolicy: Never
  schedulingGates:
  - {name: ApplicationAwareQuotaGate}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {berth.dev/receipt: '{"uid":"56b759b3-b97a-4c31-aefd-ee3fca6bbc2e","guest":{"milliCPU":2000,"bytes":1073741824,"overhead":291504128},"unmatched":true}',
    kubevirt.io/domain: grown}
  labels: {kubevirt.io: virt-launcher, kubevirt.io/created-by: be2ecb21-452f-4e7c-a099-31269de99edc}
  name: virt-launcher-grown-jqw2k
  namespace: machines
  ownerReferences:
  - {apiVersion: kubevirt.io/v1, blockOwnerDeletion: true, controller: true, kind: VirtualMachineInstance, name: grown, uid: be2ecb21-452f-4e7c-a099-31269de99edc}
  uid: 56b759b3-b97a-4c31-aefd-ee3fca6bbc2e
spec:
  containers:
  - image: registry.k8s.io/pause
    name: compute
    resources:
      limits: {devices.kubevirt.io/kvm: '1'}
      requests: {cpu: 200m, devices.kubevirt.io/kvm: '1', memory: 1302Mi}
  - image: registry.k8s.io/pause
    name: guest-console-log
    resources:
      requests: {cpu: 5m, memory: 35Mi}
  nodeName: simulated-2
  restartPolicy: Never
status: {phase: Succeeded}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {berth.dev/receipt: '{"uid":"ef4fec90-f793-4799-ba37-c49ee0bacde3","guest":{"milliCPU":4000,"bytes":1073741824,"overhead":308281344},"unmatched":true}',
    kubevirt.io/domain: grown, kubevirt.io/migrationJobName: grown-j4p76}
  labels: {kubevirt.io: virt-launcher, kubevirt.io/created-by: be2ecb21-452f-4e7c-a099-31269de99edc, kubevirt.io/migrationJobUID: c5177619-0e4d-47af-b83f-6545766b3483}
  name: virt-launcher-grown-qq2hr
  namespace: machines
  ownerReferences:
  - {apiVersion: kubevirt.io/v1, blockOwnerDeletion: true, controller: true, kind: VirtualMachineInstance, name: grown, uid: be2ecb21-452f-4e7c-a099-31269de99edc}
  uid: ef4fec90-f793-4799-ba37-c49ee0bacde3
spec:
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector:
          matchLabels: {kubevirt.io/created-by: be2ecb21-452f-4e7c-a099-31269de99edc}
        topologyKey: kubernetes.io/hostname
  containers:
  - image: registry.k8s.io/pause
    name: compute
    resources:
      limits: {devices.kubevirt.io/kvm: '1'}
      requests: {cpu: 400m, devices.kubevirt.io/kvm: '1', memory: 1318Mi}
  - image: registry.k8s.io/pause
    name: guest-console-log
    resources:
      requests: {cpu: 5m, memory: 35Mi}
  nodeName: simulated-3
  restartPolicy: Never
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {berth.dev/receipt: '{"uid":"3a142c3f-dbd5-42cd-a5db-139ebef05a94","guest":{"milliCPU":2000,"bytes":1073741824,"overhead":291504128},"unmatched":true}',
    kubevirt.io/domain: migrating}
  labels: {kubevirt.io: virt-launcher, kubevirt.io/created-by: 7c5d8ad2-678b-4552-bc7d-e87c35e44d23}
  name: virt-launcher-migrating-vz2xs
  namespace: machines
  ownerReferences:
  - {apiVersion: kubevirt.io/v1, blockOwnerDeletion: true, controller: true, kind: VirtualMachineInstance, name: migrating, uid: 7c5d8ad2-678b-4552-bc7d-e87c35e44d23}
  uid: 3a142c3f-dbd5-42cd-a5db-139ebef05a94
spec:
  containers:
  - image: registry.k8s.io/pause
    name: compute
    resources:
      limits: {devices.kubevirt.io/kvm: '1'}
      requests: {cpu: 200m, devices.kubevirt.io/kvm: '1', memory: 1302Mi}
  - image: registry.k8s.io/pause
    name: guest-console-log
    resources:
      requests: {cpu: 5m, memory: 35Mi}
  nodeName: simulated-3
  restartPolicy: Never
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {berth.dev/receipt: '{"uid":"3ec08bfc-4b57-436c-85a2-37c5f3dc4e5b","guest":{"milliCPU":2000,"bytes":1073741824,"overhead":291504128},"unmatched":true}',
    kubevirt.io/domain: migrating, kubevirt.io/migrationJobName: migrating-vpqqs}
  labels: {kubevirt.io: virt-launcher, kubevirt.io/created-by: 7c5d8ad2-678b-4552-bc7d-e87c35e44d23, kubevirt.io/migrationJobUID: 73f312bb-08aa-4b2d-8ddc-9eecd65155b6}
  name: virt-launcher-migrating-h8cmx
  namespace: machines
  ownerReferences:
  - {apiVersion: kubevirt.io/v1, blockOwnerDeletion: true, controller: true, kind: VirtualMachineInstance, name: migrating, uid: 7c5d8ad2-678b-4552-bc7d-e87c35e44d23}
  uid: 3ec08bfc-4b57-436c-85a2-37c5f3dc4e5b
spec:
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector:
          matchLabels: {kubevirt.io/created-by: 7c5d8ad2-678b-4552-bc7d-e87c35e44d23}
        topologyKey: kubernetes.io/hostname
  containers:
  - image: registry.k8s.io/pause
    name: compute
    resources:
      limits: {devices.kubevirt.io/kvm: '1'}
      requests: {cpu: 200m, devices.kubevirt.io/kvm: '1', memory: 1302Mi}
  - image: registry.k8s.io/pause
    name: guest-console-log
    resources:
      requests: {cpu: 5m, memory: 35Mi}
  nodeName: simulated-2
  restartPolicy: Never
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {kubevirt.io/domain: next}
  labels: {kubevirt.io: virt-launcher, kubevirt.io/created-by: 5f72733c-0670-4253-8fa0-7632d79337df}
  name: virt-launcher-next-jjhdw
  namespace: machines
  ownerReferences:
  - {apiVersion: kubevirt.io/v1, blockOwnerDeletion: true, controller: true, kind: VirtualMachineInstance, name: next, uid: 5f72733c-0670-4253-8fa0-7632d79337df}
  uid: a40ff7f9-a141-4f4b-9779-de6a7f85e56d
spec:
  containers:
  - image: registry.k8s.io/pause
    name: compute
    resources:
      limits: {devices.kubevirt.io/kvm: '1'}
      requests: {cpu: 100m, devices.kubevirt.io/kvm: '1', memory: 1294Mi}
  - image: registry.k8s.io/pause
    name: guest-console-log
    resources:
      requests: {cpu: 5m, memory: 35Mi}
  restartPolicy: Never
  schedulingGates:
  - {name: ApplicationAwareQuotaGate}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: named, namespace: gpus}
spec:
  devices:
    requests:
    - exactly: {allocationMode: ExactCount, count: 1, deviceClassName: gpu}
      name: gpu
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  annotations: {resource.kubernetes.io/pod-claim-name: one}
  finalizers: [resource.kubernetes.io/delete-protection]
  name: training-one-d5r42
  namespace: gpus
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: Pod, name: training, uid: da9523af-0675-433f-858a-3c81e56250f5}
spec:
  devices:
    requests:
    - exactly: {allocationMode: ExactCount, count: 1, deviceClassName: gpu}
      name: gpu
status:
  allocation:
    allocationTimestamp: '2027-01-01T06:46:36Z'
    devices:
      results:
      - {device: small-0, driver: gpu.example.com, pool: gpus, request: gpu}
    nodeSelector:
      nodeSelectorTerms:
      - matchFields:
        - key: metadata.name
          operator: In
          values: [simulated-1]
  reservedFor:
  - {name: training, resource: pods, uid: da9523af-0675-433f-858a-3c81e56250f5}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  annotations: {resource.kubernetes.io/pod-claim-name: one}
  name: unscheduled-one-jhflc
  namespace: gpus
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: Pod, name: unscheduled, uid: 7bec746e-749f-49a4-b8ed-6a931434a21b}
spec:
  devices:
    requests:
    - exactly: {allocationMode: ExactCount, count: 1, deviceClassName: gpu}
      name: gpu
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: one, namespace: gpus}
spec:
  spec:
    devices:
      requests:
      - exactly: {allocationMode: ExactCount, count: 1, deviceClassName: gpu}
        name: gpu
---
apiVersion: v1
count: 1
firstTimestamp: '2027-01-01T06:46:46Z'
involvedObject: {apiVersion: v1, kind: Pod, name: urgent, namespace: batch, uid: b150012d-e97b-459f-8e2f-5ae9e855e12f}
kind: Event
lastTimestamp: '2027-01-01T06:46:46Z'
message: 'exceeded quota: team, requested: cpu=1, used: cpu=3, limited: cpu=3, free: cpu=0'
metadata:
  annotations: {berth.dev/cause: cc152325fa8ff86d}
  name: urgent.b150012d-e97b-459f-8e2f-5ae9e855e12f
  namespace: batch
reason: WaitingForQuota
reportingComponent: berth
source: {component: berth}
type: Warning
---
apiVersion: v1
count: 1
firstTimestamp: '2027-01-01T06:46:47Z'
involvedObject: {apiVersion: v1, kind: Pod, name: older, namespace: batch, uid: b6312189-c4e4-47e3-abf0-ea719e5922db}
kind: Event
lastTimestamp: '2027-01-01T06:46:47Z'
message: 'exceeded quota: team, requested: cpu=1, used: cpu=3, limited: cpu=3, free: cpu=0'
metadata:
  annotations: {berth.dev/cause: cc152325fa8ff86d}
  name: older.b6312189-c4e4-47e3-abf0-ea719e5922db
  namespace: batch
reason: WaitingForQuota
reportingComponent: berth
source: {component: berth}
type: Warning
---
apiVersion: v1
count: 1
firstTimestamp: '2027-01-01T06:46:47Z'
involvedObject: {apiVersion: v1, kind: Pod, name: newer, namespace: batch, uid: f16ad78a-7754-493f-a7f9-137150cf8aef}
kind: Event
lastTimestamp: '2027-01-01T06:46:47Z'
message: 'exceeded quota: team, requested: cpu=1, used: cpu=3, limited: cpu=3, free: cpu=0'
metadata:
  annotations: {berth.dev/cause: cc152325fa8ff86d}
  name: newer.f16ad78a-7754-493f-a7f9-137150cf8aef
  namespace: batch
reason: WaitingForQuota
reportingComponent: berth
source: {component: berth}
type: Warning
---
apiVersion: v1
count: 2
firstTimestamp: '2027-01-01T06:46:37Z'
involvedObject: {apiVersion: v1, kind: Pod, name: queued, namespace: gpus, uid: cdfa65bb-23c5-4b83-b556-01ddc8213412}
kind: Event
lastTimestamp: '2027-01-01T06:46:38Z'
message: 'exceeded quota: team, requested: gpu.deviceclass.resource.k8s.io/devices=1, used: gpu.deviceclass.resource.k8s.io/devices=2, limited: gpu.deviceclass.resource.k8s.io/devices=2,
  free: gpu.deviceclass.resource.k8s.io/devices=0'
metadata:
  annotations: {berth.dev/ask: '{"price":{"gpu.deviceclass.resource.k8s.io/devices":"1","gpu.devices.berth.dev/memory":"80Gi"}}', berth.dev/cause: e1a94b3ee7544f1b}
  name: queued.cdfa65bb-23c5-4b83-b556-01ddc8213412
  namespace: gpus
reason: WaitingForQuota
reportingComponent: berth
source: {component: berth}
type: Warning
---
apiVersion: v1
count: 1
firstTimestamp: '2027-01-01T06:46:36Z'
involvedObject: {apiVersion: v1, kind: Pod, name: second-editor, namespace: licensed, uid: f00474d3-d259-4a0a-9e23-3f3fd27f13b6}
kind: Event
lastTimestamp: '2027-01-01T06:46:36Z'
message: 'exceeded quota: team, requested: example.com/seats=2, used: example.com/seats=2, limited: example.com/seats=3, free: example.com/seats=1'
metadata:
  annotations: {berth.dev/ask: '{"price":{"example.com/seats":"2"}}', berth.dev/cause: 0126a33b54a6c3a0}
  name: second-editor.f00474d3-d259-4a0a-9e23-3f3fd27f13b6
  namespace: licensed
reason: WaitingForQuota
reportingComponent: berth
source: {component: berth}
type: Warning
---
apiVersion: v1
count: 1
firstTimestamp: '2027-01-01T06:46:47Z'
involvedObject: {apiVersion: v1, kind: Pod, name: report, namespace: licensed, uid: 52a912f2-eee2-4ad8-bd3f-f82553dbad6f}
kind: Event
lastTimestamp: '2027-01-01T06:46:47Z'
message: 'exceeded quota: research, requested: cpu=2, used: cpu=3, limited: cpu=4, free: cpu=1 (cluster quota)'
metadata:
  annotations: {berth.dev/cause: 49263d6824e5d8d8}
  name: report.52a912f2-eee2-4ad8-bd3f-f82553dbad6f
  namespace: licensed
reason: WaitingForQuota
reportingComponent: berth
source: {component: berth}
type: Warning
---
apiVersion: v1
count: 1
firstTimestamp: '2027-01-01T06:46:46Z'
involvedObject: {apiVersion: v1, kind: Pod, name: virt-launcher-next-jjhdw, namespace: machines, uid: a40ff7f9-a141-4f4b-9779-de6a7f85e56d}
kind: Event
lastTimestamp: '2027-01-01T06:46:46Z'
message: 'exceeded quota: team, requested: cpu/vmi=1, used: cpu/vmi=7, limited: cpu/vmi=7, free: cpu/vmi=0; virtual machine next waits, as pod virt-launcher-next-jjhdw'
metadata:
  annotations: {berth.dev/ask: '{"price":{"cpu/vmi":"1"}}', berth.dev/cause: 5d7fb75faf57701c}
  name: virt-launcher-next-jjhdw.a40ff7f9-a141-4f4b-9779-de6a7f85e56d
  namespace: machines
reason: WaitingForQuota
reportingComponent: berth
source: {component: berth}
type: Warning
---
apiVersion: v1
count: 1
firstTimestamp: '2027-01-01T06:46:47Z'
involvedObject: {apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, name: next, namespace: machines, uid: 5f72733c-0670-4253-8fa0-7632d79337df}
kind: Event
lastTimestamp: '2027-01-01T06:46:47Z'
message: 'exceeded quota: team, requested: cpu/vmi=1, used: cpu/vmi=7, limited: cpu/vmi=7, free: cpu/vmi=0; virtual machine next waits, as pod virt-launcher-next-jjhdw'
metadata:
  annotations: {berth.dev/ask: '{"price":{"cpu/vmi":"1"}}', berth.dev/cause: 5d7fb75faf57701c}
  name: virt-launcher-next-jjhdw.a40ff7f9-a141-4f4b-9779-de6a7f85e56d.virtualmachineinstance
  namespace: machines
reason: WaitingForQuota
reportingComponent: berth
source: {component: berth}
type: Warning
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations: {berth.dev/address: '127.161.245.4:9443', berth.dev/hand-over: '{"wait":"0s","unsettled":[{"resource":{"group":"","version":"v1","resource":"pods"},"entry":"pods","namespace":"batch","name":"released","uid":"b1273725-f759-4116-b94c-3dea4adefe2e","revision":703,"within":"34.999999159s"},{"resource":{"group":"aaq.kubevirt.io","version":"v1alpha1","resource":"applicationawareclusterresourcequotas"},"entry":"applicationawareclusterresourcequotas","name":"research","uid":"7e4e19b7-c29d-422c-9947-eb4b26e9e39c","revision":730,"within":"32.536346922s","terms":true,"counts":["services"]},{"resource":{"group":"","version":"v1","resource":"pods"},"entry":"pods","namespace":"licensed","name":"pinned","uid":"9f3f6f39-8b2f-4913-9991-04ec6f098300","within":"24.473790715s","price":{"count/pods":"1","cpu":"2","pods":"1","requests.cpu":"2"},"scope":{"priorityClass":"high"}},{"resource":{"group":"kubevirt.io","version":"v1","resource":"virtualmachineinstances"},"entry":"hot-plugs","namespace":"machines","name":"migrating","uid":"7c5d8ad2-678b-4552-bc7d-e87c35e44d23","revision":691,"within":"24.225880819s"}]}'}
  name: berth-controller
  namespace: berth-system
spec: {acquireTime: '2027-01-01T06:46:18.268333Z', leaseDurationSeconds: 15, leaseTransitions: 3, renewTime: '2027-01-01T06:46:54.135494Z'}
