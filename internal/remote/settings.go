package remote

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh/knownhosts"
)

// settings are a Target completed from the SSH configuration.
type settings struct {
	user, address  string
	connectTimeout time.Duration
	jumps          []string
	proxyCommand   string

	// ownKeyFile is the Target's. It must be readable, unlike keyFiles and defaultKeyFiles.
	ownKeyFile                string
	keyFiles, defaultKeyFiles []string
	identitiesOnly            bool
	agentSocket               string

	// knownAs is the host's name in known_hosts.
	knownAs                          string
	userKnownHosts, globalKnownHosts []string
	hashKnownHosts                   bool
}

const defaultConnectTimeout = 10 * time.Second

var environmentReference = regexp.MustCompile(`\$\{\w+\}`)

func (c *config) resolve(target Target) (settings, error) {
	if !validHost(target.Host) {
		return settings{}, fmt.Errorf("%q is not a host name or an IP address", target.Host)
	}
	l := c.lookup(target)
	port := cmp.Or(l.value("port"), "22")
	if target.Port != 0 {
		port = strconv.Itoa(target.Port)
	}
	if _, err := parsePort(port); err != nil {
		return settings{}, err
	}
	timeout, err := parseTimeout(l.value("connecttimeout"))
	if err != nil {
		return settings{}, err
	}
	s := settings{
		user:           l.user(),
		address:        net.JoinHostPort(l.hostName(), port),
		connectTimeout: cmp.Or(timeout, defaultConnectTimeout),
		jumps:          target.JumpHosts,
		ownKeyFile:     c.expandHome(target.IdentityFile),
		identitiesOnly: isYes(l.value("identitiesonly")),
		hashKnownHosts: isYes(l.value("hashknownhosts")),
	}
	s.knownAs = strings.ToLower(cmp.Or(l.value("hostkeyalias"), knownhosts.Normalize(s.address)))

	tokens := strings.NewReplacer("%%", "%", "%h", l.hostName(), "%p", port, "%r", s.user, "%n", target.Host,
		"%k", cmp.Or(l.value("hostkeyalias"), target.Host), "%d", c.home, "%u", c.localUser)
	paths := func(values ...string) []string {
		var expanded []string
		for _, value := range values {
			if value != "none" {
				value = environmentReference.ReplaceAllStringFunc(value, os.ExpandEnv)
				expanded = append(expanded, c.expandHome(tokens.Replace(value)))
			}
		}
		return expanded
	}
	pathsOr := func(keyword string, defaults ...string) []string {
		if d, ok := l.found[keyword]; ok {
			return paths(d.args...)
		}
		return paths(defaults...)
	}
	s.userKnownHosts = pathsOr("userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2")
	s.globalKnownHosts = pathsOr("globalknownhostsfile", filepath.Join(systemFolder(), "ssh_known_hosts"))
	s.keyFiles = paths(l.identityFiles...)
	if len(l.identityFiles) == 0 {
		s.defaultKeyFiles = paths("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa",
			"~/.ssh/id_ed25519_sk", "~/.ssh/id_ecdsa_sk")
	}
	switch socket := l.value("identityagent"); {
	case socket == "" || socket == "SSH_AUTH_SOCK":
		s.agentSocket = defaultAgentSocket()
	case strings.HasPrefix(socket, "$") && !strings.HasPrefix(socket, "${"):
		s.agentSocket = os.Getenv(socket[1:])
	case socket != "none":
		s.agentSocket = paths(socket)[0]
	}

	switch proxy := l.found["proxy"]; {
	case len(s.jumps) > 0 || len(proxy.args) == 0 || slices.Equal(proxy.args, []string{"none"}):
	case proxy.keyword == "proxyjump":
		s.jumps = strings.Split(strings.ReplaceAll(proxy.args[0], "ssh://", ""), ",")
	case strings.Contains(proxy.text, "%r") && !userPattern.MatchString(s.user):
		return settings{}, fmt.Errorf("user %q is not safe to put into a ProxyCommand: use ProxyJump, or leave out %%r", s.user)
	default:
		s.proxyCommand = tokens.Replace(proxy.text)
	}
	return s, nil
}

func isYes(value string) bool {
	return strings.EqualFold(value, "yes") || strings.EqualFold(value, "true")
}

// parseTimeout returns zero for a timeout that is not set.
func parseTimeout(value string) (time.Duration, error) {
	if value == "" || value == "none" {
		return 0, nil
	}
	text := strings.ToLower(value)
	if last := text[len(text)-1]; '0' <= last && last <= '9' {
		text += "s"
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < 0 {
		return 0, fmt.Errorf("ConnectTimeout %q is not a number of seconds: correct the SSH configuration", value)
	}
	return timeout, nil
}
