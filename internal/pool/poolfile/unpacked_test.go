package poolfile_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

const poolWithLocalFiles = `# The lab.
apiVersion: berth.dev/v1alpha1
kind: Pool
spec:
  machines: [{name: m1, host: 10.0.0.11, roles: [Master, Node]}]
  secretsFile: SECRETS
  manifests: [MANIFESTS]
  files:
  - &audit
    path: /srv/audit.yaml
    source: &place SOURCE # kept in git
  - {path: /srv/note, content: *place}
  - {path: /srv/token, secret: {name: tokens, key: one}}
  - {path: /srv/inline, secret: {name: inline, key: two}}
  - path: /srv/indented
    content: |2
        deep
      shallow
  - path: /srv/folded
    content: >
      one
      line

        indented
      last
  machineGroups:
  - machines: [m1]
    files: [{<<: *audit, path: /srv/copy.yaml}, {path: /srv/other, source: *place}]
---
{apiVersion: v1, kind: Secret, metadata: {name: inline}, stringData: {two: "007"}}
`

func writeUnder(t *testing.T, folder string, files map[string][]byte) {
	t.Helper()
	for name, data := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// whatHostsGet has each file's content and each manifest's objects, in order.
func whatHostsGet(t *testing.T, path string) (*poolfile.File, []string) {
	t.Helper()
	file, err := poolfile.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, h := range slices.Concat(file.Pool.Spec.Files, file.Pool.Spec.MachineGroups[0].Files) {
		got = append(got, h.Path+" "+string(file.Content(h)))
	}
	for _, m := range file.Manifests() {
		got = append(got, m.Objects[0].GetName())
	}
	return file, got
}

func TestUnpackedPoolFileLoadsAlone(t *testing.T) {
	moved := []string{"files/1/a.yaml", "files/1/b.yaml", "files/2/audit.yaml", "pool.original.yaml", "pool.yaml"}
	inPlace := []string{"addons/a.yaml", "addons/b.yaml", "etc/audit.yaml"}
	for name, c := range map[string]struct {
		secrets, source, manifests string
		want                       []string
	}{
		"inside":              {"./secrets.yaml", "./etc/audit.yaml", "addons/", inPlace},
		"another secretsFile": {"../private.yaml", "etc/audit.yaml", "addons", append(inPlace, "pool.original.yaml", "pool.yaml")},
		"above":               {"secrets.yaml", "../audit.yaml", "../addons", moved},
		"absolute":            {"secrets.yaml", "TOP/audit.yaml", "addons", moved},
		"at home":             {"secrets.yaml", "~/audit.yaml", "~/addons", moved},
		"a backup's own name": {"secrets.yaml", "PKI/audit.yaml", "addons", moved},
	} {
		t.Run(name, func(t *testing.T) {
			top := t.TempDir()
			t.Setenv("HOME", top)
			text := strings.NewReplacer("SECRETS", c.secrets, "SOURCE", strings.Replace(c.source, "TOP", top, 1), "MANIFESTS", c.manifests, "\n", "\r\n").Replace(poolWithLocalFiles)
			onDisk := strings.NewReplacer("TOP", "..", "~", "..").Replace
			writeUnder(t, filepath.Join(top, "lab"), map[string][]byte{
				"lab.yaml": []byte("\ufeff" + text), onDisk(c.source): []byte("rules\x00"),
				c.secrets:                       []byte("{apiVersion: v1, kind: Secret, metadata: {name: tokens}, stringData: {one: x}}"),
				onDisk(c.manifests) + "/a.yaml": []byte("{apiVersion: v1, kind: Namespace, metadata: {name: a}}"),
				onDisk(c.manifests) + "/b.yaml": []byte("{apiVersion: v1, kind: Namespace, metadata: {name: b}}"),
			})
			file, want := whatHostsGet(t, filepath.Join(top, "lab", "lab.yaml"))
			contents := backup.Contents{LocalFiles: file.LocalFiles()}
			contents.PoolFile, contents.SecretsFile = file.Sources()
			if err := os.RemoveAll(top); err != nil {
				t.Fatal(err)
			}

			files, err := poolfile.Unpacked(&contents)
			if diff := cmp.Diff(c.want, slices.Sorted(maps.Keys(files))); err != nil || diff != "" {
				t.Fatalf("%v (-want +got):\n%s", err, diff)
			}
			folder := t.TempDir()
			writeUnder(t, folder, map[string][]byte{backup.UnpackedPool: contents.PoolFile, backup.UnpackedSecrets: contents.SecretsFile})
			writeUnder(t, folder, files)
			loaded, got := whatHostsGet(t, filepath.Join(folder, backup.UnpackedPool))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if text, _ := loaded.Sources(); !strings.Contains(string(text), "# kept in git") || !strings.Contains(string(text), "# The lab.") {
				t.Errorf("a comment is lost:\n%s", text)
			}
		})
	}
}
