// Package remote runs scripts as root, copies files and opens TCP connections on hosts that have
// only SSH, bash and coreutils.
//
// The command line that sshd sees is a constant. Scripts, their variables and the sudo password
// travel on standard input, so the login shell interprets none of them and no process list shows them.
//
// A script whose connection drops is run again, perhaps while its first run goes on. Callers write
// scripts that are safe to repeat, or set [Command.Once].
package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"sync"
	"time"

	"github.com/berth-dev/berth/internal/pool/remote/sshconfig"
)

// A Target says how to reach one host. What it leaves out comes from the SSH configuration.
type Target struct {
	// Host is a name, an address or an alias from the SSH configuration.
	Host string
	Port int
	User string
	// HostKeys are authorized_keys lines. If set, they are the only keys accepted.
	HostKeys []string
	// IdentityFile and PrivateKey are offered before any other key, also to jump hosts.
	IdentityFile             string
	PrivateKey               []byte
	Passphrase, SudoPassword string
	// JumpHosts are each what [ParseAddress] takes, the nearest first.
	JumpHosts []string
}

// Options apply to all of a Client's hosts.
type Options struct {
	// ConfigFile replaces ~/.ssh/config and the system's file.
	ConfigFile string
	// Prompter is nil when there is nobody to ask.
	Prompter Prompter
	// AcceptNewHostKeys consents to every unknown host key. A changed one is still refused.
	AcceptNewHostKeys bool
}

// A Client holds what hosts share: the configuration, keys, known hosts, answers and jump hosts.
type Client struct {
	config     *sshconfig.Config
	keys       *keyring
	knownHosts *knownHosts
	sudo       *typedPasswords
	prompts    *serialPrompter
	timing     timing

	// lifetime ends at Close. Logins run under it, because several callers may wait for one.
	lifetime context.Context
	end      context.CancelCauseFunc

	mu    sync.Mutex
	hosts []*Host
	jumps map[jumpKey]*Host
}

type timing struct {
	// heartbeat is the time between keepalives, and between renewals of a lock.
	heartbeat time.Duration
	// silence is how long a connection may deliver nothing before it counts as dead.
	silence time.Duration
	// lease is how long a host keeps a lock that is not renewed. It exceeds silence plus heartbeat,
	// so that the holder learns of the loss before another can take the lock.
	lease time.Duration
}

var errClosed = errors.New("the SSH client is closed")

// NewClient reads the SSH configuration. Keys and known hosts are read once, when first needed.
func NewClient(options Options) (*Client, error) {
	// Without a home folder, as in some containers, a Target must bring its own keys.
	home, _ := os.UserHomeDir()
	config, err := sshconfig.Load(context.Background(), sshconfig.Options{
		File: options.ConfigFile, Home: home, LocalUser: localUser(), SSHProgram: "ssh",
	})
	if err != nil {
		return nil, fmt.Errorf("read the SSH configuration: %w", err)
	}
	var prompter Prompter
	prompts := &serialPrompter{prompter: options.Prompter}
	if options.Prompter != nil {
		prompter = prompts
	}
	c := &Client{
		config:     config,
		keys:       &keyring{prompter: prompter},
		knownHosts: newKnownHosts(prompter, options.AcceptNewHostKeys),
		sudo:       newTypedPasswords(prompter),
		prompts:    prompts,
		timing:     timing{heartbeat: 5 * time.Second, silence: 30 * time.Second, lease: time.Minute},
		jumps:      map[jumpKey]*Host{},
	}
	c.lifetime, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

// Host returns a handle with connections of its own. It does not connect yet, but it runs the
// commands of the configuration's "Match exec" lines, and looks up names for CanonicalizeHostname.
func (c *Client) Host(target Target) *Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.newHost(target, nil, 0)
}

// Close ends every connection, which frees every lock.
func (c *Client) Close() error {
	c.end(errClosed)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.hosts {
		h.disconnect()
	}
	return nil
}

// newHost resolves a target, which is reached through via if that is set. The caller holds c.mu.
func (c *Client) newHost(target Target, via *Host, depth int) *Host {
	h := &Host{client: c, target: target, via: via, sudoPassword: target.SudoPassword}
	c.hosts = append(c.hosts, h)
	h.settings, h.refusal = resolveSettings(c.lifetime, c.config, target)
	if h.refusal == nil && via == nil {
		h.via, h.refusal = c.lastJump(h, depth)
	}
	return h
}

// A jumpKey tells jump hosts apart: targets with equal keys share a connection.
type jumpKey struct {
	via                                           *Host
	address, identityFile, privateKey, passphrase string
}

const maxJumpDepth = 8

// lastJump returns the jump host next to h, or nil if h needs none.
func (c *Client) lastJump(h *Host, depth int) (*Host, error) {
	if depth > maxJumpDepth {
		return nil, fmt.Errorf("the jump hosts of %s form a loop: correct ProxyJump in the SSH configuration", h.target.Host)
	}
	var via *Host
	for _, address := range h.settings.jumps {
		user, host, port, err := ParseAddress(address)
		if err != nil {
			return nil, fmt.Errorf("jump host: %w", err)
		}
		if depth > 0 && host == h.target.Host {
			break // A ProxyJump under "Host *" also covers the jump host itself.
		}
		t := h.target
		key := jumpKey{via, address, t.IdentityFile, string(t.PrivateKey), t.Passphrase}
		if c.jumps[key] == nil {
			c.jumps[key] = c.newHost(Target{
				Host: host, Port: port, User: user,
				IdentityFile: t.IdentityFile, PrivateKey: t.PrivateKey, Passphrase: t.Passphrase,
			}, via, depth+1)
		}
		via = c.jumps[key]
	}
	return via, nil
}

func localUser() string {
	current, err := user.Current()
	if err != nil {
		return os.Getenv("USER")
	}
	// Windows puts the domain first.
	return current.Username[strings.LastIndexByte(current.Username, '\\')+1:]
}
