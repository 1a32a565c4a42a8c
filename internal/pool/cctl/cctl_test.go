package cctl_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

var update = flag.Bool("update", false, "rewrite what the scenarios expect")

func scenarios() (names []string) {
	for _, path := range must(filepath.Glob("testdata/*.txtar")) {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".txtar"))
	}
	return names
}

func TestScenarios(t *testing.T) {
	for _, name := range scenarios() {
		t.Run(name, func(t *testing.T) {
			path, got := "testdata/"+name+".txtar", describe(importText(t, stateFile(name)))
			archive := must(txtar.ParseFile(path))
			if *update {
				archive.Files[1].Data = []byte(got)
				if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(string(archive.Files[1].Data), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWhatIsWrittenLoads(t *testing.T) {
	for _, name := range scenarios() {
		t.Run(name, func(t *testing.T) {
			result, path := importText(t, stateFile(name)), filepath.Join(t.TempDir(), "pool.yaml")
			if _, err := result.Write(path); err != nil {
				t.Fatal(err)
			}
			file, err := poolfile.Load(path)
			if err != nil {
				t.Fatal(err)
			}
			if got, want := len(file.Pool.Spec.Machines), len(result.Pool.Spec.Machines); got != want {
				t.Errorf("%d machines were loaded, and %d written", got, want)
			}
			if name == "version2" {
				for place, want := range map[string]string{"ca.key": "first.key", "etcd/ca.crt": "second.crt", "front-proxy-ca.crt": "third.crt", "sa.key": "signer.key"} {
					if !bytes.Equal(file.PKI()[place], material()[want]) {
						t.Errorf("%s is not %s", place, want)
					}
				}
			}
		})
	}
}
