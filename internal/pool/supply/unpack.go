package supply

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxUnpacked is several times what the largest release takes.
const maxUnpacked = 2 << 30

// unpack puts a release's programs from its archive into a folder that no one else writes to. It
// takes only regular files with the names that it expects, so an archive never chooses a path.
func unpack(ctx context.Context, r release, archive, folder string) ([]program, error) {
	found, err := extract(ctx, r.component, archive, folder)
	if err != nil {
		return nil, fmt.Errorf("unpacking %s: %w", archive, err)
	}
	lacking := slices.DeleteFunc(r.component.programs(), func(name string) bool { return found[name] != "" })
	if len(lacking) > 0 {
		return nil, fmt.Errorf("%s lacks %s", archive, strings.Join(lacking, ", "))
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s holds no plugins", archive)
	}
	var programs []program
	for _, name := range slices.Sorted(maps.Keys(found)) {
		p := program{name, found[name]}
		if err := p.check(r.arch); err != nil {
			return nil, fmt.Errorf("from %s: %w", archive, err)
		}
		programs = append(programs, p)
	}
	return programs, nil
}

// extract returns the programs' paths by their names.
func extract(ctx context.Context, c Component, archive, folder string) (map[string]string, error) {
	file, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	found, room := map[string]string{}, int64(maxUnpacked)
	for members := tar.NewReader(content); ctx.Err() == nil; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			// gzip's own checksum comes after the tar's end.
			_, err := io.Copy(io.Discard, io.LimitReader(content, room))
			return found, err
		} else if err != nil {
			return nil, err
		}
		room -= header.Size
		if room < 0 {
			return nil, fmt.Errorf("it holds more than %d GiB", maxUnpacked>>30)
		}
		name := path.Clean(header.Name)
		if c == Containerd {
			name = strings.TrimPrefix(name, "bin/")
		}
		if header.Typeflag != tar.TypeReg || !c.owns(name) {
			continue
		}
		found[name] = filepath.Join(folder, name)
		if err := replace(found[name], func(w io.Writer) error { _, err := io.Copy(w, members); return err }); err != nil {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}

// replace writes an executable file in one step, so that whoever is reading the old one can finish.
// The draft has a fixed name, so a killed run leaves nothing that the next does not take over.
func replace(path string, write func(io.Writer) error) error {
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".draft"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o700)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(write(draft), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
