//go:build !race

package gate_test

import "github.com/berth-dev/berth/internal/sandbox/component"

// servers makes the test binary itself the sandbox's servers, so that `go test` builds them before
// its timeout starts.
func servers() (executable string, cleanUp func()) {
	component.Dispatch()
	return "", func() {}
}
