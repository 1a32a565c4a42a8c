package main

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestClaim(t *testing.T) {
	refused := func(w workFolder, want string) {
		t.Helper()
		if _, err := w.claim(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	home := workFolder(t.TempDir())
	own := workFolder(home.path("guests"))
	for range 2 {
		lock, err := own.claim()
		if err != nil {
			t.Fatal(err)
		}
		refused(own, "another run")
		if err := errors.Join(os.MkdirAll(own.lab(), 0o700), lock.Close()); err != nil {
			t.Fatal(err)
		}
		refused(home, "has other files")
	}
}

func TestOnce(t *testing.T) {
	w := workFolder(t.TempDir())
	var made []string
	for _, recipe := range []string{"a", "a", "b", "broken", "b", "b"} {
		err := w.once("system", recipe, func(string) error {
			made = append(made, recipe)
			if recipe == "broken" {
				return errors.New("it breaks")
			}
			return nil
		})
		if (err != nil) != (recipe == "broken") {
			t.Errorf("%s: got %v", recipe, err)
		}
	}
	if want := []string{"a", "b", "broken", "b"}; !slices.Equal(made, want) {
		t.Errorf("made %q, want %q", made, want)
	}
}
