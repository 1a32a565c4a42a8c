package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

// TestClientFromAnotherModule fetches this checkout as a user's module would, with no network, and runs
// the client's examples from there.
func TestClientFromAnotherModule(t *testing.T) {
	t.Parallel()
	berth := module.Version{Path: "github.com/berth-dev/berth", Version: "v0.0.0-checkout"}
	proxy := t.TempDir()
	publish(t, berth, proxy)

	// With the usual module cache, all that Berth imports is compiled already. This version must not stay there.
	modules := goCommand(t, "env", "GOMODCACHE")
	downloads := filepath.Join(modules, "cache", "download")
	forget := func() {
		files, err := filepath.Glob(filepath.Join(downloads, berth.Path, "@v", berth.Version+".*"))
		for _, name := range append(files, filepath.Join(modules, berth.String())) {
			err = errors.Join(err, os.RemoveAll(name))
		}
		if err != nil {
			t.Error(err)
		}
	}
	forget()
	t.Cleanup(forget)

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

// publish writes the checkout into a folder that can be a GOPROXY.
func publish(t *testing.T, version module.Version, proxy string) {
	t.Helper()
	var archive bytes.Buffer
	goMod, err := os.ReadFile("../../go.mod")
	folder := filepath.Join(proxy, version.Path, "@v")
	if err := errors.Join(err, zip.CreateFromDir(&archive, version, "../.."), os.MkdirAll(folder, 0o700)); err != nil {
		t.Fatal(err)
	}
	for suffix, content := range map[string][]byte{".zip": archive.Bytes(), ".mod": goMod, ".info": []byte(`{"Version": "` + version.Version + `"}`)} {
		if err := os.WriteFile(filepath.Join(folder, version.Version+suffix), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
