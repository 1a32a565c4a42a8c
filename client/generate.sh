#!/usr/bin/env bash
# Writes the deep copy functions, the CRDs and the client from the types under api/.
set -euo pipefail
cd "$(dirname "$0")"

module=github.com/berth-dev/berth
out=$module/client
types=../api/aaq/v1alpha1

# The core types that ours embed or hold, whose apply configurations client-go already has.
external=
for type in Affinity Container ResourceQuotaSpec ResourceQuotaStatus ScopeSelector ScopedResourceSelectorRequirement Toleration; do
  external+=${external:+,}k8s.io/api/core/v1.$type:k8s.io/client-go/applyconfigurations/core/v1
done

rm -rf applyconfiguration clientset informers listers ../internal/install/crds
go tool controller-gen object paths=../api/...
go tool controller-gen crd paths=$types output:crd:dir=../internal/install/crds
go tool controller-gen crd paths=../api/berth/v1alpha1 output:crd:dir=../internal/pool/cluster
rm ../internal/pool/cluster/berth.dev_pools.yaml # a Pool is a file, which no cluster stores
go tool applyconfiguration-gen --output-dir applyconfiguration --output-pkg $out/applyconfiguration \
  --external-applyconfigurations "$external" $types
go tool client-gen --output-dir . --output-pkg $out --clientset-name clientset --fake-clientset=false \
  --apply-configuration-package $out/applyconfiguration --input-base $module/api --input aaq/v1alpha1
go tool lister-gen --output-dir listers --output-pkg $out/listers $types
go tool informer-gen --output-dir informers --output-pkg $out/informers --single-directory \
  --versioned-clientset-package $out/clientset --listers-package $out/listers $types
