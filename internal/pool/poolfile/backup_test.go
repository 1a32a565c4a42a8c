package poolfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func TestBackupFolder(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	for written, want := range map[string]string{
		"": "lab", "kept": "lab/kept", "../kept/": "kept", "~": home, "~/kept": filepath.Join(home, "kept"), elsewhere: elsewhere,
	} {
		file := must(poolfile.Parse("lab/pool.yaml", []byte(oneMaster+"  backup: {folder: '"+written+"'}\n")))
		equal(t, want, must(file.BackupFolder()))
	}
}

func TestRecipients(t *testing.T) {
	key, quantum := must(age.GenerateX25519Identity()), must(age.GenerateHybridIdentity())
	pool := func(recipients ...string) string {
		return oneMaster + "  backup:\n    recipients:\n    - " + strings.Join(recipients, "\n    - ") + "\n"
	}
	public := key.Recipient().String()
	equal(t, []string{public}, parse(t, pool(public)).Pool.Spec.Backup.Recipients)

	_, err := poolfile.Parse("pool.yaml", []byte(pool(public, key.String(), public[:40], quantum.Recipient().String())))
	wantError(t, err, "pool.yaml:6: spec.backup.recipients: post-quantum keys (age1pq1...) cannot be mixed")
	wantError(t, err, "pool.yaml:8: spec.backup.recipients[1]: it is a private key")
	wantError(t, err, "pool.yaml:9: spec.backup.recipients[2]: it is a public key of age that is mistyped or cut short")
	if strings.Contains(err.Error(), key.String()) {
		t.Errorf("the private key is in the message:\n%v", err)
	}
}

func TestSourcesParseWithoutTheDisk(t *testing.T) {
	folder := t.TempDir()
	path, secretsPath := filepath.Join(folder, "pool.yaml"), filepath.Join(folder, "a.yaml")
	poolText := "\ufeff# As it was saved.\r\n" + oneMaster + "  secretsFile: a.yaml\n  ssh: {credentialSecret: login}\n"
	secretsText := secret("login", "username", "ops")
	if err := errors.Join(os.WriteFile(path, []byte(poolText), 0o600), os.WriteFile(secretsPath, []byte(secretsText), 0o600)); err != nil {
		t.Fatal(err)
	}
	pool, secrets := must(poolfile.Load(path)).Sources()
	equal(t, []string{poolText, secretsText}, []string{string(pool), string(secrets)})

	_, err := poolfile.ParseKept(path, pool, nil, nil)
	wantError(t, err, "spec.secretsFile: its text was not kept")
	if err := os.Remove(secretsPath); err != nil {
		t.Fatal(err)
	}
	kept := must(poolfile.ParseKept(path, pool, secrets, nil))
	equal(t, "ops", must(kept.Target(kept.Pool.Spec.Machines[0])).User)

	_, secrets = parse(t, oneMaster).Sources()
	equal(t, []byte(nil), secrets)
	_, secrets = must(poolfile.ParseKept(path, []byte(oneMaster+"  secretsFile: a.yaml\n"), []byte{}, nil)).Sources()
	equal(t, []byte{}, secrets)
}

func TestSecretValues(t *testing.T) {
	file := parse(t, oneMaster+`---
{apiVersion: v1, kind: Secret, metadata: {name: b}, data: {sudo-password: aHVudGVyMgo=}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {token: abc, empty: ""}}
`)
	equal(t, [][]byte{[]byte("abc"), []byte("hunter2\n"), []byte("hunter2")}, file.SecretValues())
}
