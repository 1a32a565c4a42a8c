package poolcmd

import (
	"os"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// enterKeyFolder writes files of keys, and returns what replaces PUBLIC and PRIVATE in a test's text.
func enterKeyFolder(t *testing.T) (expand func(string) string) {
	t.Chdir(t.TempDir())
	mine, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	other, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	expand = strings.NewReplacer("PUBLIC", mine.Recipient().String(), "PRIVATE", mine.String()).Replace
	for name, text := range map[string]string{"key": "PRIVATE\n", "team": "PUBLIC\n" + other.Recipient().String(), "words": "open sesame\n",
		"blank": "\n"} {
		if err := os.WriteFile(name, []byte(expand(text)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return expand
}

func poolForKeys(t *testing.T, more string) *poolfile.File {
	file, err := poolfile.Parse("pool.yaml",
		[]byte("apiVersion: berth.dev/v1alpha1\nkind: Pool\nspec:\n  machines: [{host: a, roles: [Master]}]\n  "+more))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func parseKeyFlags[T any](t *testing.T, add func(*cobra.Command) T, args string) T {
	cmd := &cobra.Command{}
	flags := add(cmd)
	if err := cmd.ParseFlags(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	return flags
}

func TestSealFlags(t *testing.T) {
	expand := enterKeyFolder(t)
	const named = "backup: {recipients: [PUBLIC]}"
	for _, c := range []struct{ args, spec, want string }{
		{"", named, "encrypted to 1 recipient"},
		{"--no-encrypt=false", named, "encrypted to 1 recipient"},
		{"--no-encrypt", named, "not encrypted"},
		{"--passphrase-file words", named, "encrypted with a passphrase"},
		{"-R team", named, "encrypted to 2 recipients"},
		{"-r PUBLIC -R team", "", "encrypted to 2 recipients"},
		{"", "", "a backup holds the cluster's keys and Secrets, so say how to encrypt it: with --recipient"},
		{"-r PUBLIC --no-encrypt", "", "--recipient and --no-encrypt contradict each other"},
		{"-R team --passphrase-file words", "", "--recipients-file and --passphrase-file contradict each other"},
		{"--recipient=", named, "--recipient is empty"},
		{"-R team --recipients-file=", named, "--recipients-file is empty"},
		{"--passphrase-file=", named, "--passphrase-file is empty"},
		{"--passphrase-file blank", named, "--passphrase-file: blank: it is empty"},
		{"-r PUBLIC -r PRIVATE", "", "--recipient number 2: it is a private key"},
		{"-R PRIVATE", "", "--recipients-file: it is a private key itself"},
		{"-R key", "", "--recipients-file: key: it is a private key"},
		{"-r team", "", "--recipient names a file; give that with --recipients-file"},
	} {
		seal, err := parseKeyFlags(t, newSealFlags, expand(c.args)).seal(poolForKeys(t, expand(c.spec)), &prompt.Console{})
		got := seal.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) || strings.Contains(got, expand("PRIVATE")) {
			t.Errorf("%s: got %q, want %q", c.args, got, c.want)
		}
	}
}

func TestSealFlagsReadAFileOnce(t *testing.T) {
	enterKeyFolder(t)
	file := poolForKeys(t, "")
	if err := parseKeyFlags(t, newSealFlags, "").check(file); err != nil {
		t.Errorf("with no flags: %v", err)
	}
	flags := parseKeyFlags(t, newSealFlags, "--passphrase-file words")
	if err := flags.check(file); err != nil {
		t.Fatal(err)
	} else if err := os.Remove("words"); err != nil {
		t.Fatal(err)
	}
	if seal, err := flags.seal(file, &prompt.Console{}); err != nil || !seal.Encrypts() {
		t.Errorf("got %v, %v", seal, err)
	}
}

func TestAskingForASeal(t *testing.T) {
	for typed, want := range map[string]string{"a,a": "encrypted with a passphrase", "a,b": "the two passphrases differ",
		"": "the passphrase is empty"} {
		answers := strings.Split(typed, ",")
		seal, err := askForSeal(func(string) (answer string, _ error) {
			answer, answers = answers[0], answers[1:]
			return answer, nil
		})
		got := seal.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}

func TestKeyFlags(t *testing.T) {
	expand := enterKeyFolder(t)
	keys, err := parseKeyFlags(t, newKeyFlags, "-i key --passphrase-file words").keys(&prompt.Console{})
	if err != nil || len(keys.Identities) != 1 {
		t.Fatalf("got %d identities, %v", len(keys.Identities), err)
	} else if passphrase, err := keys.Passphrase(); passphrase != "open sesame" {
		t.Errorf("got %q, %v", passphrase, err)
	}
	if keys, err := parseKeyFlags(t, newKeyFlags, "").keys(&prompt.Console{}); err != nil || keys.Passphrase != nil {
		t.Errorf("without a terminal, there is an error or a way to ask: %v", err)
	}
	for args, want := range map[string]string{
		"--identity=":             "--identity is empty",
		"--passphrase-file=":      "--passphrase-file is empty",
		"--passphrase-file key":   "--passphrase-file: key: it is a private key, not a passphrase",
		"-i team":                 "--identity: team:1: it is a public key, and only the private one opens a backup",
		"-i " + expand("PRIVATE"): "--identity: it is a private key itself, where the name of a file is wanted",
	} {
		if _, err := parseKeyFlags(t, newKeyFlags, args).keys(&prompt.Console{}); err == nil || err.Error() != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
