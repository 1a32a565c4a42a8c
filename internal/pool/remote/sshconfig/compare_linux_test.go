package sshconfig_test

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/berth-dev/berth/internal/pool/remote/sshconfig"
)

var examples = flag.Uint64("examples", 200, "how many generated configurations to compare with ssh -G")

// isolatedHome names the variable that tells the test that it runs in its namespaces, and where its home folder is.
const isolatedHome = "BERTH_TEST_ISOLATED_HOME"

// isolate runs a command with no network, and with its own users and host names. For most paths, ssh ignores HOME.
const isolate = `for file in passwd hosts nsswitch.conf; do mount --bind "$` + isolatedHome + `/.ssh/etc/$file" "/etc/$file"; done; exec "$@"`

// TestAgainstSSH gives generated configurations, valid and not, to Berth and to `ssh -G`.
func TestAgainstSSH(t *testing.T) {
	home := os.Getenv(isolatedHome)
	if home == "" {
		runIsolated(t)
		return
	}
	t.Setenv("HOME", home)
	t.Setenv("SITE", "lab")
	t.Setenv("SHELL", "/bin/sh")
	release, err := exec.Command("ssh", "-V").CombinedOutput()
	check(t, err)
	isTenOrLater := regexp.MustCompile(`^OpenSSH_\d\d`).Match(release)

	var accepted, refused, differing uint64
	for seed := range *examples {
		e := generate(seed, isTenOrLater)
		writeFiles(t, home, e.files)
		options := sshconfig.Options{File: filepath.Join(home, ".ssh/config"), Home: home, LocalUser: "root"}
		if e.needsSSH || seed%4 == 0 {
			options.SSHProgram = "ssh"
		}
		want, complaint := askSSH(t, options.File, e.destination)
		settings, err := resolve(t, options, e.destination)

		var difference string
		switch {
		case want != nil && err == nil:
			accepted++
			difference = gocmp.Diff(want, asSSHPrints(settings))
		case want == nil && err != nil:
			refused++
			if !namesARefusedLine(err, complaint) {
				difference = fmt.Sprintf("ssh says: %s\nBerth says: %v", complaint, err)
			}
		default:
			difference = fmt.Sprintf("ssh says: %s\nBerth says: %v", complaint, err)
		}
		if difference != "" {
			for _, name := range slices.Sorted(maps.Keys(e.files)) {
				t.Logf("%s:\n%s", name, e.files[name])
			}
			t.Errorf("seed %d, %+v (-ssh +Berth):\n%s", seed, e.destination, difference)
			differing++
			if differing == 5 {
				t.FailNow()
			}
		}
	}
	t.Logf("%s: both accepted %d and refused %d", bytes.TrimSpace(release), accepted, refused)
	if accepted < *examples/2 || refused < *examples/10 {
		t.Error("the examples are too one-sided")
	}
}

func runIsolated(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		missing(t, "ssh")
	}
	unshare := []string{"--mount", "--net", "--propagation", "private"}
	if os.Geteuid() != 0 || exec.Command("unshare", append(unshare, "true")...).Run() != nil {
		missing(t, "root, and the right to make namespaces")
	}
	home := t.TempDir()
	writeFiles(t, home, map[string]string{
		"etc/passwd": "root:x:0:0::" + home + ":/bin/sh\n", "etc/hosts": hostsFile,
		"etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\nservices: files\n",
	})
	cmd := exec.Command("unshare", append(unshare, "sh", "-ec", isolate, "sh",
		os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", fmt.Sprint("-examples=", *examples))...)
	cmd.Env = append(os.Environ(), isolatedHome+"="+home)
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	check(t, err)
}

var (
	placeInSSH   = regexp.MustCompile(`(/\S+?):? line (\d+): `)
	placeInBerth = regexp.MustCompile(`^/\S+:\d+`)
)

// namesARefusedLine reports whether Berth's error has a file and a line, which ssh also names if it names any.
func namesARefusedLine(err error, complaint string) bool {
	place := placeInBerth.FindString(err.Error())
	var places []string
	for line := range strings.Lines(complaint) {
		if match := placeInSSH.FindStringSubmatch(line); match != nil && !strings.Contains(line, "Unsupported option") {
			places = append(places, match[1]+":"+match[2])
		}
	}
	// Berth reports the mistakes that hold for every destination first, and ssh may stop before it reaches them.
	return place != "" && (len(places) == 0 || slices.Contains(places, place) || !strings.Contains(complaint, "config: terminating"))
}

// askSSH returns the values of the keywords that Berth uses, or else ssh's complaint.
func askSSH(t *testing.T, file string, destination sshconfig.Destination) (values map[string]string, complaint string) {
	args := []string{"-G", "-F", file}
	for option, value := range map[string]string{"-l": destination.User, "-p": strconv.Itoa(destination.Port), "-J": strings.Join(destination.JumpHosts, ",")} {
		if value != "" && value != "0" {
			args = append(args, option, value)
		}
	}
	output, err := exec.Command("ssh", append(args, destination.Host, destination.Command)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, string(exit.Stderr)
	}
	check(t, err)
	values = asSSHPrints(sshconfig.Settings{})
	for keyword := range values {
		values[keyword] = ""
	}
	for line := range strings.Lines(string(output)) {
		keyword, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		earlier, used := values[keyword]
		// These are ssh's ways to say that a keyword is not set.
		unset := value == "none" && keyword != "identityagent" || value == "SSH_AUTH_SOCK" ||
			keyword == "connecttimeout" && value == "0" || keyword == "identityfile" && strings.HasPrefix(value, "~/.ssh/id_")
		if used && !unset {
			values[keyword] = strings.TrimSpace(earlier + " " + value)
		}
	}
	// Where the system's folder is depends on how ssh was built.
	values["globalknownhostsfile"] = regexp.MustCompile(`\S*/ssh_known`).ReplaceAllString(values["globalknownhostsfile"], "/etc/ssh/ssh_known")
	return values, ""
}

func asSSHPrints(s sshconfig.Settings) map[string]string {
	yesOrNo := map[bool]string{true: "yes", false: "no"}
	values := map[string]string{
		"hostname": s.HostName, "port": strconv.Itoa(s.Port), "user": s.User,
		"addressfamily":        map[string]string{"tcp": "any", "tcp4": "inet", "tcp6": "inet6"}[s.Network],
		"connecttimeout":       "",
		"proxyjump":            strings.Join(s.JumpHosts, ","),
		"proxycommand":         s.ProxyCommand,
		"identityfile":         strings.Join(s.IdentityFiles, " "),
		"certificatefile":      strings.Join(s.CertificateFiles, " "),
		"identitiesonly":       yesOrNo[s.IdentitiesOnly],
		"identityagent":        "",
		"hostkeyalias":         s.HostKeyAlias,
		"userknownhostsfile":   strings.Join(s.UserKnownHostsFiles, " "),
		"globalknownhostsfile": strings.Join(s.GlobalKnownHostsFiles, " "),
		"hashknownhosts":       yesOrNo[s.HashKnownHosts],
	}
	if s.ConnectTimeout > 0 {
		values["connecttimeout"] = strconv.Itoa(int(s.ConnectTimeout.Seconds()))
	}
	if !s.UseDefaultAgent {
		values["identityagent"] = cmp.Or(s.AgentSocket, "none")
	}
	return values
}
