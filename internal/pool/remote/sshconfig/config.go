// Package sshconfig reads OpenSSH's client configuration with the result that `ssh -G` gives, and refuses
// the files that ssh refuses. Where releases differ it follows OpenSSH 10.5.
//
// It needs no ssh program. If one is installed, that program decides whether the lines that Berth has no
// use for are valid, since the keywords, values and algorithms differ between releases and vendors.
//
// Like ssh, [Config.Resolve] runs the commands of "Match exec" and looks up names for CanonicalizeHostname.
package sshconfig

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
)

// Options say where the configuration is, and whose it is.
type Options struct {
	// File replaces ~/.ssh/config and the system's file, as ssh's -F does. It may be "none".
	File string
	// Home is the user's home folder, or "" if there is none.
	Home      string
	LocalUser string
	// SSHProgram is the name or path of the user's ssh. It may be empty, or not installed.
	SSHProgram string
}

// A Config is the user's and the system's configuration. It is safe for concurrent use.
type Config struct {
	options   Options
	installed *installedSSH
	// roots are the files that ssh starts from, the one that takes precedence first.
	roots []root

	mu sync.Mutex
	// included has the files that Include lines have led to, by path.
	included map[string][]directive
}

type root struct {
	directives []directive
	isSystem   bool
}

// Load reads the configuration, and reports the first mistake that does not depend on the destination.
func Load(ctx context.Context, options Options) (*Config, error) {
	c := &Config{options: options, installed: newInstalledSSH(options.SSHProgram), included: map[string][]directive{}}
	err := c.readRoots(ctx)
	if err != nil {
		return nil, err
	}
	check := newLookup(c, Destination{})
	check.onlyChecks = true
	err = check.pass(ctx)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) readRoots(ctx context.Context) error {
	named := c.options.File != ""
	read := func(path string, isSystem bool) error {
		if !named && !isSystem {
			if err := checkPermissions(path); err != nil {
				return err
			}
		}
		directives, err := c.readFile(ctx, path)
		if !named && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		c.roots = append(c.roots, root{directives, isSystem})
		return err
	}
	if c.options.File == "none" {
		return nil
	}
	err := read(c.ExpandHome(cmp.Or(c.options.File, "~/.ssh/config")), false)
	if err != nil || named {
		return err
	}
	return read(filepath.Join(systemFolder(), "ssh_config"), true)
}

func systemFolder() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("ProgramData"), "ssh")
	}
	return "/etc/ssh"
}
