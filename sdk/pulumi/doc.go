// Package pulumi is the root of Berth's SDK for Pulumi programs in Go. Its resources are served by
// Pulumi's own Kubernetes provider.
//
//   - team has a component that makes a gated namespace with its quota, claim templates and access.
//   - aaq/v1alpha1 and berth/v1alpha1 have Berth's kinds, generated from the CRDs.
//   - resource/v1 has Lists for the kinds of Dynamic Resource Allocation.
package pulumi
