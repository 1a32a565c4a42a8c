package main

import (
	"strings"
	"testing"
)

func TestWithEarlierSteps(t *testing.T) {
	for named, want := range map[string]string{
		"":               "cluster devices restore older upgrade worker masters defaults reboot secrets",
		"restore":        "cluster devices restore",
		"upgrade":        "older upgrade",
		"worker devices": "cluster devices older upgrade worker",
		"masters":        "masters",
	} {
		if got, err := withEarlierSteps(strings.Fields(named)); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %q and %v, want %q", named, got, err, want)
		}
	}
	if _, err := withEarlierSteps([]string{"master"}); err == nil || !strings.Contains(err.Error(), `no step "master"`) {
		t.Errorf("got %v for a step that there is not", err)
	}
}
