package remote

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const (
	windowsPipes = `\\.\pipe\`
	// agentTimeout gives up on an agent that does not list its keys, such as a stale forwarded one.
	agentTimeout = 30 * time.Second
)

func defaultAgentSocket() string {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" && runtime.GOOS == "windows" {
		return windowsPipes + "openssh-ssh-agent"
	}
	return socket
}

// agentSigners lists an agent's keys. They can sign until ctx ends.
func agentSigners(ctx context.Context, socket string) ([]ssh.Signer, error) {
	var conn io.ReadWriteCloser
	var err error
	if strings.HasPrefix(socket, windowsPipes) {
		conn, err = os.OpenFile(socket, os.O_RDWR, 0)
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	if err != nil {
		return nil, fmt.Errorf("the agent cannot be reached: %w", err)
	}
	hangUp := func() { _ = conn.Close() }
	context.AfterFunc(ctx, hangUp)
	defer time.AfterFunc(agentTimeout, hangUp).Stop()
	// Hiding Close makes the library send one request at a time, which a Windows pipe needs.
	signers, err := agent.NewClient(struct{ io.ReadWriter }{conn}).Signers()
	if err != nil {
		return nil, fmt.Errorf("the agent does not list its keys: %w", err)
	}
	return signers, nil
}
