package remote

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/berth-dev/berth/internal/pool/remote/sshconfig"
)

// knownHosts holds the known_hosts files. Unlike the library's reader, it skips a line that it
// cannot parse, as ssh does, and sees the keys that were added since it read the file.
type knownHosts struct {
	prompter  Prompter
	acceptNew bool

	// consenting is held from a question until its answer is recorded.
	consenting sync.Mutex

	mu sync.Mutex
	// files is by path. The path "" holds keys that were accepted with no file to put them in.
	files map[string][]hostRecord
}

// A hostRecord is a line of a known_hosts file.
type hostRecord struct {
	marker   string
	patterns []string
	key      ssh.PublicKey
	path     string
	line     int
}

const (
	markerAuthority = "cert-authority"
	markerRevoked   = "revoked"
)

func newKnownHosts(prompter Prompter, acceptNew bool) *knownHosts {
	return &knownHosts{prompter: prompter, acceptNew: acceptNew, files: map[string][]hostRecord{"": nil}}
}

// records returns the lines that are about a host.
func (k *knownHosts) records(s settings) ([]hostRecord, error) {
	var records []hostRecord
	for _, path := range slices.Concat(s.userKnownHosts, s.globalKnownHosts, []string{""}) {
		file, err := k.load(path)
		if err != nil {
			return nil, err
		}
		for _, record := range file {
			if record.covers(s.knownAs) {
				records = append(records, record)
			}
		}
	}
	return records, nil
}

func (k *knownHosts) load(path string) ([]hostRecord, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if records, ok := k.files[path]; ok {
		return records, nil
	}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the known hosts: %w", err)
	}
	var records []hostRecord
	for i, line := range bytes.Split(data, []byte("\n")) {
		if marker, patterns, key, _, _, err := ssh.ParseKnownHosts(line); err == nil {
			records = append(records, hostRecord{marker, patterns, key, path, i + 1})
		}
	}
	k.files[path] = records
	return records, nil
}

func (r hostRecord) covers(name string) bool {
	hashed, ok := strings.CutPrefix(r.patterns[0], "|1|")
	if !ok {
		return sshconfig.MatchPatterns(strings.Split(strings.ToLower(strings.Join(r.patterns, ",")), ","), name)
	}
	encodedSalt, digest, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(encodedSalt)
	if err != nil {
		return false
	}
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == digest
}

// admit gets consent for an unknown key and records it.
func (k *knownHosts) admit(s settings, key ssh.PublicKey) error {
	k.consenting.Lock()
	defer k.consenting.Unlock()
	// Another login to the same host may have been first.
	records, err := k.records(s)
	if err != nil {
		return err
	}
	if err := (hostTrust{settings: s, records: records}).check(key); !errors.Is(err, errUnknownHostKey) {
		return err
	}
	if !k.acceptNew {
		if k.prompter == nil {
			return fmt.Errorf("the host key of %s is unknown (%s): pin it in hostKeys, log in once with ssh, or add --accept-new-host-keys",
				s.knownAs, fingerprint(key))
		}
		accepted, err := k.prompter.Confirm(fmt.Sprintf("The host key of %s is unknown (%s). Trust it?", s.knownAs, fingerprint(key)))
		if err != nil {
			return fmt.Errorf("ask about the host key of %s: %w", s.knownAs, err)
		}
		if !accepted {
			return fmt.Errorf("the host key of %s was not accepted (%s)", s.knownAs, fingerprint(key))
		}
	}
	return k.add(s, key)
}

func (k *knownHosts) add(s settings, key ssh.PublicKey) error {
	record := hostRecord{patterns: []string{s.knownAs}, key: key}
	if len(s.userKnownHosts) > 0 {
		name := s.knownAs
		if s.hashKnownHosts {
			name = knownhosts.HashHostname(name)
		}
		record.path = s.userKnownHosts[0]
		var err error
		if record.line, err = appendLine(record.path, name+" "+authorizedKey(key)); err != nil {
			return fmt.Errorf("record the host key of %s: %w: pin the key, or set UserKnownHostsFile to a file that can be written", s.knownAs, err)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.files[record.path] = append(k.files[record.path], record)
	return nil
}

// appendLine returns the number of the new line.
func appendLine(path, line string) (int, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	old, err := os.ReadFile(path)
	if err == nil {
		line += "\n"
		if len(old) > 0 && old[len(old)-1] != '\n' {
			line = "\n" + line
		}
		_, err = file.WriteString(line)
	}
	return bytes.Count(old, []byte("\n")) + strings.Count(line, "\n"), errors.Join(err, file.Close())
}
