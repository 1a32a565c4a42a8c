// Package version says which release of Berth this program is.
package version

import (
	"runtime/debug"
	"strings"
)

// Unknown is the version of a build that has none, as from `go run`.
const Unknown = "v0.0.0-unknown"

// Override is set by the linker where the go command cannot know the version.
var Override string

// String returns a semantic version with its leading v.
func String() string {
	if Override != "" {
		return Override
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return Unknown
}
