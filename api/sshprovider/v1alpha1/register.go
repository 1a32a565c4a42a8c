package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group of the kinds in this package.
const GroupName = "sshprovider.platform9.com"

var (
	// SchemeGroupVersion is the group and version of the kinds in this package.
	SchemeGroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}
	// SchemeBuilder collects the functions that register the kinds and their defaults.
	SchemeBuilder = runtime.NewSchemeBuilder(addKnownTypes, addDefaults)
	// AddToScheme registers the kinds and their defaults with a scheme.
	AddToScheme = SchemeBuilder.AddToScheme
)

// Kind qualifies a kind with this group.
func Kind(kind string) schema.GroupKind { return SchemeGroupVersion.WithKind(kind).GroupKind() }

// Resource qualifies a plural resource name with this group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

func addKnownTypes(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &ProvisionedMachine{}, &ProvisionedMachineList{},
		&ClusterSpec{}, &ClusterStatus{}, &MachineSpec{}, &MachineStatus{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
