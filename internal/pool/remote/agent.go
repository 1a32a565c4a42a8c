package remote

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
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

// An agentClient is a connection to an agent, shared by all logins.
type agentClient struct {
	conn  io.Closer
	agent agent.Agent
	// busy keeps the time that a listing waits for a signature, such as for a touch of a hardware key, out of agentTimeout.
	busy sync.Mutex
}

// dialAgent connects to an agent until ctx ends.
func dialAgent(ctx context.Context, socket string) (*agentClient, error) {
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
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// Hiding Close makes the library send one request at a time, which a Windows pipe needs.
	return &agentClient{conn: conn, agent: agent.NewClient(struct{ io.ReadWriter }{conn})}, nil
}

// signers lists the agent's keys. It hangs up on an agent that does not answer.
func (c *agentClient) signers() ([]ssh.Signer, error) {
	c.busy.Lock()
	defer c.busy.Unlock()
	defer time.AfterFunc(agentTimeout, func() { _ = c.conn.Close() }).Stop()
	signers, err := c.agent.Signers()
	if err != nil {
		return nil, fmt.Errorf("the agent does not list its keys: %w", err)
	}
	for i, signer := range signers {
		if withAlgorithms, ok := signer.(ssh.AlgorithmSigner); ok {
			signers[i] = agentSigner{withAlgorithms, c}
		}
	}
	return signers, nil
}

// An agentSigner marks its agent as busy while it signs.
type agentSigner struct {
	ssh.AlgorithmSigner
	client *agentClient
}

func (s agentSigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	s.client.busy.Lock()
	defer s.client.busy.Unlock()
	return s.AlgorithmSigner.SignWithAlgorithm(random, data, algorithm)
}
