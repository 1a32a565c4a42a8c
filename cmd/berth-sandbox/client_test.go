package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

// TestClientFromAnotherModule fetches this checkout as a user's module would, through a proxy, and runs
// the client's examples from there.
func TestClientFromAnotherModule(t *testing.T) {
	t.Parallel()
	berth := module.Version{Path: "github.com/berth-dev/berth", Version: fmt.Sprint("v0.0.0-test", os.Getpid())}
	proxy := t.TempDir()
	publish(t, berth, proxy)

	// With the usual module cache, all that Berth imports is compiled already. This version must not stay there.
	goCommand(t, "mod", "graph") // fetches the go.mod files that `go get` reads and a build does not
	modules := goCommand(t, "env", "GOMODCACHE")
	downloads := filepath.Join(modules, "cache", "download")
	t.Cleanup(func() {
		files, err := filepath.Glob(filepath.Join(downloads, berth.Path, "@v", berth.Version+".*"))
		for _, name := range append(files, filepath.Join(downloads, berth.Path, "@v", "list"), filepath.Join(modules, berth.String())) {
			err = errors.Join(err, os.RemoveAll(name))
		}
		if err != nil {
			t.Error(err)
		}
	})

	examples, err := os.ReadFile("../../client/example_test.go")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/client",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "HOME="+env.WorkDir, "KUBECONFIG="+filepath.Join(env.WorkDir, "data", "kubeconfig"),
				"BERTH="+berth.String(), "GOPROXY=file://"+proxy+",file://"+downloads, "GOSUMDB=off", "GOFLAGS=-modcacherw",
				"GOTOOLCHAIN=local", "GOMODCACHE="+modules, "GOCACHE="+goCommand(t, "env", "GOCACHE"))
			program := bytes.Replace(examples, []byte("package client_test"), []byte("package main"), 1)
			return os.WriteFile(filepath.Join(env.WorkDir, "user", "examples.go"), program, 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"eventually": eventually},
	})
}

// publish writes go.mod, the API and the client into a folder that can be a GOPROXY. The rest of a
// checkout may hold built programs and a sandbox's data.
func publish(t *testing.T, version module.Version, proxy string) {
	t.Helper()
	var archive bytes.Buffer
	source, folder := t.TempDir(), filepath.Join(proxy, version.Path, "@v")
	goMod, err := os.ReadFile("../../go.mod")
	if err := errors.Join(err,
		os.WriteFile(filepath.Join(source, "go.mod"), goMod, 0o600),
		os.CopyFS(filepath.Join(source, "api"), os.DirFS("../../api")),
		os.CopyFS(filepath.Join(source, "client"), os.DirFS("../../client")),
		zip.CreateFromDir(&archive, version, source),
		os.MkdirAll(folder, 0o700),
	); err != nil {
		t.Fatal(err)
	}
	for suffix, content := range map[string][]byte{".zip": archive.Bytes(), ".mod": goMod, ".info": []byte(`{"Version": "` + version.Version + `"}`)} {
		if err := os.WriteFile(filepath.Join(folder, version.Version+suffix), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
