// Package v1alpha1 has the Pulumi resources of berth.dev/v1alpha1: device rules, and what Berth writes
// about nodes and machines.
package v1alpha1
