package testhost

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A system is how a host is set up before anyone logs in.
type system struct {
	user, password           string
	strict, rhel, keepalived bool
}

// An Option changes a host from the default: Debian, with a login for root.
type Option func(*system)

// SudoUser admits a user in place of root. With an empty password, sudo asks for none.
func SudoUser(name, password string) Option {
	return func(s *system) { s.user, s.password = name, password }
}

// Strict sets the umask to 077, turns off forwarding and SFTP, and prints banners before the login and
// on both streams of every command.
func Strict() Option { return func(s *system) { s.strict = true } }

// RHEL makes the host say that it is Rocky Linux, and gives it dnf in place of apt-get.
func RHEL() Option { return func(s *system) { s.rhel = true } }

// WithKeepalived has keepalived's package installed from the start.
func WithKeepalived() Option { return func(s *system) { s.keepalived = true } }

const (
	debianRelease = `PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"
NAME="Debian GNU/Linux"
VERSION_ID="12"
ID=debian
`
	rockyRelease = `PRETTY_NAME="Rocky Linux 9.6 (Blue Onyx)"
NAME="Rocky Linux"
VERSION_ID="9.6"
ID="rocky"
ID_LIKE="rhel centos fedora"
`
	sshdConfig = `HostKey /etc/ssh/ssh_host_ed25519_key
PidFile /testhost/state/sshd.pid
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
`
	strictProfile = `umask 077
echo 'This system is for authorized use only.'
echo 'Your session is being recorded.' >&2
`
)

// writeFiles writes what the boot script copies into the host's empty root.
func (h *Host) writeFiles() {
	s, home := h.system, "root"
	machineID := make([]byte, 16)
	rand.Read(machineID)
	files := map[string]string{
		"etc/hostname":                 h.Name + "\n",
		"etc/hosts":                    fmt.Sprintf("127.0.0.1 localhost\n::1 localhost\n%s %s\n", h.Address, h.Name),
		"etc/machine-id":               hex.EncodeToString(machineID) + "\n",
		"etc/os-release":               debianRelease,
		"etc/fstab":                    "",
		"etc/resolv.conf":              "",
		"etc/login.defs":               "",
		"etc/nsswitch.conf":            "passwd: files\ngroup: files\nshadow: files\nhosts: files\n",
		"etc/passwd":                   "root:x:0:0::/root:/bin/bash\nsshd:x:100:65534::/run/sshd:/bin/false\nnobody:x:65534:65534::/:/bin/false\n",
		"etc/group":                    "root:x:0:\ntty:x:5:\nnogroup:x:65534:\n",
		"etc/shadow":                   "root:*:20000::::::\n",
		"etc/pam.d/other":              "auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_permit.so\n",
		"etc/sudoers":                  "Defaults env_reset, secure_path=\"" + hostPath + "\"\nroot ALL=(ALL:ALL) ALL\n",
		"etc/ssh/sshd_config":          sshdConfig + "AllowUsers " + s.user + "\n",
		"etc/ssh/ssh_host_ed25519_key": h.privateKey,
		"root/.bashrc":                 "",
		"testhost/customize":           "chmod 600 /etc/shadow /etc/ssh/ssh_host_ed25519_key\nchmod 440 /etc/sudoers\nchmod 700 /root\n",
	}
	if s.user != "root" {
		home = "home/" + s.user
		files["etc/passwd"] += fmt.Sprintf("%s:x:1000:1000::/%s:/bin/bash\n", s.user, home)
		files["etc/group"] += s.user + ":x:1000:\n"
		files["etc/shadow"] += s.user + ":*:20000::::::\n"
		files["testhost/customize"] += "chown -R 1000:1000 " + quote("/"+home) + "\n"
		if s.password == "" {
			files["etc/sudoers"] += s.user + " ALL=(ALL:ALL) NOPASSWD: ALL\n"
		} else {
			files["etc/sudoers"] += s.user + " ALL=(ALL:ALL) ALL\n"
			files["testhost/customize"] += "chpasswd -c SHA512 <<<" + quote(s.user+":"+s.password) + "\n"
		}
	}
	files[home+"/.ssh/authorized_keys"] = h.network.authorizedKey + "\n"
	if s.strict {
		files["etc/ssh/sshd_config"] += "DisableForwarding yes\nBanner /etc/issue.net\n"
		files["etc/issue.net"] = "Log out now unless you have been given access.\n"
		files["etc/sudoers"] += "Defaults umask=0077\n"
		files[home+"/.bashrc"] = strictProfile
	} else {
		files["etc/ssh/sshd_config"] += "Subsystem sftp internal-sftp\n"
	}
	if s.rhel {
		files["etc/os-release"] = rockyRelease
	}
	if s.keepalived {
		files["testhost/customize"] += "install_keepalived\n"
	}

	for name, text := range files {
		h.network.write(filepath.Join(h.folder, "files", name), text, 0o644)
	}
	for _, mountPoint := range []string{"root", "layer"} {
		h.network.must(os.MkdirAll(filepath.Join(h.folder, mountPoint), 0o755))
	}
}

// quote makes one word for a shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
