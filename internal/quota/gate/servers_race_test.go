//go:build race

package gate_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// servers builds the sandbox's servers without the race detector, under which they would take many
// minutes to build and be too slow to use.
func servers() (executable string, cleanUp func()) {
	dir, err := os.MkdirTemp("", "berth-servers-")
	if err != nil {
		panic(err)
	}
	if output, err := exec.Command("go", "build", "-o", dir, "../../../cmd/berth-sandbox").CombinedOutput(); err != nil {
		panic(fmt.Errorf("%w: %s", err, output))
	}
	return filepath.Join(dir, "berth-sandbox"), func() { _ = os.RemoveAll(dir) }
}
