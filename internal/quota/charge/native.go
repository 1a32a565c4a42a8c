package charge

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
)

// NativeRefusal returns the error with which Kubernetes' own quota admission would refuse a write, given the
// ResourceQuotas of its namespace, or nil. Its objects must be pods or have the types of Blank.
func NativeRefusal(quotas []corev1.ResourceQuota, write admission.Attributes) error {
	_, err := resourcequota.CheckRequest(quotas, write, evaluatorOf(write.GetResource().GroupResource()), nil)
	return err
}

func evaluatorOf(resource schema.GroupResource) quota.Evaluator {
	var alias corev1.ResourceName
	switch name := corev1.ResourceName(resource.String()); {
	case name == Pods:
		return podEvaluator
	case resource == Services:
		return serviceEvaluator
	case resource == VolumeClaims:
		return volumeClaimEvaluator
	case countedByName.Has(name):
		alias = name
	}
	return generic.NewObjectCountEvaluator(resource, nil, alias)
}
