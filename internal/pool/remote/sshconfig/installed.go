package sshconfig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"
)

// followedRelease is what "Match version" is compared with where no ssh is installed.
const followedRelease = "OpenSSH_10.5p1"

// questionTimeout is far more than ssh needs, since it only parses a file.
const questionTimeout = 20 * time.Second

// installedSSH asks the user's own ssh which lines it accepts.
type installedSSH struct {
	program string
	// release returns a text such as "OpenSSH_9.2p1", or "" if the program is missing or is not OpenSSH.
	release func() string
}

var releaseFormat = regexp.MustCompile(`(?m)^OpenSSH_[^\s,]+`)

func newInstalledSSH(program string) *installedSSH {
	return &installedSSH{program: program, release: sync.OnceValue(func() string {
		ctx, cancel := context.WithTimeout(context.Background(), questionTimeout)
		defer cancel()
		output, _ := exec.CommandContext(ctx, program, "-V").CombinedOutput()
		return string(releaseFormat.Find(output))
	})}
}

// recheck replaces Berth's verdict on each directive with that of ssh, if there is an ssh that answers.
//
// It asks about all the lines that Berth thinks valid at once, which usually settles the file.
func (s *installedSSH) recheck(ctx context.Context, directives []*directive) {
	if len(directives) == 0 || s.release() == "" {
		return
	}
	var likelyValid strings.Builder
	for _, d := range directives {
		if d.problem == nil {
			likelyValid.WriteString(d.keyword + " " + d.text + "\n")
		}
	}
	complaint, err := s.ask(ctx, likelyValid.String())
	if err != nil {
		return
	}
	allValid, complaints := complaint == "", map[string]string{}
	for _, d := range directives {
		if allValid && d.problem == nil {
			continue
		}
		line := d.keyword + " " + d.text
		complaint, asked := complaints[line]
		if !asked {
			if complaint, err = s.ask(ctx, line); err != nil {
				return
			}
			complaints[line] = complaint
		}
		switch {
		case complaint == "":
			d.problem = nil
		case strings.HasPrefix(complaint, "Bad configuration option"):
			d.problem = errUnknownKeyword
		default:
			// The first mistake that nothing can excuse ends the reading, so later ones do not matter.
			if d.problem == nil || errors.Is(d.problem, errUnknownKeyword) {
				d.problem = fmt.Errorf("ssh refuses this line: %s", complaint)
			}
			return
		}
	}
}

var complaintFormat = regexp.MustCompile(` line \d+: ([^\r\n]+)`)

// ask returns ssh's complaint about some lines, or "" if it accepts them. An error means that it gave no verdict.
//
// The lines go into a block that applies to no host, so ssh checks them and acts on none. They are in a
// file that only the user can read, since a line such as SetEnv may hold a secret.
func (s *installedSSH) ask(ctx context.Context, lines string) (complaint string, err error) {
	file, err := os.CreateTemp("", "berth-ssh-config-")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString("Host !*\n" + lines + "\n")
	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, questionTimeout)
	defer cancel()
	// With -G, ssh prints its settings and exits without connecting.
	output, err := exec.CommandContext(ctx, s.program, "-G", "-F", file.Name(), "localhost").CombinedOutput()
	if err == nil {
		return "", nil
	}
	if match := complaintFormat.FindSubmatch(output); match != nil {
		return string(match[1]), nil
	}
	return "", err
}
