package manual_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-dev/berth/internal/testsupport/manual"
)

const root = "../../.."

var repository = os.DirFS(root)

func read(t *testing.T, repository fs.FS) map[string]*manual.Page {
	t.Helper()
	pages, err := manual.Read(repository)
	if err != nil {
		t.Fatal(err)
	}
	byPath := map[string]*manual.Page{}
	for _, page := range pages {
		byPath[page.Path] = page
	}
	return byPath
}

// The other tests see only what Read finds.
func TestRead(t *testing.T) {
	source := "# A pool's `CA`\n\n## Keys\n\n## Keys\n\n" +
		"| [up](../../README.md) | [here](#keys) |\n|---|---|\n| ![map][map] | [out](https://example.com) |\n\n[map]: map.png\n\n" +
		"1. Step\n\n   ~~~yaml\n   # [no](link.md)\n   ~~~\n\nText\n\n    indented\n"
	got := read(t, fstest.MapFS{"README.md": {}, "docs/deep/page.md": {Data: []byte(source)}})["docs/deep/page.md"]
	if diff := cmp.Diff(&manual.Page{
		Path:    "docs/deep/page.md",
		Anchors: map[string]bool{"a-pools-ca": true, "keys": true, "keys-1": true},
		Links:   []manual.Link{{Path: "README.md"}, {Path: "docs/deep/page.md", Anchor: "keys"}, {Path: "docs/deep/map.png"}},
		Blocks:  []manual.Block{{Line: 16, Language: "yaml", Text: "# [no](link.md)\n"}, {Line: 21, Text: "indented\n"}},
		Spans:   []string{"CA"},
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLinksResolve(t *testing.T) {
	pages := read(t, repository)
	for _, page := range pages {
		for _, link := range page.Links {
			if _, err := fs.Stat(repository, link.Path); err != nil {
				t.Errorf("%s links to %s: %v", page.Path, link.Path, err)
			} else if target := pages[link.Path]; link.Anchor != "" && (target == nil || !target.Anchors[link.Anchor]) {
				t.Errorf("%s links to #%s, and %s has no such heading", page.Path, link.Anchor, link.Path)
			}
		}
	}
}

func TestIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	source, err := fs.ReadFile(repository, index)
	if err != nil {
		t.Fatal(err)
	}
	for name := range read(t, repository) {
		if name == "README.md" || name == index {
			continue
		}
		row := regexp.MustCompile(`(?m)^\| \[.*\]\(` + regexp.QuoteMeta(strings.TrimPrefix(name, "docs/")) + `\) \|`)
		if !row.Match(source) {
			t.Errorf("the tables of %s have no row for %s", index, name)
		}
	}
}

func TestArchitectureMatchesTheFolders(t *testing.T) {
	const page = "docs/architecture.md"
	source, err := fs.ReadFile(repository, page)
	if err != nil {
		t.Fatal(err)
	}
	folders := folders(t)

	// A table's first column names a folder by its path, with a slash at the end.
	named := map[string]bool{}
	for _, cell := range regexp.MustCompile(`(?m)^\|[^|]*`).FindAll(source, -1) {
		for _, match := range regexp.MustCompile("`([^`]+)/`").FindAllSubmatch(cell, -1) {
			name := string(match[1])
			if !folders[name] {
				t.Errorf("%s names %s/, which does not exist", page, name)
			}
			for ; name != "." && name != "/"; name = path.Dir(name) {
				named[name] = true
			}
		}
	}
	described := []string{
		".", "cmd", "tools", "internal", "internal/cli", "internal/controller", "internal/device", "internal/install", "internal/pool",
		"internal/quota", "internal/quota/price", "internal/text",
	}
	for folder := range folders {
		if slices.Contains(described, path.Dir(folder)) && !slices.Contains([]string{"testdata", "crds", "monitoring"}, path.Base(folder)) && !named[folder] {
			t.Errorf("%s has no row for `%s/`", page, folder)
		}
	}
}

// folders asks git, to leave out what it ignores, such as a sandbox's data.
func folders(t *testing.T) map[string]bool {
	t.Helper()
	if _, err := fs.Stat(repository, ".git"); err != nil {
		t.Skip("this is not a checkout:", err)
	}
	files, err := exec.CommandContext(t.Context(), "git", "-C", root, "ls-files", "-z").Output()
	if err != nil {
		t.Fatal("git ls-files:", err)
	}
	folders := map[string]bool{}
	for file := range strings.SplitSeq(string(files), "\x00") {
		for folder := path.Dir(file); folder != "."; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return folders
}
