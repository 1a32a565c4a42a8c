package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
)

// A source is a Go module with programs that neither Debian nor conda-forge has at the version needed.
type source struct {
	name, module, version string
	// programs has the package of each, within the module.
	programs map[string]string
	// with are modules to take at a later version than this one asks for.
	with []string
	// without are packages that are imported only for their effect, and are emptied to spare what they need.
	without []string
	// staging is the version of the modules that this one keeps in its own repository and requires at v0.0.0.
	staging string
	// variables are set by the linker, each as PACKAGE.NAME=VALUE.
	variables []string
	tags      string
	cgo       bool
}

func (s source) folder() string { return s.name + "-" + s.version }

// build goes through a module of its own, since go install refuses one with replace lines, as most of these have.
func (s source) build(ctx context.Context, folder string) error {
	if err := s.writeModule(ctx, folder); err != nil {
		return err
	}
	linkerFlags := "-ldflags=-s -w"
	for _, variable := range s.variables {
		linkerFlags += " -X " + variable
	}
	for program, within := range s.programs {
		cmd := goCommand(ctx, folder, "build", "-mod=mod", "-trimpath", "-tags="+s.tags, linkerFlags, "-o", program, path.Join(s.module, within))
		if s.cgo {
			cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
		}
		if err := run(cmd); err != nil {
			return err
		}
	}
	return nil
}

func (s source) writeModule(ctx context.Context, folder string) error {
	downloaded, err := s.download(ctx, folder)
	if err != nil {
		return err
	}
	lines := []string{"module guests", "go 1.26", "require " + s.module + " v" + s.version}
	for _, module := range s.with {
		lines = append(lines, "require "+module)
	}
	if len(s.without) > 0 {
		if err := s.copyWithout(downloaded, filepath.Join(folder, "source")); err != nil {
			return err
		}
		lines = append(lines, "replace "+s.module+" => ./source")
	}
	if s.staging != "" {
		staged, err := stagedModules(downloaded)
		if err != nil {
			return err
		}
		for _, module := range staged {
			lines = append(lines, fmt.Sprintf("replace %s => %[1]s v%s", module, s.staging))
		}
	}
	return os.WriteFile(filepath.Join(folder, "go.mod"), []byte(strings.Join(lines, "\n")+"\n"), 0o644)
}

// download returns the module's folder in Go's cache.
func (s source) download(ctx context.Context, folder string) (string, error) {
	described, err := output(goCommand(ctx, folder, "mod", "download", "-json", s.module+"@v"+s.version))
	if err != nil {
		return "", err
	}
	var module struct{ Dir string }
	err = json.Unmarshal([]byte(described), &module)
	return module.Dir, err
}

func (s source) copyWithout(from, to string) error {
	err := os.CopyFS(to, os.DirFS(from))
	for _, within := range s.without {
		emptied := filepath.Join(to, within)
		err = errors.Join(err, os.RemoveAll(emptied), os.Mkdir(emptied, 0o755),
			os.WriteFile(filepath.Join(emptied, "empty.go"), []byte("package "+path.Base(within)+"\n"), 0o644))
	}
	return err
}

// stagedModules returns those that a module requires at v0.0.0, a version that no proxy has.
func stagedModules(folder string) ([]string, error) {
	name := filepath.Join(folder, "go.mod")
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	file, err := modfile.ParseLax(name, text, nil)
	if err != nil {
		return nil, err
	}
	var staged []string
	for _, required := range file.Require {
		if required.Mod.Version == "v0.0.0" {
			staged = append(staged, required.Mod.Path)
		}
	}
	return staged, nil
}

func goCommand(ctx context.Context, folder string, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", arguments...)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "CGO_ENABLED=0")
	return cmd
}

// built returns each program's file, by its path under a folder.
func (w workFolder) built(under string, sources ...source) files {
	all := files{}
	for _, s := range sources {
		for program := range s.programs {
			all[path.Join(under, program)] = w.path(s.folder(), program)
		}
	}
	return all
}
