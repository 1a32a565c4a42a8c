// Package evaluate is the generated code of the sidecar protocol.
package evaluate

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate
