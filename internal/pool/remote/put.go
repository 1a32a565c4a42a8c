package remote

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// A File is something to Put.
type File struct {
	// Path is absolute.
	Path string
	Mode fs.FileMode
	Size int64
	// SHA256 is the digest of the content, in hex.
	SHA256 string
	// Open is called once for each try.
	Open func() (io.ReadCloser, error)
}

// NewFile describes a file whose content is in memory.
func NewFile(path string, mode fs.FileMode, data []byte) File {
	sum := sha256.Sum256(data)
	return File{
		Path: path, Mode: mode, Size: int64(len(data)), SHA256: hex.EncodeToString(sum[:]),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}
}

// putScript reads a header and the content for each file. The name of the temporary file starts with
// a dot, so the kubelet does not take it for a manifest.
const putScript = `
temp=
trap 'rm -f -- "$temp"' EXIT
for ((i = 0; i < count; i++)); do
	read -r mode size digest
	IFS= read -r -d '' path
	mkdir -p -- "${path%/*}/"
	temp=$(mktemp -- "${path%/*}/.berth.XXXXXXXX")
	dd of="$temp" bs=256K count="$size" iflag=count_bytes,fullblock conv=fsync status=none
	actual=$(sha256sum <"$temp")
	if [ "${actual%% *}" != "$digest" ]; then
		printf '%s arrived with SHA-256 %s, not %s\n' "$path" "${actual%% *}" "$digest" >&2
		exit 1
	fi
	chown 0:0 -- "$temp"
	chmod "$mode" -- "$temp"
	mv -fT -- "$temp" "$path"
	temp=
done
`

// Put writes files in order, owned by root, and makes missing folders with mode 0755.
// Each file replaces the old one in one step, after the host has checked its digest.
func (h *Host) Put(ctx context.Context, files ...File) error {
	if len(files) == 0 {
		return nil
	}
	for _, f := range files {
		if err := f.validate(); err != nil {
			return err
		}
	}
	_, err := h.Run(ctx, Command{
		Script: putScript,
		Vars:   map[string]string{"count": strconv.Itoa(len(files))},
		Stdin: func() (io.ReadCloser, error) {
			r, w := io.Pipe()
			go func() { w.CloseWithError(sendFiles(w, files)) }()
			return r, nil
		},
	})
	return err
}

func (f File) validate() error {
	if err := checkPath(f.Path); err != nil {
		return err
	}
	if digest, err := hex.DecodeString(f.SHA256); err != nil || len(digest) != sha256.Size {
		return fmt.Errorf("%s: %q is not a SHA-256 digest in hex", f.Path, f.SHA256)
	}
	if f.Size < 0 || f.Open == nil {
		return fmt.Errorf("%s has no content", f.Path)
	}
	return nil
}

func checkPath(p string) error {
	if !path.IsAbs(p) || strings.HasSuffix(p, "/") || strings.ContainsRune(p, 0) {
		return fmt.Errorf("%q is not the absolute path of a file", p)
	}
	return nil
}

func sendFiles(w io.Writer, files []File) error {
	for _, f := range files {
		if err := f.send(w); err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	return nil
}

func (f File) send(w io.Writer) error {
	content, err := f.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := fmt.Fprintf(w, "%o %d %s\n%s\x00", unixMode(f.Mode), f.Size, strings.ToLower(f.SHA256), f.Path); err != nil {
		return err
	}
	n, err := io.Copy(w, io.LimitReader(content, f.Size))
	if err == nil && n < f.Size {
		return fmt.Errorf("the content has %d bytes, not %d", n, f.Size)
	}
	return err
}

func unixMode(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for flag, bit := range map[fs.FileMode]uint32{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return bits
}
