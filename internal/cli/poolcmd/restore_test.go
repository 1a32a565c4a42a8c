package poolcmd_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

const poolWithASource = `apiVersion: berth.dev/v1alpha1
kind: Pool
spec:
  machines: [{host: 192.0.2.1, roles: [Master, Node]}]
  files: [{path: /srv/motd, source: ../motd}]
`

// writeBackupWithASource takes its keys and snapshot from the backup that package backup keeps for its tests.
func writeBackupWithASource(t *testing.T, path string) {
	keys := backup.Keys{Passphrase: func() (string, error) { return "words", nil }}
	from, err := backup.Open(t.Context(), "../../pool/backup/testdata/format1.tar.gz.age", keys)
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := from.OpenSnapshot()
	if err != nil {
		t.Fatal(err)
	}
	defer snapshot.Close()
	contents := from.Contents
	contents.PoolFile, contents.SecretsFile = []byte(poolWithASource), nil
	contents.LocalFiles = map[string][]byte{"../motd": []byte("hello")}
	if _, err := backup.Write(t.Context(), path, contents, from.SnapshotSize, snapshot, backup.Unencrypted()); err != nil {
		t.Fatal(err)
	}
}

func TestUnpackedBackupHasAPoolFileThatLoads(t *testing.T) {
	parent := t.TempDir()
	archive, folder := filepath.Join(parent, "lab.tar.gz"), filepath.Join(parent, "lab")
	writeBackupWithASource(t, archive)

	stdout, stderr, err := execute("", "restore", archive, "--unpack", folder)
	if err != nil {
		t.Fatal(err)
	}
	if said := stdout + stderr; !strings.Contains(said, "pool.original.yaml has the file as it was") {
		t.Errorf("it does not tell of the changed paths:\n%s", said)
	}
	if entries, err := os.ReadDir(parent); err != nil || len(entries) != 2 {
		t.Errorf("beside the backup and its folder: %v, %v", entries, err)
	}
	file, err := poolfile.Load(filepath.Join(folder, "pool.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	if content := string(file.Content(file.Pool.Spec.Files[0])); content != "hello" {
		t.Errorf("the source has %q", content)
	}
}
