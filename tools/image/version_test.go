package main

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestVersionAgainstGo expects, at each step of a history, the version that the go command stamps.
func TestVersionAgainstGo(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	program, linked := filepath.Join(t.TempDir(), "program"), t.TempDir()
	t.Chdir(t.TempDir())
	write(t, "go.mod", "module "+modulePath+"\n\ngo 1.26\n")
	write(t, "main.go", "package main\n\nfunc main() {}\n")
	command(t, "git init")
	command(t, "git config user.name Ann")
	command(t, "git config user.email ann@example.com")
	command(t, "git add .")

	var stamp string
	for _, step := range []string{
		"git commit -m first",
		"git tag v0.9.0",
		"git commit --allow-empty -m second",
		"git tag v0.10.0-rc.1",
		"git commit --allow-empty -m third",
		"git tag -m annotated v0.10.0",
		"git tag v0.10.0-rc.2",
		"git commit --allow-empty -m fourth",
		"git tag v1.1",
		"git tag v2.0.0",
		"git rm --cached main.go",
		"git add main.go",
	} {
		command(t, step)
		// The go command keeps what it has learned of a repository in the module cache.
		t.Setenv("GOMODCACHE", t.TempDir())
		command(t, "go build -buildvcs=true -trimpath -o", program)
		stamp = must(buildinfo.ReadFile(program)).Main.Version
		equal(t, "version after "+step, must(chooseVersion(t.Context(), "")), stamp)
	}

	command(t, "git worktree add --detach", linked)
	t.Chdir(linked)
	equal(t, "version in a linked work tree", must(chooseVersion(t.Context(), "")), stamp)
}

func TestVersionWithoutGit(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(dir))
	t.Chdir(dir)
	if _, err := chooseVersion(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "pass --version") {
		t.Errorf("got %v, want advice to pass --version", err)
	}
	equal(t, "given version", must(chooseVersion(t.Context(), "v1.2.3-rc.1")), "v1.2.3-rc.1")
}

func command(t *testing.T, line string, more ...string) {
	t.Helper()
	args := append(strings.Fields(line), more...)
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
}
