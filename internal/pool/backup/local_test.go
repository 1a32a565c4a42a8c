package backup

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func writeWithLocal(t *testing.T, files map[string][]byte) (*Backup, error) {
	c, snapshot := testContents(), testSnapshot(99)
	c.LocalFiles = files
	return Write(t.Context(), filepath.Join(t.TempDir(), "backup"), c, int64(len(snapshot)), bytes.NewReader(snapshot), Unencrypted())
}

func TestLocalFilesComeBack(t *testing.T) {
	files := map[string][]byte{"audit.yaml": []byte("a"), "../up": {0, 255}, "/etc/x": []byte("c"), "~/empty": {}, "pki/ca.key": []byte("d"), `C:\x`: []byte("e")}
	for i := len(files); i < maxLocalFiles; i++ {
		files[fmt.Sprint("manifests/", i)] = []byte("f")
	}
	made, err := writeWithLocal(t, files)
	check(t, err)
	b, err := Open(t.Context(), made.Path, Keys{})
	check(t, err)
	equal(t, files, b.LocalFiles)
	equal(t, testPKI(), b.PKI)

	files["one more"] = nil
	_, err = writeWithLocal(t, files)
	wantError(t, err, "more than 1000 files or 32 MiB")
}

// withLocal is what every later release must open, given the right listing.
func withLocal(listing string, more ...entry) []byte {
	entries := format2()
	entries[0].data = strings.Replace(entries[0].data, "{", `{"localFiles": `+listing+",", 1)
	return gzipOf(tarOf(slices.Insert(entries, len(entries)-1, more...)...))
}

func TestFormat2Opens(t *testing.T) {
	b, err := Open(t.Context(), save(t, withLocal(`{"local/0001": "../audit.yaml"}`, file("local/0001", "rules"))), Keys{})
	check(t, err)
	equal(t, map[string][]byte{"../audit.yaml": []byte("rules")}, b.LocalFiles)
}

func TestRefusedLocalFiles(t *testing.T) {
	const two = `{"local/1": "a", "local/2": "b"}`
	for want, data := range map[string][]byte{
		"lacks some of the local files":      withLocal(two, file("local/1", "")),
		`"local/3" is no part of a backup`:   withLocal(two, file("local/3", "")),
		"local/1 is there twice":             withLocal(two, file("local/1", ""), file("local/1", "")),
		"more than 1000 files or 32 MiB":     withLocal(two, file("local/1", "x"), entry{Header: tar.Header{Name: "local/2", Size: maxLocalBytes}}),
		`"pki/ca.key", which is not a plain`: withLocal(`{"pki/ca.key": "a"}`),
		`"local/../x", which is not a plain`: withLocal(`{"local/../x": "a"}`, file("local/../x", "")),
	} {
		_, err := Open(t.Context(), save(t, data), Keys{})
		wantError(t, err, want)
	}
}

func TestUnpackStaysInItsFolder(t *testing.T) {
	b, parent := written(t, testSnapshot(99), Unencrypted()), t.TempDir()
	for _, name := range []string{"../outside", filepath.Join(parent, "outside")} {
		wantError(t, b.Unpack(t.Context(), filepath.Join(parent, "out"), map[string][]byte{name: nil}), "escapes")
		equal(t, 0, len(must(os.ReadDir(parent))))
	}
}
