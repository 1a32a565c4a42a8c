package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/berth-dev/berth/internal/pool/remote/sshconfig"
)

// dialTransport opens the stream that a connection to h runs over. Jump is a connection to h.via, if any.
func (h *Host) dialTransport(ctx context.Context, jump *connection) (net.Conn, error) {
	switch {
	case jump != nil:
		return h.dialThrough(ctx, jump)
	case h.settings.proxyCommand != "":
		return startProxyCommand(h.client.lifetime, h.settings.proxyCommand, h.settings.address)
	}
	conn, err := new(net.Dialer).DialContext(ctx, h.settings.network, h.settings.address)
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, unreachableError{failure.Err}
	}
	return conn, err
}

func (h *Host) dialThrough(ctx context.Context, jump *connection) (net.Conn, error) {
	address := h.settings.address
	channel, err := jump.client.DialContext(ctx, "tcp", address)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		if refusal.Reason == ssh.Prohibited {
			return h.via.Dial(ctx, address)
		}
		return nil, unreachableError{fmt.Errorf("jump host %s reports: %s", h.via, refusal.Message)}
	}
	if err != nil {
		return nil, err
	}
	return newBridge(address, channel, channel, func() error { return nil }, func() { _ = channel.Close() }), nil
}

func startProxyCommand(ctx context.Context, command, address string) (net.Conn, error) {
	ctx, stop := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "exec "+command)
	if runtime.GOOS == "windows" {
		args, err := sshconfig.SplitArguments(command)
		if err != nil || len(args) == 0 {
			stop()
			return nil, unreachableError{errors.New("the ProxyCommand is empty, or has a quote that is not closed")}
		}
		cmd = exec.CommandContext(ctx, args[0], args[1:]...)
	}
	var stderr tail
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		stop()
		return nil, unreachableError{fmt.Errorf("start the ProxyCommand: %w", err)}
	}
	outcome := func() error {
		if err := cmd.Wait(); err != nil {
			return unreachableError{fmt.Errorf("the ProxyCommand failed (%w): %s", err, lastLines(stderr.String()))}
		}
		return nil
	}
	return newBridge(address, stdout, stdin, outcome, stop), nil
}
