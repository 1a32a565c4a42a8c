#!/usr/bin/env bash
# Writes the deep copy functions, the CRDs and the client from the types under api/.
set -euo pipefail
cd "$(dirname "$0")"

module=github.com/berth-dev/berth

# The core types that ours embed or hold, whose apply configurations client-go already has.
external=
for type in Affinity Container ResourceQuotaSpec ResourceQuotaStatus ScopeSelector ScopedResourceSelectorRequirement Toleration; do
  external+=${external:+,}k8s.io/api/core/v1.$type:k8s.io/client-go/applyconfigurations/core/v1
done

# generate GROUP DIR writes the client of one API group.
generate() {
  local types=../api/$1/v1alpha1 out=$module/client/$2
  out=${out%/.}
  rm -rf "$2"/{applyconfiguration,clientset,informers,listers}
  go tool applyconfiguration-gen --output-dir "$2/applyconfiguration" --output-pkg "$out/applyconfiguration" \
    --external-applyconfigurations "$external" "$types"
  go tool client-gen --output-dir "$2" --output-pkg "$out" --clientset-name clientset --fake-clientset=false \
    --apply-configuration-package "$out/applyconfiguration" --input-base $module/api --input "$1/v1alpha1"
  go tool lister-gen --output-dir "$2/listers" --output-pkg "$out/listers" "$types"
  go tool informer-gen --output-dir "$2/informers" --output-pkg "$out/informers" --single-directory \
    --versioned-clientset-package "$out/clientset" --listers-package "$out/listers" "$types"
}

rm -rf ../internal/install/crds
go tool controller-gen object paths=../api/...
go tool controller-gen crd paths=../api/aaq/v1alpha1 paths=../api/berth/v1alpha1 output:crd:dir=../internal/install/crds
mv ../internal/install/crds/berth.dev_provisionedmachines.yaml ../internal/pool/cluster
rm ../internal/install/crds/berth.dev_pools.yaml # a Pool is a file, which no cluster stores
go run ../tools/crds ../internal/install/crds/*.yaml
# Each group has a client of its own: one more method would break those who implement the interfaces of another.
generate aaq .
generate berth berth
