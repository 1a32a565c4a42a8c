// Command berth is Berth's command line, its controller and its agent. Under the name kubectl-berth it is
// a kubectl plugin.
package main

import (
	"os"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // as kubectl does

	"github.com/berth-dev/berth/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
