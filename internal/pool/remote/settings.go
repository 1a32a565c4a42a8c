package remote

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/berth-dev/berth/internal/pool/remote/sshconfig"
)

// settings are a Target completed from the SSH configuration.
type settings struct {
	user, network, address string
	connectTimeout         time.Duration
	jumps                  []string
	proxyCommand           string

	// ownKeyFile is the Target's. It must be readable, unlike keyFiles and defaultKeyFiles.
	ownKeyFile                string
	keyFiles, defaultKeyFiles []string
	certificateFiles          []string
	identitiesOnly            bool
	agentSocket               string

	// knownAs is the host's name in known_hosts.
	knownAs                          string
	userKnownHosts, globalKnownHosts []string
	hashKnownHosts                   bool
}

const defaultConnectTimeout = 10 * time.Second

var defaultKeyNames = []string{"id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"}

func resolveSettings(ctx context.Context, config *sshconfig.Config, target Target) (settings, error) {
	if !validHost(target.Host) {
		return settings{}, fmt.Errorf("%q is not a host name or an IP address", target.Host)
	}
	if target.Port != 0 {
		if _, err := parsePort(strconv.Itoa(target.Port)); err != nil {
			return settings{}, err
		}
	}
	resolved, err := config.Resolve(ctx, sshconfig.Destination{
		Host: target.Host, Port: target.Port, User: target.User, JumpHosts: target.JumpHosts, Command: commandLine,
	})
	if err != nil {
		return settings{}, fmt.Errorf("read the SSH configuration: %w", err)
	}
	s := settings{
		user:             resolved.User,
		network:          resolved.Network,
		address:          net.JoinHostPort(resolved.HostName, strconv.Itoa(resolved.Port)),
		connectTimeout:   cmp.Or(resolved.ConnectTimeout, defaultConnectTimeout),
		jumps:            resolved.JumpHosts,
		proxyCommand:     resolved.ProxyCommand,
		ownKeyFile:       config.ExpandHome(target.IdentityFile),
		keyFiles:         resolved.IdentityFiles,
		certificateFiles: resolved.CertificateFiles,
		identitiesOnly:   resolved.IdentitiesOnly,
		agentSocket:      resolved.AgentSocket,
		userKnownHosts:   resolved.UserKnownHostsFiles,
		globalKnownHosts: resolved.GlobalKnownHostsFiles,
		hashKnownHosts:   resolved.HashKnownHosts,
	}
	s.knownAs = strings.ToLower(cmp.Or(resolved.HostKeyAlias, knownhosts.Normalize(s.address)))
	if resolved.UseDefaultAgent {
		s.agentSocket = defaultAgentSocket()
	}
	if resolved.UseDefaultKeys {
		for _, name := range defaultKeyNames {
			s.defaultKeyFiles = append(s.defaultKeyFiles, config.ExpandHome("~/.ssh/"+name))
		}
	}
	return s, nil
}
