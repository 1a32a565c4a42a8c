package standin

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

const (
	unitsDir = "/run/testhost/units/"
	// settleTime is how long a service must last for its start to count.
	settleTime = 300 * time.Millisecond
)

var unitWord = regexp.MustCompile(`(?:[^\s"]|"[^"]*")+`)

// A service is as much of a unit as is needed to start it.
type service struct {
	command, environmentFiles []string
	environment               map[string]string
}

func startUnit(path string) error {
	name := filepath.Base(path)
	dropIns, err := filepath.Glob("/etc/systemd/system/" + name + ".d/*.conf")
	if err != nil {
		return err
	}
	s := service{environment: map[string]string{}}
	for _, file := range append([]string{path}, dropIns...) {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		s.read(string(text))
	}
	cmd, err := s.prepare()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// A service does not inherit its caller's.
	syscall.Umask(0o022)
	unit := daemon(unitsDir + strings.TrimSuffix(name, ".service"))
	ended, err := unit.start(cmd, "-")
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	select {
	case err := <-ended:
		return fmt.Errorf("the job for %s failed: %w", name, cmp.Or(err, errors.New("its process exited")))
	case <-time.After(settleTime):
	}
	// The test binary is slow to start, and what systemctl says next must not depend on that.
	for name == "kubelet.service" && unit.running() && !hasKubeletState(cmd.Process.Pid) {
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

func (s *service) read(text string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(line, "%%", "%")), "="); key {
		case "ExecStart":
			s.command = words(value)
		case "EnvironmentFile":
			s.environmentFiles = append(s.environmentFiles, value)
		case "Environment":
			s.assign(value)
		}
	}
}

func (s *service) assign(assignments string) {
	for _, word := range words(assignments) {
		if name, value, found := strings.Cut(word, "="); found {
			s.environment[name] = value
		}
	}
}

func (s *service) prepare() (*exec.Cmd, error) {
	for _, file := range s.environmentFiles {
		file, optional := strings.CutPrefix(file, "-")
		text, err := os.ReadFile(file)
		if err != nil && !optional {
			return nil, err
		}
		s.assign(string(text))
	}
	if len(s.command) == 0 || !filepath.IsAbs(s.command[0]) {
		return nil, fmt.Errorf("ExecStart is %q, and must start with an absolute path", s.command)
	}
	cmd := exec.Command(s.command[0])
	for _, word := range s.command[1:] {
		if name, isVariable := strings.CutPrefix(word, "$"); isVariable {
			cmd.Args = append(cmd.Args, words(s.environment[name])...)
		} else {
			cmd.Args = append(cmd.Args, word)
		}
	}
	// Static pods stay in the kubelet's session. Linux shares out the cores by session, so with one
	// each, control planes that start would stall the tests of other packages past their timeouts.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = append([]string{hostPath}, thrift...)
	for name, value := range s.environment {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd, nil
}

// words splits at spaces outside double quotes, and drops the quotes.
func words(text string) (found []string) {
	for _, word := range unitWord.FindAllString(text, -1) {
		found = append(found, strings.ReplaceAll(word, `"`, ""))
	}
	return found
}
