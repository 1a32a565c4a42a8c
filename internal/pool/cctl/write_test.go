package cctl_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKeysGoInAFileOfTheirOwn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lab.yml")
	secretsPath, err := importText(t, stateFile("version2")).Write(path)
	if err != nil {
		t.Fatal(err)
	}
	if mode := must(os.Stat(secretsPath)).Mode(); mode != 0o600 {
		t.Errorf("%s has mode %v", secretsPath, mode)
	}
	if pool := string(must(os.ReadFile(path))); strings.Contains(pool, "kind: Secret") || !strings.Contains(pool, "secretsFile: lab-secrets.yaml\n") {
		t.Errorf("the pool file is:\n%s", pool)
	}
}

func TestNoSecretsNoFile(t *testing.T) {
	dir := t.TempDir()
	secretsPath, err := importText(t, stateFile("settings")).Write(filepath.Join(dir, "pool.yaml"))
	if files := must(os.ReadDir(dir)); err != nil || secretsPath != "" || len(files) != 1 {
		t.Errorf("got %q and %v, and the folder has %v", secretsPath, err, files)
	}
}

func TestNothingIsReplacedOrLeft(t *testing.T) {
	result := importText(t, stateFile("version2"))
	for _, name := range []string{"pool.yaml", "pool-secrets.yaml"} {
		dir := t.TempDir()
		existing := filepath.Join(dir, name)
		if err := os.WriteFile(existing, []byte("mine"), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := result.Write(filepath.Join(dir, "pool.yaml")); !errors.Is(err, fs.ErrExist) {
			t.Errorf("with %s there, got %v", name, err)
		}
		if files := must(os.ReadDir(dir)); len(files) != 1 || string(must(os.ReadFile(existing))) != "mine" {
			t.Errorf("%s was changed, or is not alone in %v", name, files)
		}
	}
}
