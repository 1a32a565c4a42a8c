package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// A workFolder has all that a run writes, outside the caches of Go and micromamba.
type workFolder string

func (w workFolder) path(names ...string) string {
	return filepath.Join(append([]string{string(w)}, names...)...)
}

// lab is the operator's folder. Each run makes it anew.
func (w workFolder) lab() string   { return w.path("lab") }
func (w workFolder) berth() string { return w.path("lab", "berth") }

// claim refuses a folder that is another's, since a run deletes from it as root.
func (w workFolder) claim() (*flock.Flock, error) {
	const mark = "berth-guests.lock"
	if err := os.MkdirAll(w.path(), 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(w.path())
	if err != nil {
		return nil, err
	}
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == mark }) {
		return nil, fmt.Errorf("%s has other files; give --keep a new or empty folder", w)
	}
	lock := flock.New(w.path(mark))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another run is using %s", w)
	}
	return lock, nil
}

func (w workFolder) prepare(ctx context.Context, releases []*release) error {
	if err := os.RemoveAll(w.lab()); err != nil {
		return err
	}
	if err := os.MkdirAll(w.lab(), 0o700); err != nil {
		return err
	}
	say("Building berth")
	if err := run(goCommand(ctx, ".", "build", "-ldflags=-s -w", "-o", w.berth(), "github.com/berth-dev/berth/cmd/berth")); err != nil {
		return err
	}
	if err := w.once(systemFolder, systemRecipe, func(folder string) error { return buildSystem(ctx, folder) }); err != nil {
		return err
	}
	base, err := w.baseLayer(ctx)
	if err != nil {
		return err
	}
	for _, r := range releases {
		if err := w.provide(ctx, r); err != nil {
			return err
		}
		say("Assembling the container images of Kubernetes %s", r.version)
		if err := w.assemble(ctx, r, base); err != nil {
			return err
		}
	}
	return nil
}

// once fills a folder, unless an earlier run has done so to the end. The recipe is what decides its
// content besides its name.
func (w workFolder) once(name, recipe string, fill func(folder string) error) error {
	folder, stamp := w.path(name), w.path(name+".done")
	if made, err := os.ReadFile(stamp); err == nil && string(made) == recipe {
		return nil
	}
	say("Making %s", name)
	if err := errors.Join(os.RemoveAll(stamp), os.RemoveAll(folder)); err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	if err := fill(folder); err != nil {
		return fmt.Errorf("making %s: %w", name, err)
	}
	return os.WriteFile(stamp, []byte(recipe), 0o644)
}
