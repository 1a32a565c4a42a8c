//go:build linux

package agent

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	storedUID  = "5d1c0a52-7a0e-4b63-9d0c-3f6f1c1e8a11"
	storedBoot = "0b6f0a0e-2c57-4c1b-8f0e-6a1d5b7c9e20"
)

// The file has every field of format 1, and is never changed.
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
