// Package v1alpha1 holds the five kinds of aaq.kubevirt.io/v1alpha1.
//
// Every field of KubeVirt's application-aware-quota (AAQ) is here under the same name. Berth adds
// only optional status fields.
//
// +kubebuilder:object:generate=true
// +groupName=aaq.kubevirt.io
// +groupGoName=Aaq
package v1alpha1
