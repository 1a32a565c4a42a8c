// Package client is the root of the generated Go client: clientset, listers, informers and
// applyconfiguration for AAQ's kinds, and the same under berth/ for those of berth.dev.
// Run `go generate ./...` after changing a type under api/.
package client

//go:generate bash generate.sh
//go:generate go run -C ../tools/pulumi . ../..
