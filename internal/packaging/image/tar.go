package image

import (
	"archive/tar"
	"io"
	"io/fs"
	"time"
)

// epoch stands for every time in an image, so that one source gives one digest.
var epoch = time.Unix(0, 0).UTC()

// WriteTar is tar.Writer.AddFS without this machine's owners, modes and times.
func WriteTar(w io.Writer, files fs.FS) error {
	out := tar.NewWriter(w)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return addFolder(out, name)
		}
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return addFile(out, name, 0o644, data)
	})
	if err != nil {
		return err
	}
	return out.Close()
}

func addFolder(out *tar.Writer, name string) error {
	return out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: epoch})
}

func addFile(out *tar.Writer, name string, mode fs.FileMode, data []byte) error {
	if err := beginFile(out, name, mode, int64(len(data))); err != nil {
		return err
	}
	_, err := out.Write(data)
	return err
}

func beginFile(out *tar.Writer, name string, mode fs.FileMode, size int64) error {
	return out.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(mode), Size: size, ModTime: epoch})
}
