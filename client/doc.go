// Package client is the root of the generated Go client: clientset, listers, informers and
// applyconfiguration. Run `go generate ./...` after changing a type under api/.
package client

//go:generate rm -rf applyconfiguration clientset informers listers
//go:generate go tool controller-gen object crd paths=../api/... output:crd:dir=../internal/install/crds
//go:generate go tool applyconfiguration-gen --output-dir applyconfiguration --output-pkg github.com/berth-dev/berth/client/applyconfiguration ../api/aaq/v1alpha1
//go:generate go tool client-gen --output-dir . --output-pkg github.com/berth-dev/berth/client --clientset-name clientset --fake-clientset=false --apply-configuration-package github.com/berth-dev/berth/client/applyconfiguration --input-base github.com/berth-dev/berth/api --input aaq/v1alpha1
//go:generate go tool lister-gen --output-dir listers --output-pkg github.com/berth-dev/berth/client/listers ../api/aaq/v1alpha1
//go:generate go tool informer-gen --output-dir informers --output-pkg github.com/berth-dev/berth/client/informers --single-directory --versioned-clientset-package github.com/berth-dev/berth/client/clientset --listers-package github.com/berth-dev/berth/client/listers ../api/aaq/v1alpha1
