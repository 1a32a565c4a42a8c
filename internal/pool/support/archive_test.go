package support

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestArchiveMasksAllThatGoesIn(t *testing.T) {
	name := filepath.Join(t.TempDir(), "lab.tar.gz")
	archive, err := Create(name, time.Unix(0, 0), NewMasker([]byte("swordfish")))
	must(t, err)
	defer archive.Discard()
	must(t, archive.Add("hosts/m1", Item{Name: "../../swordfish.log", Text: []byte("a swordfish")}, Item{Name: "failed", Note: "no\nswordfish"}))
	if _, err := os.Stat(name); err == nil {
		t.Error("it has its name before it is whole")
	}
	_, err = archive.Finish(Summary{Hosts: []Outcome{{Machine: "m2", Trouble: "swordfish is wrong"}}})
	must(t, err)

	file, err := os.Open(name)
	must(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	must(t, err)
	var names, all []string
	for members := tar.NewReader(unpacked); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		text, err := io.ReadAll(members)
		must(t, err)
		names, all = append(names, header.Name), append(all, string(text))
	}
	if !slices.Equal(names, []string{"lab/hosts/m1/(hidden).log", "lab/summary.txt"}) || all[0] != "a (hidden)" ||
		!strings.Contains(all[1], "m2: not reached: (hidden) is wrong\n") || !strings.Contains(all[1], "hosts/m1/failed: no (hidden)\n") {
		t.Errorf("it has %q with %q", names, all)
	}
}

func TestArchiveReplacesNoFile(t *testing.T) {
	folder := t.TempDir()
	name := filepath.Join(folder, "lab.tar.gz")
	archive, err := Create(name, time.Unix(0, 0), NewMasker())
	must(t, err)
	must(t, os.WriteFile(name, []byte("mine"), 0o600))
	_, late := archive.Finish(Summary{})
	archive.Discard()
	_, early := Create(name, time.Unix(0, 0), NewMasker())

	text, err := os.ReadFile(name)
	must(t, err)
	left, err := os.ReadDir(folder)
	must(t, err)
	if !errors.Is(late, fs.ErrExist) || !errors.Is(early, fs.ErrExist) || string(text) != "mine" || len(left) != 1 {
		t.Errorf("the errors are %v and %v, the file has %q, and the folder %v", late, early, text, left)
	}
}

func TestListStaysJSONAtTheLimit(t *testing.T) {
	item := List("events.json", append(slices.Repeat([]string{strings.Repeat("a", 1000)}, 2000), "last"), nil, Limits{ItemMiB: 1})
	var kept []string
	must(t, json.Unmarshal(item.Text, &kept))
	if len(item.Text) > 1<<20 || len(kept) < 1000 || kept[len(kept)-1] != "last" || !strings.HasSuffix(item.Note, " of 2001") {
		t.Errorf("it has %d objects in %d bytes, and the note %q", len(kept), len(item.Text), item.Note)
	}
}

func TestParse(t *testing.T) {
	const old, recent = "1970-01-01T00:00:01.5Z stderr F old\n", "1970-01-01T00:02:00Z stderr F new\n"
	long := strings.Repeat("a", 1<<20) + "\n"
	items, err := parse([]byte(strings.Join([]string{"60",
		"long", long + "end\n", "0", "", "pods/a", long + old + recent, "0", "", "slow", "some", "124", "", "failed", "", "1", "why\n", ""}, "\x00")), Limits{ItemMiB: 1})
	must(t, err)
	want := []Item{{"long", []byte("end\n"), "cut to the last 1 MiB"}, {"pods/a", []byte(recent), ""},
		{"slow", []byte("some"), "it had not ended after 1m0s"}, {"failed", []byte{}, "why"}}
	if !reflect.DeepEqual(items, want) {
		t.Errorf("got %.50q, want %q", items, want)
	}
	if _, err := parse([]byte("60\x00name\x00"), Limits{ItemMiB: 1}); err == nil {
		t.Error("half an item was taken")
	}
}
