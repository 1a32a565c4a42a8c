package draft

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestTheFirstOfTwoKeepsTheName(t *testing.T) {
	for way, publish := range map[string]func(*Draft) error{"with links": (*Draft).Publish, "without": (*Draft).claimAndRename} {
		folder := t.TempDir()
		path := filepath.Join(folder, "file")
		var drafts []*Draft
		for _, text := range []string{"first", "second"} {
			d, err := New(path)
			if err != nil {
				t.Fatal(err)
			}
			if _, err = d.WriteString(text); err != nil || d.Finish() != nil {
				t.Fatal("cannot write", err)
			}
			drafts = append(drafts, d)
		}
		first, second := publish(drafts[0]), publish(drafts[1])
		drafts[0].Discard()
		drafts[1].Discard()
		text, _ := os.ReadFile(path)
		left, _ := os.ReadDir(folder)
		if first != nil || !errors.Is(second, fs.ErrExist) || string(text) != "first" || len(left) != 1 {
			t.Errorf("%s: the errors are %v and %v, the file has %q, and the folder %v", way, first, second, text, left)
		}
	}
}
