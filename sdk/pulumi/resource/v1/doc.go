// Package v1 has Lists for the kinds of resource.k8s.io/v1. The Kubernetes provider refuses to create
// the Lists of Pulumi's own package. These are components, whose items are that package's resources.
package v1
