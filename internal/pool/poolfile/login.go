package poolfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/remote"
)

// Target says how to log in to a machine: one of the pool's, or one that is known only from its record in the cluster.
func (f *File) Target(m berth.Machine) (remote.Target, error) {
	// A record has not been through Load.
	var problems Problems
	newSource("", 0, &problems).checkAccess("", &m)
	if len(problems) > 0 {
		return remote.Target{}, fmt.Errorf("machine %s: %s", m.Name, problems[0].describe())
	}
	identity, err := f.resolve(m.IdentityFile)
	if err != nil {
		return remote.Target{}, fmt.Errorf("machine %s: identityFile: %w", m.Name, err)
	}
	target := remote.Target{
		Host: m.Host, Port: int(m.Port), User: m.User, IdentityFile: identity,
		HostKeys: slices.Clone(m.HostKeys), JumpHosts: slices.Clone(m.JumpHosts),
	}
	if m.CredentialSecret == "" {
		return target, nil
	}
	s := f.secrets[m.CredentialSecret]
	if s == nil {
		return remote.Target{}, fmt.Errorf("machine %s logs in with the Secret %q, which is no longer in the pool file; put it back until the machine is removed",
			m.Name, m.CredentialSecret)
	}
	target.User = cmp.Or(m.User, s.line(berth.SecretKeyUsername))
	target.PrivateKey = slices.Clone(s.data[berth.SecretKeySSHKey])
	target.Passphrase, target.SudoPassword = s.line(berth.SecretKeyPassphrase), s.line(berth.SecretKeySudoPassword)
	return target, nil
}

// inherit fills in a machine's login from spec.ssh.
func (f *File) inherit(own berth.Login) berth.Login {
	shared := f.Pool.Spec.SSH
	if s := f.secrets[own.CredentialSecret]; s == nil || s.line(berth.SecretKeyUsername) == "" {
		own.User = cmp.Or(own.User, shared.User)
	}
	own.Port = cmp.Or(own.Port, shared.Port)
	own.IdentityFile = cmp.Or(own.IdentityFile, shared.IdentityFile)
	own.CredentialSecret = cmp.Or(own.CredentialSecret, shared.CredentialSecret)
	if own.JumpHosts == nil {
		own.JumpHosts = slices.Clone(shared.JumpHosts)
	}
	return own
}

// A directory's users have names such as CORP\ann and ann@corp.example.
var userPattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@\\+-]{0,255}\$?$`)

// maxJumps bounds a list that is copied to every machine.
const maxJumps = 16

const userRule = "must be a user name, without spaces or quotes"

// checkAccess checks all that goes into a Target but for the Secret.
func (s *source) checkAccess(field string, m *berth.Machine) {
	switch at := child(field, "host"); {
	case m.Host == "":
		s.report(at, "is needed: a name or address to connect to")
	case isSSHHost(m.Host):
	case strings.ContainsAny(m.Host, "@:"):
		s.report(at, "must be a name or address alone; user and port are fields of their own")
	default:
		s.report(at, "must be a host name or an IP address")
	}
	for i, line := range m.HostKeys {
		if _, ok := parseHostKey(line); !ok {
			s.report(item(child(field, "hostKeys"), i), "must be one public key, as in /etc/ssh/ssh_host_ed25519_key.pub")
		}
	}
	s.checkLogin(field, &m.Login)
}

// parseHostKey also takes a line of ssh-keyscan, and returns that without the host in front.
func parseHostKey(line string) (string, bool) {
	line = strings.TrimSpace(line)
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil || strings.ContainsAny(line, "\r\n") || strings.HasPrefix(line, "@") || slices.Contains(options, "cert-authority") {
		return "", false
	}
	if len(options) > 0 {
		line = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	}
	return line, true
}

func (s *source) checkLogin(field string, login *berth.Login) {
	if login.User != "" && !userPattern.MatchString(login.User) {
		s.report(child(field, "user"), userRule)
	}
	if at := child(field, "port"); login.Port < 0 || login.Port > 65535 || login.Port == 0 && s.has(at) {
		s.report(at, portRule)
	}
	s.checkPath(child(field, "identityFile"), login.IdentityFile)
	if len(login.JumpHosts) > maxJumps {
		s.report(child(field, "jumpHosts"), "may have at most %d hosts", maxJumps)
	}
	for i, jump := range login.JumpHosts {
		if user, host, _, err := remote.ParseAddress(jump); err != nil || !isSSHHost(host) || user != "" && !userPattern.MatchString(user) {
			s.report(item(child(field, "jumpHosts"), i), "must be one [user@]host[:port]")
		}
	}
}

func (l *loader) checkCredential(field string, login *berth.Login) {
	s := l.secretAt(child(field, "credentialSecret"), login.CredentialSecret)
	if s == nil || s.credential {
		return
	}
	s.credential = true
	if !s.checkKeys(credentialKeys) {
		return
	}
	if !slices.ContainsFunc(credentialKeys, func(key string) bool { return s.data[key] != nil }) {
		s.report("", "the Secret %s needs at least one of the keys %s", s.name, strings.Join(credentialKeys, ", "))
	}
	if user := s.line(berth.SecretKeyUsername); user != "" && !userPattern.MatchString(user) {
		s.reportKey(berth.SecretKeyUsername, userRule)
	}
	if strings.ContainsAny(s.line(berth.SecretKeySudoPassword), "\r\n\x00") {
		s.reportKey(berth.SecretKeySudoPassword, "must be one line")
	}
	key, passphrase := s.data[berth.SecretKeySSHKey], s.line(berth.SecretKeyPassphrase)
	if key == nil {
		return
	}
	_, err := ssh.ParsePrivateKey(key)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); err != nil && !locked {
		s.reportKey(berth.SecretKeySSHKey, "must be a private key in OpenSSH's format or PEM")
	} else if locked && passphrase != "" {
		if _, err := ssh.ParsePrivateKeyWithPassphrase(key, []byte(passphrase)); err != nil {
			s.reportKey(berth.SecretKeyPassphrase, "does not open "+berth.SecretKeySSHKey)
		}
	}
}
