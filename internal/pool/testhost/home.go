package testhost

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Home is a folder to use as HOME. Its .ssh has id_ed25519, which every host accepts, known_hosts, and
// a config that gives each host's user for both its name and its address. OpenSSH ignores HOME, so
// give it the config with -F.
func (n *Network) Home() string { return filepath.Join(n.folder, "home") }

func (n *Network) sshFile(name string) string { return filepath.Join(n.Home(), ".ssh", name) }

func (n *Network) makeHome() {
	private, public := n.newKey()
	n.authorizedKey = public
	n.write(n.sshFile("id_ed25519"), private, 0o600)
	n.write(n.sshFile("id_ed25519.pub"), public+"\n", 0o644)
	n.write(n.sshFile("known_hosts"), "", 0o600)
	n.write(n.sshFile("config"), fmt.Sprintf("IdentityFile %s\nUserKnownHostsFile %s\n", n.sshFile("id_ed25519"), n.sshFile("known_hosts")), 0o600)
}

// newKey returns a private key as a file has it, and the public one as a line of authorized_keys.
func (n *Network) newKey() (private, public string) {
	_, key, err := ed25519.GenerateKey(nil)
	n.must(err)
	block, err := ssh.MarshalPrivateKey(key, "")
	n.must(err)
	publicKey, err := ssh.NewPublicKey(key.Public())
	n.must(err)
	return string(pem.EncodeToMemory(block)), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(publicKey)))
}

func (n *Network) introduce(h *Host) {
	n.appendTo("config", fmt.Sprintf("\nHost %s %s\n  HostName %[2]s\n  User %s\n", h.Name, h.Address, h.system.user))
	n.trust(h, h.Address)
}

func (n *Network) trust(h *Host, address string) {
	n.appendTo("known_hosts", knownhosts.Normalize(address)+" "+h.HostKey()+"\n")
}

func (n *Network) appendTo(name, text string) {
	file, err := os.OpenFile(n.sshFile(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	n.must(err)
	defer file.Close()
	_, err = file.WriteString(text)
	n.must(err)
}
