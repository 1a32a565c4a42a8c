package remote

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPut(t *testing.T) {
	large := bytes.Repeat([]byte("\x00\xff\nberth"), 400_001)
	forEachWayToRoot(t, func(t *testing.T, _ *server, h *Host) {
		folder := t.TempDir()
		odd := folder + "/new/ $(exit 1) '\n-x "
		check(t, os.Chown(writeFile(t, folder+"/old", "old content", 0o666), 61001, 61000))
		check(t, h.Put(t.Context(),
			NewFile(folder+"/new/deep/large", 0o755|fs.ModeSetuid, large),
			NewFile(folder+"/empty", 0o600, nil),
			NewFile(odd, 0o644, []byte("odd")),
			NewFile(folder+"/old", 0o640, []byte("new"))))

		wantEqual(t, "the large file is whole", readFile(t, folder+"/new/deep/large") == string(large), true)
		wantEqual(t, "the others", readFile(t, folder+"/empty")+readFile(t, odd)+readFile(t, folder+"/old"), "oddnew")
		stdout, err := h.Run(t.Context(), Command{
			Script: `cd "$folder"; stat -c '%a %u:%g' new new/deep new/deep/large empty old; ls -A`,
			Vars:   map[string]string{"folder": folder},
		})
		check(t, err)
		wantEqual(t, "modes and names", string(stdout), "755 0:0\n755 0:0\n4755 0:0\n600 0:0\n640 0:0\nempty\nnew\nold\n")
	})
}

func TestFailedPutKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	h := startServer(t).host(t, "root")
	for want, spoil := range map[string]func(*File){
		"arrived with SHA-256":  func(f *File) { f.Open = input("NEW") },
		"has 2 bytes, not 3":    func(f *File) { f.Open = input("ne") },
		"not a SHA-256 digest":  func(f *File) { f.SHA256 = "abc" },
		"not the absolute path": func(f *File) { f.Path = "file" },
		"has no content":        func(f *File) { f.Open = nil },
	} {
		path := writeFile(t, filepath.Join(t.TempDir(), "file"), "old", 0o644)
		file := NewFile(path, 0o644, []byte("new"))
		spoil(&file)
		wantError(t, h.Put(t.Context(), file), want)
		wantEqual(t, "content", readFile(t, path), "old")
		waitForFiles(t, h, filepath.Dir(path), "file")
	}
}

// waitForFiles gives a script that was abandoned the time to remove its temporary file.
func waitForFiles(t *testing.T, h *Host, folder, want string) {
	t.Helper()
	stdout, err := h.Run(t.Context(), Command{
		Script: `for _ in {1..200}; do found=$(ls -A "$folder"); [ "$found" != "$want" ] || break; sleep 0.05; done; echo "$found"`,
		Vars:   map[string]string{"folder": folder, "want": want},
	})
	check(t, err)
	wantEqual(t, "files", string(stdout), want+"\n")
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestPutSurvivesADrop(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	l := newLink(t, s, 0)
	h := newTestClient(t, Options{}).Host(l.carrying(s.target(t, "root")))
	half := strings.Repeat("x", 4<<20)
	file := NewFile(filepath.Join(t.TempDir(), "file"), 0o644, []byte(half+half))
	file.Open = func() (io.ReadCloser, error) {
		cutOnce := readerFunc(func([]byte) (int, error) {
			if l.connections() == 1 {
				l.cut()
			}
			return 0, io.EOF
		})
		return io.NopCloser(io.MultiReader(strings.NewReader(half), cutOnce, strings.NewReader(half))), nil
	}
	check(t, h.Put(t.Context(), file))
	wantEqual(t, "connections", l.connections(), 2)
	wantEqual(t, "the file is whole", readFile(t, file.Path) == half+half, true)
	waitForFiles(t, h, filepath.Dir(file.Path), "file")
}
