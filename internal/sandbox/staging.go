//go:build staging

package sandbox

// k8s.io/kubernetes requires its staging modules at v0.0.0, so go.mod must name a real version of
// each. Nothing imports these two, and without the imports `go mod tidy` would drop them and
// `go list -m all` would fail.
import (
	_ "k8s.io/cri-streaming/pkg/streaming"
	_ "k8s.io/sample-apiserver/pkg/apis/wardle"
)
