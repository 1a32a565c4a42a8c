// Package v1alpha1 holds the kinds of berth.dev/v1alpha1.
//
// A Pool is read from a file and is never stored in a cluster. A ProvisionedMachine is the record that
// `berth pool apply` keeps of each machine in the cluster that it built. A DeviceRule offers the
// machines' own devices to pods, a DeviceReport is what the rules found on one node, and a DeviceConfig
// says how a pod gets such a device. A QueueReview asks which pods wait for quota, and why.
//
// +kubebuilder:object:generate=true
// +groupName=berth.dev
// +groupGoName=Berth
package v1alpha1
