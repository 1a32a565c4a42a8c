//go:build linux

package agent

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	storedUID  = "5d1c0a52-7a0e-4b63-9d0c-3f6f1c1e8a11"
	storedBoot = "0b6f0a0e-2c57-4c1b-8f0e-6a1d5b7c9e20"
)

// The file has every field that format 1 began with, and is never changed.
func TestFormat1OpensWhole(t *testing.T) {
	claims, err := store("testdata/format-1").load(storedBoot)
	if err != nil {
		t.Fatal(err)
	}
	c := claims[storedUID]
	again, err := json.MarshalIndent(c, "", "  ")
	if diff := cmp.Diff(string(c.saved), string(again)+"\n"); diff != "" || err != nil {
		t.Error(diff, err)
	}
	// A later release must find what this one has left on the host, and in the kubelet's own checkpoint.
	const left = "berth.dev-device_" + storedUID + ".json berth.dev/device=" + storedUID + "-0"
	if got := c.specFile() + " " + c.cdiIDs(0)[0]; got != left {
		t.Error(got)
	}

	if claims, err = store("testdata/format-1").load("another boot"); err != nil || claims[storedUID].Grants[1].Link != nil {
		t.Errorf("after a restart, an interface is still in a pod: %v", err)
	}
}

// The file has every field that format 1 has gained since, and is never changed.
func TestDisksAndNumbersOpenWhole(t *testing.T) {
	claims, err := store("testdata/format-1-disks").load(storedBoot)
	verify.Must(t, err)
	again, err := json.MarshalIndent(claims[storedUID], "", "  ")
	verify.Must(t, errors.Join(err, verify.Equal("the checkpoint", string(again)+"\n", string(claims[storedUID].saved))))

	claims, err = store("testdata/format-1-disks").load("another boot")
	verify.Must(t, err)
	g := claims[storedUID].Grants[0]
	verify.Must(t, verify.Equal("disks and numbers after a restart", [2]int{len(g.Disks), len(g.Numbers)}, [2]int{2, 0}))
}

// The file has every field of the history's format 1, and is never changed.
func TestTheDisksHistoryOpensWhole(t *testing.T) {
	stored := historyFile{path: "testdata/disks-format-1.json"}
	history, err := stored.load()
	verify.Must(t, err)
	again := historyFile{path: filepath.Join(t.TempDir(), "disks.json")}
	verify.Must(t, again.save(history))
	verify.Must(t, verify.Equal("the history", string(again.saved), string(stored.saved)))

	for content, words := range map[string]string{`{"format": 2}`: "it has format 2", `{"uses`: "unexpected end"} {
		verify.Must(t, os.WriteFile(again.path, []byte(content), 0o600))
		_, err := again.load()
		verify.Must(t, verify.Contains(err, again.path, words))
	}
}

func TestACheckpointThatCannotBeReadIsNamedAndKept(t *testing.T) {
	for content, words := range map[string]string{
		`{"format": 2, "grants": "elsewhere"}`: "it has format 2, and this release reads 1",
		`{"format": 1, "uid": "b"}`:            "not that of the claim in its name",
		``:                                     "it is damaged",
	} {
		s := store(t.TempDir())
		if err := os.WriteFile(s.path("a"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := s.load("")
		if kept, readErr := os.ReadFile(s.path("a")); err == nil || !strings.Contains(err.Error(), s.path("a")+": ") || !strings.Contains(err.Error(), words) || readErr != nil || string(kept) != content {
			t.Errorf("%s: %v, %v", content, err, readErr)
		}
	}
}
