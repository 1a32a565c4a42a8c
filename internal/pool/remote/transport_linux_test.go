package remote

import (
	"fmt"
	"testing"
)

func TestJumpHosts(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	for name, c := range map[string]struct{ forwarding, user string }{
		"forwarding, no shell": {"yes", "nologin"},
		"shell, no forwarding": {"no", "guest"},
	} {
		t.Run(name, func(t *testing.T) {
			jump := startServer(t, "AllowTcpForwarding "+c.forwarding)
			writeFile(t, jump.path("authorized_keys"), s.userKey.line(), 0o644)
			l := newLink(t, jump, 0)
			target := s.target(t, "root")
			target.JumpHosts = []string{fmt.Sprintf("%s@127.0.0.1:%d", c.user, l.port), c.user + "@" + jump.address()}

			wantError(t, runOnAll(t, copies(newTestClient(t, Options{}), target, 3)...), "jump host: the host key of", "is unknown")
			wantEqual(t, "connections to a jump host that is refused", l.connections(), 1)

			client := newTestClient(t, Options{AcceptNewHostKeys: true})
			hosts := copies(client, target, 4)
			check(t, runOnAll(t, hosts...))
			wantEqual(t, "connections after four hosts", l.connections(), 2)
			l.cut()
			check(t, runOnAll(t, hosts...))
			wantEqual(t, "connections after a drop", l.connections(), 3)

			target.Port = closedPort(t)
			wantError(t, connect(t, client.Host(target)), fmt.Sprint("cannot reach 127.0.0.1:", target.Port), "refused")
		})
	}
}

func TestProxyCommand(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	client := newTestClient(t, Options{},
		"Host broken", "ProxyCommand sh -c 'echo no route to %h >&2; exit 1'",
		"Host behind", `ProxyCommand bash -c 'exec 3<>/dev/tcp/127.0.0.1/%p 4<&0; cat <&4 >&3 & exec cat <&3'`)
	target := s.target(t, "root")
	target.Host = "behind"
	check(t, runOnAll(t, client.Host(target)))
	target.Host = "broken"
	wantError(t, connect(t, client.Host(target)), "the ProxyCommand failed", "no route to broken")
}
