//go:build unix

package sshconfig_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/pool/remote/sshconfig"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got error %v, want one with %q", err, phrase)
	}
}

func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("BERTH_TEST_HOSTS") == "1" {
		t.Fatalf("needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// writeFiles writes into a home folder's .ssh.
func writeFiles(t *testing.T, home string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(home, ".ssh", name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

// withoutSSH returns the options for some files, of which "config" is the first, as on a machine with no ssh.
func withoutSSH(t *testing.T, files map[string]string) sshconfig.Options {
	t.Helper()
	home := t.TempDir()
	writeFiles(t, home, files)
	return sshconfig.Options{File: "~/.ssh/config", Home: home, LocalUser: "me", SSHProgram: filepath.Join(home, "no-ssh")}
}

func resolve(t *testing.T, options sshconfig.Options, destination sshconfig.Destination) (sshconfig.Settings, error) {
	config, err := sshconfig.Load(t.Context(), options)
	if err != nil {
		return sshconfig.Settings{}, err
	}
	return config.Resolve(t.Context(), destination)
}

var web = sshconfig.Destination{Host: "web", User: "ops", Command: "exec bash"}

func TestWhichBlocksApply(t *testing.T) {
	for line, applies := range map[string]bool{
		"Host WEB":                               false,
		"Host db\t*b":                            true,
		"Host web?":                              false,
		"Host * !web":                            false,
		"Host !db":                               false,
		"Host web.example":                       false,
		"Match final\nHost web.example":          true,
		"Match all":                              true,
		"Match final all":                        true,
		"Match canonical all":                    false,
		"Match host db,*.EXAMPLE":                true,
		"Match host=web":                         false,
		"Match originalhost web user ops":        true,
		"Match originalhost web !user ops":       false,
		"Match localuser me":                     true,
		`Match exec "test %h = web.example"`:     true,
		`Match exec "test %r = root"`:            false,
		`Match !exec "exit 3"`:                   true,
		"Tag gpu\nMatch tagged g*":               true,
		"Match tagged *":                         false,
		`Match tagged ""`:                        true,
		"Match sessiontype exec":                 true,
		"Match sessiontype shell":                false,
		`Match command "exec *"`:                 true,
		"Match version OpenSSH_10.*":             true,
		"Match localnetwork 127.0.0.0/8":         true,
		"Match localnetwork 0.0.0.1":             false,
		"Host " + strings.Repeat("*", 999) + "x": false,
	} {
		got, err := resolve(t, withoutSSH(t, map[string]string{
			"config": "HostName web.example\n" + line + "\nInclude port\nHost *\nIdentitiesOnly yes",
			"port":   "Port 2222",
		}), web)
		check(t, err)
		if (got.Port == 2222) != applies || !got.IdentitiesOnly {
			t.Errorf("%s: should apply is %t, and got %+v", line, applies, got)
		}
	}
}

func TestMistakesAreNamedWithFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"# A typo.\nHots db\n  Port 2":          `config:2: "Hots" is not a keyword`,
		"Password secret":                       `config:1: "Password" is not a keyword`,
		"Colour red\nIgnoreUnknown Colour":      `config:1: "Colour" is not a keyword`,
		"Host db\nIgnoreUnknown C*\nColour red": `config:3: "Colour" is not a keyword`,
		"\ufeffHost web":                        "config:1: the file begins with a byte order mark",
		"\xff\xfeH\x00":                         "config:1: the file is in UTF-16",
		"Host web\n\u00a0\u00a0Port 2":          "config:2: this line: replace its no-break space",
		"```\nHost web\n```":                    "config:1: ```: take out the lines",
		"Host db\nPort 0":                       `config:2: Port: "0" is not a port`,
		"User":                                  "config:1: User: the value is missing",
		"IdentityFile my key":                   "config:1: IdentityFile: takes one value, and has 2",
		`User "ops`:                             "config:1: User: a quote is not closed",
		"ConnectTimeout soon":                   `config:1: ConnectTimeout: "soon" is not a time`,
		"ControlMaster maybe":                   `config:1: ControlMaster: "maybe" is not one of`,
		"ProxyJump a,,b":                        "config:1: ProxyJump: write each jump host as",
		"Match host":                            `config:1: Match: "host" needs a value`,
		"Match hots web":                        `config:1: Match: "hots" is not one of`,
		"Match localnetwork 10.0.0.1/8":         `config:1: Match: "10.0.0.1/8" is not a network`,
		`Match exec "kill $$"`:                  "config:1: Match: run the command of exec: signal",
		"IdentityFile %x":                       `config:1: IdentityFile: "%x" is not a token here`,
		"IdentityFile ${BERTH_UNSET}/key":       `config:1: IdentityFile: "BERTH_UNSET" is not set`,
		"Host web\nRefuseConnection retired":    `config:2: RefuseConnection: "retired"`,
		"Include config":                        "config:1: Include: a file includes itself",
		"Host db\nInclude wrong":                `wrong:1: Port: "none" is not a port`,
	} {
		t.Setenv("SHELL", "/bin/sh")
		_, err := resolve(t, withoutSSH(t, map[string]string{"config": text, "wrong": "Port none"}), web)
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("the error repeats a password: %v", err)
		}
	}
}

func TestLoadReportsAMistakeOnceForAllHosts(t *testing.T) {
	options := withoutSSH(t, map[string]string{"config": "Match exec \"touch %d/ran\"\nInclude other", "other": "Hots db"})
	_, err := sshconfig.Load(t.Context(), options)
	wantError(t, err, "other:1")
	if _, err := os.Stat(filepath.Join(options.Home, "ran")); err == nil {
		t.Error("a command ran with no destination")
	}
}

func TestIncludeTakesTokensAndVariables(t *testing.T) {
	t.Setenv("SITE", "lab")
	got, err := resolve(t, withoutSSH(t, map[string]string{
		"config": "Include ${BERTH_UNSET}/x ${SITE}/%h\nColour red", "lab/web": "Port 2222\nIgnoreUnknown colour",
	}), web)
	if err != nil || got.Port != 2222 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAFileThatOthersCanWriteIsRefused(t *testing.T) {
	options := withoutSSH(t, map[string]string{"config": "Include other", "other": "Port 2"})
	check(t, os.Chmod(filepath.Join(options.Home, ".ssh/config"), 0o666))
	_, err := resolve(t, options, web)
	check(t, err) // As with ssh -F, a file that the user names is the user's choice.

	check(t, os.Chmod(filepath.Join(options.Home, ".ssh/other"), 0o666))
	_, err = resolve(t, options, web)
	wantError(t, err, "others can write to "+options.Home+"/.ssh/other")

	options.File = ""
	_, err = resolve(t, options, web)
	wantError(t, err, "others can write to "+options.Home+"/.ssh/config")
}

func TestAnEndlessFileIsRefused(t *testing.T) {
	_, err := sshconfig.Load(t.Context(), sshconfig.Options{File: "/dev/zero"})
	wantError(t, err, "larger than 32 MiB")
}

func TestWithoutSSHEveryVendorsKeywordsAreTaken(t *testing.T) {
	_, err := resolve(t, withoutSSH(t, map[string]string{
		"config": "UseKeychain yes\nGSSAPIKexAlgorithms gss-curve25519-sha256-\nWarnWeakCrypto no-pq-kex\nProtocol 2\nSetupTimeOut 5",
	}), web)
	check(t, err)
}

func TestTheInstalledSSHJudgesWhatBerthDoesNotUse(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		missing(t, "ssh")
	}
	options := withoutSSH(t, map[string]string{"config": "Compression yes\nHost db\nCiphers aes1-ctr"})
	options.SSHProgram = "ssh"
	_, err := resolve(t, options, web)
	wantError(t, err, "config:3: Ciphers: ssh refuses this line: Bad SSH2 cipher spec")

	// This stands in for a release with a keyword that Berth has never heard of: it is the real ssh, told to skip one.
	options = withoutSSH(t, map[string]string{"config": "FutureKeyword yes\nPort 2222"})
	_, err = resolve(t, options, web)
	wantError(t, err, `"FutureKeyword" is not a keyword`)
	check(t, os.WriteFile(options.SSHProgram, []byte("#!/bin/sh\nexec ssh -o IgnoreUnknown=FutureKeyword \"$@\"\n"), 0o700))
	got, err := resolve(t, options, web)
	if err != nil || got.Port != 2222 {
		t.Errorf("got %+v, %v", got, err)
	}
}
