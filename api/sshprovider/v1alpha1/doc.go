// Package v1alpha1 holds the kinds of sshprovider.platform9.com/v1alpha1, which Platform9's ssh-provider
// and cctl wrote, under the same JSON names.
//
// Only a ProvisionedMachine is an object of its own. The other kinds are embedded in the Cluster and
// Machine of cluster.k8s.io/v1alpha1: a spec in a [ProviderConfig], and a status directly at
// status.providerStatus, for which there are [Encode] and [Decode].
//
// Decoding applies no defaults. Call an object's Default method, or that of a scheme, to get cctl's.
//
// +kubebuilder:object:generate=true
// +groupName=sshprovider.platform9.com
package v1alpha1
