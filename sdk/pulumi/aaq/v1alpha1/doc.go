// Package v1alpha1 has the Pulumi resources of aaq.kubevirt.io/v1alpha1: quotas, the AAQ object, and
// what Berth writes about them.
package v1alpha1
