package component

import (
	_ "unsafe" // for go:linkname

	"k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	baseversion "k8s.io/component-base/version"
)

// KubernetesVersion is the version of k8s.io/kubernetes in go.mod.
const KubernetesVersion = "v1.37.2"

// Kubernetes expects the linker to set these. `go run` and `go install` pass it no flags, and the
// public setter accepts only the release that the linker named.
var (
	//go:linkname gitVersion k8s.io/component-base/version.gitVersion
	gitVersion string
	//go:linkname gitMajor k8s.io/component-base/version.gitMajor
	gitMajor string
	//go:linkname gitMinor k8s.io/component-base/version.gitMinor
	gitMinor string
	//go:linkname gitCommit k8s.io/component-base/version.gitCommit
	gitCommit string
)

func setVersion() {
	parsed := version.MustParse(KubernetesVersion)
	gitVersion, gitMajor, gitMinor, gitCommit = KubernetesVersion, version.Itoa(parsed.Major()), version.Itoa(parsed.Minor()), ""
	runtime.Must(baseversion.SetDynamicVersion(KubernetesVersion))
}
