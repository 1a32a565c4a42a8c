// Command hello stands in for berth, which takes minutes to cross-compile.
package main

import (
	"fmt"
	_ "os/user" // links the C library unless cgo is off

	"github.com/berth-dev/berth/internal/packaging/version"
)

func main() {
	fmt.Println(version.String())
}
