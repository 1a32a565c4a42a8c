# The release at 1fd601a wrote this admission configuration, with its fence, for the cluster in cluster.yaml.
# The CA bundle is left out, and the word "token" stands for the webhooks' token.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: berth-gate}
spec:
  failurePolicy: Fail
  matchConditions:
  - {expression: 'size(object.spec.?schedulingGates.orValue([]).filter(gate, gate.name == "ApplicationAwareQuotaGate")) != ((object.spec.?nodeName.orValue("") ==
      "") ? 1 : 0)', name: gate-is-wrong}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - {key: application-aware-quota/enable-gating, operator: Exists}
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: [kube-system, berth-system]
    resourceRules:
    - apiGroups: ['']
      apiVersions: [v1]
      operations: [CREATE]
      resources: [pods]
      scope: '*'
  mutations:
  - jsonPatch:
      expression: |-
        [JSONPatch{op: "add", path: "/spec/schedulingGates", value:
          (object.spec.?schedulingGates.orValue([]).map(gate, gate.name).filter(name, name != "ApplicationAwareQuotaGate") + ((object.spec.?nodeName.orValue("") == "") ? ["ApplicationAwareQuotaGate"] : [])).map(name, Object.spec.schedulingGates{name: name})}]
    patchType: JSONPatch
  reinvocationPolicy: IfNeeded
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: berth-gate}
spec: {policyName: berth-gate}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations: {berth.dev/term: '3'}
  name: berth-fence
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups: ['']
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods]
      scope: '*'
  validations:
  - {expression: '!request.options.?fieldManager.orValue("").startsWith("berth-term-") || int(request.options.?fieldManager.orValue("").substring(11)) >= 3', message: this
      write comes from a deposed leader of Berth, reason: Forbidden}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: berth-launchers}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector:
      matchLabels: {kubevirt.io: virt-launcher}
    resourceRules:
    - apiGroups: ['']
      apiVersions: [v1]
      operations: [CREATE]
      resources: [pods, pods/binding, bindings]
      scope: '*'
    - apiGroups: ['']
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods, pods/resize, pods/status]
      scope: '*'
  validations:
  - {expression: 'variables.now == variables.before || request.userInfo.username == "system:serviceaccount:kubevirt:kubevirt-controller" || size(variables.now) ==
      0 && request.userInfo.username in ["system:serviceaccount:kube-system:generic-garbage-collector", "system:kube-controller-manager"]', message: 'only system:serviceaccount:kubevirt:kubevirt-controller
      may make a pod the launcher of a virtual machine, or change which machine and migration it is for', reason: Forbidden}
  - {expression: 'request.?subResource.orValue("") != "resize" || size(variables.now) == 0 || request.userInfo.username == "system:serviceaccount:kubevirt:kubevirt-controller"',
    message: 'only system:serviceaccount:kubevirt:kubevirt-controller may resize a launcher; change the virtual machine instead', reason: Forbidden}
  - {expression: request.kind.kind != "Binding", message: 'a binding may not have the label of a launcher, since its labels are copied to the pod', reason: Forbidden}
  - {expression: 'oldObject == null || !(object.metadata.?annotations[?"berth.dev/receipt"] != oldObject.metadata.?annotations[?"berth.dev/receipt"]) || request.userInfo.username
      == "system:serviceaccount:berth-system:berth-controller"', message: only Berth may write or remove the annotation berth.dev/receipt, reason: Forbidden}
  variables:
  - expression: |-
      object != null && object.metadata.?labels[?"kubevirt.io"].orValue("") == "virt-launcher" && object.metadata.?ownerReferences[?0].kind.orValue("") == "VirtualMachineInstance"
        ? [string(object.metadata.ownerReferences[0].name), string(object.metadata.ownerReferences[0].uid), string(object.metadata.labels[?"kubevirt.io/migrationJobUID"].orValue(""))] : []
    name: now
  - expression: |-
      oldObject != null && oldObject.metadata.?labels[?"kubevirt.io"].orValue("") == "virt-launcher" && oldObject.metadata.?ownerReferences[?0].kind.orValue("") == "VirtualMachineInstance"
        ? [string(oldObject.metadata.ownerReferences[0].name), string(oldObject.metadata.ownerReferences[0].uid), string(oldObject.metadata.labels[?"kubevirt.io/migrationJobUID"].orValue(""))] : []
    name: before
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: berth-guard}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - {key: application-aware-quota/enable-gating, operator: Exists}
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: [kube-system, berth-system]
    resourceRules:
    - apiGroups: ['']
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods]
      scope: '*'
  validations:
  - {expression: 'request.userInfo.username == "system:serviceaccount:berth-system:berth-controller" || !oldObject.spec.?schedulingGates.orValue([]).exists(gate,
      gate.name == "ApplicationAwareQuotaGate") || object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == "ApplicationAwareQuotaGate") || (object.metadata.?annotations[?"berth.dev/released-by"].orValue("")
      == request.userInfo.username && authorizer.group("berth.dev").resource("gates").check("release").allowed())', message: only Berth may remove the scheduling
      gate ApplicationAwareQuotaGate; it does so when the pod's quotas have room, reason: Forbidden}
  - {expression: '!(request.userInfo.username == "system:serviceaccount:berth-system:berth-controller" && object.spec.?schedulingGates.orValue([]).exists(gate, gate.name
      == "ApplicationAwareQuotaGate"))', message: another admission plugin put the scheduling gate ApplicationAwareQuotaGate back}
  - {expression: 'oldObject == null || !(object.metadata.?annotations[?"berth.dev/receipt"] != oldObject.metadata.?annotations[?"berth.dev/receipt"]) || request.userInfo.username
      == "system:serviceaccount:berth-system:berth-controller"', message: only Berth may write or remove the annotation berth.dev/receipt, reason: Forbidden}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: berth-fence}
spec:
  policyName: berth-fence
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: berth-launchers}
spec:
  policyName: berth-launchers
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: berth-guard}
spec:
  policyName: berth-guard
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: berth-validate}
webhooks:
- admissionReviewVersions: [v1]
  clientConfig:
    service: {name: berth-controller, namespace: berth-system, path: /token/reserve, port: 443}
  failurePolicy: Fail
  matchConditions:
  - {expression: 'size(object.spec.?schedulingGates.orValue([])) == 0 && (oldObject == null || request.?subResource.orValue("") == "resize" || has(object.spec.activeDeadlineSeconds)
      != has(oldObject.spec.activeDeadlineSeconds) || size(oldObject.spec.?schedulingGates.orValue([])) > 0 && !(request.userInfo.username == "system:serviceaccount:berth-system:berth-controller")
      && !(object.metadata.?annotations[?"berth.dev/released-by"].orValue("") == request.userInfo.username && authorizer.group("berth.dev").resource("gates").check("release").allowed()))',
    name: cannot-wait}
  matchPolicy: Equivalent
  name: pods.berth.dev
  namespaceSelector:
    matchExpressions:
    - {key: application-aware-quota/enable-gating, operator: Exists}
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, berth-system]
  rules:
  - apiGroups: ['']
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    resources: [pods]
    scope: '*'
  - apiGroups: ['']
    apiVersions: ['*']
    operations: [UPDATE]
    resources: [pods/resize]
    scope: '*'
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
- admissionReviewVersions: [v1]
  clientConfig:
    service: {name: berth-controller, namespace: berth-system, path: /token/reserve, port: 443}
  failurePolicy: Fail
  matchConditions:
  - {expression: 'oldObject == null || object.?spec != oldObject.?spec', name: may-grow}
  matchPolicy: Equivalent
  name: objects.berth.dev
  namespaceSelector:
    matchExpressions:
    - {key: application-aware-quota/enable-gating, operator: Exists}
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, berth-system]
  rules:
  - apiGroups: ['']
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    resources: [services]
    scope: Namespaced
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
- admissionReviewVersions: [v1]
  clientConfig:
    service: {name: berth-controller, namespace: berth-system, path: /token/hot-plug, port: 443}
  failurePolicy: Fail
  matchConditions:
  - {expression: 'object.?spec.domain.cpu != oldObject.?spec.domain.cpu || object.?spec.domain.memory != oldObject.?spec.domain.memory || object.?spec.domain.resources
      != oldObject.?spec.domain.resources', name: size-changes}
  matchPolicy: Equivalent
  name: hot-plugs.berth.dev
  namespaceSelector:
    matchExpressions:
    - {key: application-aware-quota/enable-gating, operator: Exists}
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, berth-system]
  rules:
  - apiGroups: [kubevirt.io]
    apiVersions: ['*']
    operations: [UPDATE]
    resources: [virtualmachineinstances]
    scope: '*'
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
- admissionReviewVersions: [v1]
  clientConfig:
    service: {name: berth-controller, namespace: berth-system, path: /token/terms, port: 443}
  failurePolicy: Fail
  matchConditions:
  - {expression: 'oldObject == null || object.?spec != oldObject.?spec || object.metadata.?annotations != oldObject.metadata.?annotations', name: terms-change}
  matchPolicy: Equivalent
  name: quotas.berth.dev
  rules:
  - apiGroups: [aaq.kubevirt.io]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    resources: [applicationawareresourcequotas, applicationawareclusterresourcequotas]
    scope: '*'
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
- admissionReviewVersions: [v1]
  clientConfig:
    service: {name: berth-controller, namespace: berth-system, path: /token/terms, port: 443}
  failurePolicy: Fail
  matchConditions:
  - {expression: '(oldObject == null || object.?spec.namespaceSelector != oldObject.?spec.namespaceSelector || object.?spec.configuration.allowApplicationAwareClusterResourceQuota
      != oldObject.?spec.configuration.allowApplicationAwareClusterResourceQuota)', name: quota-changes}
  matchPolicy: Equivalent
  name: selection.berth.dev
  rules:
  - apiGroups: [aaq.kubevirt.io]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    resources: [aaqs]
    scope: '*'
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
- admissionReviewVersions: [v1]
  clientConfig:
    service: {name: berth-controller, namespace: berth-system, path: /token/terms, port: 443}
  failurePolicy: Ignore
  matchConditions:
  - {expression: '!(oldObject == null || object.?spec.namespaceSelector != oldObject.?spec.namespaceSelector || object.?spec.configuration.allowApplicationAwareClusterResourceQuota
      != oldObject.?spec.configuration.allowApplicationAwareClusterResourceQuota) && object.?spec != oldObject.?spec', name: settings-change}
  matchPolicy: Equivalent
  name: settings.berth.dev
  rules:
  - apiGroups: [aaq.kubevirt.io]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    resources: [aaqs]
    scope: '*'
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions: [v1]
  clientConfig:
    service: {name: berth-controller, namespace: berth-system, path: /token/terms, port: 443}
  failurePolicy: Ignore
  matchConditions:
  - {expression: 'object.metadata.?labels != oldObject.metadata.?labels || object.metadata.?annotations != oldObject.metadata.?annotations', name: selection-changes}
  matchPolicy: Equivalent
  name: namespaces.berth.dev
  rules:
  - apiGroups: ['']
    apiVersions: ['*']
    operations: [UPDATE]
    resources: [namespaces]
    scope: '*'
  sideEffects: NoneOnDryRun
  timeoutSeconds: 2
- admissionReviewVersions: [v1]
  clientConfig:
    service: {name: berth-controller, namespace: berth-system, path: /token/change, port: 443}
  failurePolicy: Ignore
  matchConditions:
  - {expression: '!(request.userInfo.username == "system:serviceaccount:berth-system:berth-controller") && size(oldObject.spec.?schedulingGates.orValue([])) == 0
      && (object.spec != oldObject.spec || object.metadata.?labels != oldObject.metadata.?labels || object.metadata.?annotations != oldObject.metadata.?annotations
      || object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences)', name: price-may-change}
  matchPolicy: Equivalent
  name: changes.berth.dev
  namespaceSelector:
    matchExpressions:
    - {key: application-aware-quota/enable-gating, operator: Exists}
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, berth-system]
  rules:
  - apiGroups: ['']
    apiVersions: ['*']
    operations: [UPDATE]
    resources: [pods]
    scope: '*'
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
- admissionReviewVersions: [v1]
  clientConfig:
    service: {name: berth-controller, namespace: berth-system, path: /token/claim, port: 443}
  failurePolicy: Fail
  matchConditions:
  - {expression: 'oldObject == null || !oldObject.?status.allocation.hasValue() && (object.?status.allocation.hasValue() || has(object.metadata.ownerReferences) &&
      (object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences || object.metadata.?annotations != oldObject.metadata.?annotations))', name: may-grow}
  matchPolicy: Equivalent
  name: claims.berth.dev
  namespaceSelector:
    matchExpressions:
    - {key: application-aware-quota/enable-gating, operator: Exists}
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, berth-system]
  rules:
  - apiGroups: [resource.k8s.io]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [resourceclaims]
    scope: '*'
  - apiGroups: [resource.k8s.io]
    apiVersions: [v1]
    operations: [UPDATE]
    resources: [resourceclaims/status]
    scope: '*'
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
