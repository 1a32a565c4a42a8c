package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
)

// relayScript copies between a session and a socket until either side closes.
const relayScript = `
exec 3<>"/dev/tcp/$host/$port" 4<&0
cat <&3 &
reader=$!
{ cat >&3 && kill "$reader"; } <&4 >/dev/null 2>&1 &
writer=$!
trap 'kill "$writer" 2>/dev/null || true' EXIT
wait "$reader"
`

// Dial opens a TCP connection as from the host. It needs neither root nor TCP forwarding.
//
// Dial does not wait for the host to connect: a failure to do so is the error of the first Read.
// The connection outlives ctx. It is not restored after a drop, and cannot be half closed.
func (h *Host) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if _, err := parsePort(port); err != nil || !validHost(host) {
		return nil, fmt.Errorf("%q is not a host and a port", address)
	}
	text, err := program(relayScript, map[string]string{"host": host, "port": port})
	if err != nil {
		return nil, err
	}
	s, err := h.session(ctx)
	if err != nil {
		return nil, err
	}
	// If this fails, the first Read says why.
	_, _ = io.WriteString(s.channel, frame(text))
	outcome := func() error {
		err := s.outcome()
		if exit, ok := errors.AsType[*ExitError](err); ok {
			return unreachableError{fmt.Errorf("connect from %s to %s: %w", h.target.Host, address, relayFailure(exit))}
		}
		return h.explainStart(err)
	}
	return newBridge(address, s.stdout, s.channel, outcome, s.close), nil
}

// relayFailure picks the reason out of a line such as "bash: connect: Connection refused".
func relayFailure(exit *ExitError) error {
	line, _, _ := strings.Cut(exit.Stderr, "\n")
	switch reason := strings.TrimSpace(line[strings.LastIndexByte(line, ':')+1:]); reason {
	case "":
		return exit
	case "Connection refused":
		return syscall.ECONNREFUSED
	default:
		return errors.New(strings.ToLower(reason))
	}
}
