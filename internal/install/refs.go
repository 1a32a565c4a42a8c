package install

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// RefsOf names some objects.
func RefsOf(objects []runtime.ApplyConfiguration) (refs []Ref) {
	for _, object := range objects {
		refs = append(refs, RefOf(object))
	}
	return refs
}

// AllAdmissionObjects has those of both ways of gating.
func AllAdmissionObjects() []Ref {
	return AdmissionObjects(GatingPolicy, GatingWebhook)
}

// AgentDaemonSet names the node agent's DaemonSet.
var AgentDaemonSet = Ref{Kind: appsv1.SchemeGroupVersion.WithKind("DaemonSet"), Namespace: AgentNamespace, Name: Agent}
