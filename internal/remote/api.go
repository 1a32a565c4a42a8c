// Package remote runs scripts as root, copies files and opens TCP connections on hosts that have only SSH.
package remote

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
)

// A Target says how to reach one host.
type Target struct {
	Host string
	Port int
	User string
	// HostKeys are authorized_keys lines. If set, they are the only keys accepted.
	HostKeys                 []string
	IdentityFile             string
	PrivateKey               []byte
	Passphrase, SudoPassword string
	// JumpHosts are each [user@]host[:port].
	JumpHosts []string
}

// A Prompter asks the person at the terminal.
type Prompter interface {
	Confirm(question string) (bool, error)
	Secret(question string) (string, error)
}

// Options apply to all of a Client's hosts.
type Options struct {
	// ConfigFile replaces ~/.ssh/config and the system's file.
	ConfigFile string
	// Prompter is nil when there is nobody to ask.
	Prompter          Prompter
	AcceptNewHostKeys bool
}

// A Client holds what hosts share.
type Client struct{}

// NewClient reads the SSH configuration.
func NewClient(Options) (*Client, error) { return nil, errors.ErrUnsupported }

// Host returns a handle without connecting.
func (*Client) Host(Target) *Host { return &Host{} }

// Close ends every connection.
func (*Client) Close() error { return nil }

// A Command is a bash script to run as root.
type Command struct {
	Script string
	Vars   map[string]string
	Stdin  func() (io.ReadCloser, error)
	Once   bool
}

// A Host is one machine. It is safe for concurrent use.
type Host struct{}

// Connect logs in if that has not happened yet.
func (*Host) Connect(context.Context) error { return errors.ErrUnsupported }

// Run runs a script as root.
func (*Host) Run(context.Context, Command) (stdout []byte, err error) {
	return nil, errors.ErrUnsupported
}

// Put writes files, each atomically.
func (*Host) Put(context.Context, ...File) error { return errors.ErrUnsupported }

// Dial opens a TCP connection as from the host.
func (*Host) Dial(ctx context.Context, address string) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

// Lock takes a lock on the host.
func (*Host) Lock(ctx context.Context, path, holder string) (*Lock, error) {
	return nil, errors.ErrUnsupported
}

// HostKey is the authorized_keys line of the key that the host presented.
func (*Host) HostKey() string { return "" }

// A Lock is held until it is released or its connection dies.
type Lock struct{}

// Lost is closed when the lock ends without a Release.
func (*Lock) Lost() <-chan struct{} { return nil }

// Release frees the lock.
func (*Lock) Release() {}

// A LockedError says that somebody else holds the lock.
type LockedError struct{ Holder string }

func (e *LockedError) Error() string { return "locked by " + e.Holder }

// An ExitError says that a script failed.
type ExitError struct {
	Status int
	Stderr string
}

func (e *ExitError) Error() string { return fmt.Sprintf("exit status %d: %s", e.Status, e.Stderr) }

// ErrDropped says that the connection ended before the outcome was known.
var ErrDropped = errors.New("the connection dropped")

// A File is something to Put.
type File struct {
	Path   string
	Mode   fs.FileMode
	Size   int64
	SHA256 string
	Open   func() (io.ReadCloser, error)
}

// NewFile describes a file whose content is in memory.
func NewFile(path string, mode fs.FileMode, data []byte) File {
	sum := sha256.Sum256(data)
	return File{Path: path, Mode: mode, Size: int64(len(data)), SHA256: hex.EncodeToString(sum[:]),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }}
}
