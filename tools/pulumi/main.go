// Command pulumi writes the generated part of sdk/pulumi from the CRDs. Its argument is the
// repository's root. It is a module of its own so that neither Berth nor the SDK depends on Pulumi's
// code generator.
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
)

// generatedPrefix begins the name of every file that this program owns.
const generatedPrefix = "zz_generated."

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tools/pulumi:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("give the repository's root as the only argument")
	}
	kinds, err := readKinds(args[0])
	if err != nil {
		return err
	}
	files, err := typeFiles(kinds)
	if err != nil {
		return err
	}
	resources, err := resourceFiles(kinds)
	if err != nil {
		return err
	}
	maps.Copy(files, resources)
	return replace(filepath.Join(args[0], "sdk", "pulumi"), files)
}

// replace makes files the only generated ones under dir.
func replace(dir string, files map[string][]byte) error {
	stale, err := filepath.Glob(filepath.Join(dir, "*", "*", generatedPrefix+"*"))
	if err != nil {
		return err
	}
	for _, name := range stale {
		if err := os.Remove(name); err != nil {
			return err
		}
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
