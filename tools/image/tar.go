package main

import (
	"archive/tar"
	"io"
	"io/fs"
	"time"
)

// epoch stands for every time in an image, so that one source gives one digest.
var epoch = time.Unix(0, 0).UTC()

// writeTar is tar.Writer.AddFS without this machine's owners, modes and times.
func writeTar(w io.Writer, files fs.FS, mode fs.FileMode) error {
	out := tar.NewWriter(w)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: epoch})
		}
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		if err := out.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(mode), Size: int64(len(data)), ModTime: epoch}); err != nil {
			return err
		}
		_, err = out.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	return out.Close()
}
