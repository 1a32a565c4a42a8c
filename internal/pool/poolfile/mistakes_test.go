package poolfile_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

var update = flag.Bool("update", false, "rewrite the messages that the files in testdata expect")

// check returns what loading and validating a pool file report.
func check(name string, data []byte) (message string) {
	file, err := poolfile.Parse(name, data)
	if err != nil {
		return err.Error()
	}
	for _, warning := range file.Warnings {
		message += "warning: " + warning.String() + "\n"
	}
	if err := file.Validate(""); err != nil {
		return message + "loads, but would fail on the hosts: " + err.Error()
	}
	return message + "valid"
}

// Each archive in testdata holds pool files, each followed by all that `berth pool check` reports of it.
func TestMistakes(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no archives: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := &txtar.Archive{Comment: archive.Comment}
			for _, file := range archive.Files {
				if file.Name == "want" {
					continue
				}
				message := check(file.Name, file.Data)
				if strings.Contains(message, "hunter2") {
					t.Errorf("a password is in the message:\n%s", message)
				}
				got.Files = append(got.Files, file, txtar.File{Name: "want", Data: []byte(message + "\n")})
			}
			if *update {
				if err := os.WriteFile(path, txtar.Format(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(txtar.Format(archive)), string(txtar.Format(got))); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
		})
	}
}
