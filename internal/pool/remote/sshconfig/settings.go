package sshconfig

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A Destination is what ssh would be given on its command line. What is set here wins over the configuration.
type Destination struct {
	// Host goes into commands as it is, so the caller must have checked that it is a name or an address.
	Host      string
	Port      int
	User      string
	JumpHosts []string
	// Command is what will run on the host. "Match command" and "Match sessiontype" look at it.
	Command string
}

// Settings say how to reach one destination. Their tokens, variables and home folders are expanded.
type Settings struct {
	HostName string
	Port     int
	User     string
	// Network is "tcp", "tcp4" or "tcp6".
	Network string
	// ConnectTimeout is zero if it is not set.
	ConnectTimeout time.Duration

	// At most one of these is set. JumpHosts are each [user@]host[:port] or an ssh:// URI, the nearest first.
	JumpHosts    []string
	ProxyCommand string

	IdentityFiles, CertificateFiles []string
	// UseDefaultKeys is set if there is no IdentityFile, not even "none".
	UseDefaultKeys bool
	IdentitiesOnly bool
	// AgentSocket is the agent to use, or "" for none, unless UseDefaultAgent is set.
	AgentSocket     string
	UseDefaultAgent bool

	HostKeyAlias                               string
	UserKnownHostsFiles, GlobalKnownHostsFiles []string
	HashKnownHosts                             bool
}

// Resolve returns the settings for a destination. An error names the file and the line that it is about.
func (c *Config) Resolve(ctx context.Context, destination Destination) (Settings, error) {
	l := newLookup(c, destination)
	err := l.run(ctx)
	if err != nil {
		return Settings{}, err
	}
	s := Settings{
		HostName: l.hostName(), Port: l.port(), User: l.user(), Network: "tcp" + l.addressFamily(),
		UseDefaultKeys: len(l.identityFiles) == 0,
		IdentitiesOnly: isYes(l.value("identitiesonly")),
		HostKeyAlias:   strings.ToLower(l.value("hostkeyalias")),
		HashKnownHosts: isYes(l.value("hashknownhosts")),
	}
	s.ConnectTimeout, _ = parseTime(l.value("connecttimeout")) // It has been checked.

	t := l.tokens()
	t['k'] = cmp.Or(s.HostKeyAlias, destination.Host) // While the files are read, ssh takes the HostName instead.
	if d, ok := l.found["user"]; ok && destination.User == "" {
		if s.User, err = t.only("dhijkLlnpu").expandWithVariables(s.User); err != nil {
			return Settings{}, d.refuse(err)
		}
		t['r'] = s.User
		t.hashConnection()
	}
	if s.JumpHosts, s.ProxyCommand, err = l.expandProxy(t); err != nil {
		return Settings{}, l.found[proxySlot].refuse(err)
	}
	if err := l.expandPaths(&s, t); err != nil {
		return Settings{}, err
	}
	return s, nil
}

// expandPaths fills in the settings that name files.
func (l *lookup) expandPaths(s *Settings, t tokens) (firstErr error) {
	paths := func(directives ...directive) (expanded []string) {
		for _, d := range directives {
			for _, arg := range d.args {
				path, err := t.expandWithVariables(arg)
				if err != nil {
					firstErr = cmp.Or(firstErr, d.refuse(err))
				}
				if !isNone(arg) {
					expanded = append(expanded, l.config.ExpandHome(path))
				}
			}
		}
		return expanded
	}
	pathsOr := func(keyword string, defaults ...string) []string {
		if d, ok := l.found[keyword]; ok {
			return paths(d)
		}
		return paths(directive{args: defaults})
	}
	s.IdentityFiles, s.CertificateFiles = paths(l.identityFiles...), paths(l.certificateFiles...)
	s.UserKnownHostsFiles = pathsOr("userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2")
	s.GlobalKnownHostsFiles = pathsOr("globalknownhostsfile",
		filepath.Join(systemFolder(), "ssh_known_hosts"), filepath.Join(systemFolder(), "ssh_known_hosts2"))

	socket := l.value("identityagent")
	switch variable, isVariable := socketVariable(socket); {
	case socket == "" || socket == "SSH_AUTH_SOCK":
		s.UseDefaultAgent = true
	case isVariable:
		s.AgentSocket = os.Getenv(variable)
	case !isNone(socket):
		s.AgentSocket = paths(l.found["identityagent"])[0]
	}
	return firstErr
}
