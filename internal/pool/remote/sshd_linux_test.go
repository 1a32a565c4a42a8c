package remote

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/sync/errgroup"
)

const (
	sshdPath     = "/usr/sbin/sshd"
	sudoPassword = ` it's $(a) "pass\word" `
	// otherPassword is that of the user "other".
	otherPassword = "another one"
)

// sshdScript gives sshd its own users, sudoers and PAM rules, in a mount namespace.
const sshdScript = `
for file in passwd shadow group sudoers pam.d; do mount --bind "$1/etc/$file" "/etc/$file"; done
mount -t tmpfs -o mode=755 none /run
mkdir /run/sshd
if [ -d /var/lib/sudo ]; then mount -t tmpfs -o mode=700 none /var/lib/sudo; fi
umask 077
exec ` + sshdPath + ` -D -e -f "$1/sshd_config"
`

var loginShells = []string{"sh", "bash", "zsh", "fish", "tcsh"}

var directoryUsers = []string{`CORP\ann`, "ann@corp.example"}

// A server is a real sshd on loopback with a strict umask, no SFTP, and login shells that print banners.
// It has the users root, nopass (sudo with no password), ops and other (sudo with one), guest (no sudo),
// nologin, the directoryUsers (sudo with no password), and one named after each login shell.
type server struct {
	folder           string
	port             int
	hostKey, userKey testKey
}

func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("BERTH_TEST_HOSTS") == "1" {
		t.Fatalf("needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// startServer puts the given lines first in sshd_config, where they win.
func startServer(t testing.TB, config ...string) *server {
	t.Helper()
	for _, program := range []string{sshdPath, "sudo", "bash", "flock"} {
		if _, err := exec.LookPath(program); err != nil {
			missing(t, program)
		}
	}
	if os.Geteuid() != 0 || exec.Command("unshare", "--mount", "--propagation", "private", "true").Run() != nil {
		missing(t, "root, and the right to make a mount namespace")
	}
	s := &server{folder: t.TempDir(), hostKey: newKey(t), userKey: newKey(t)}
	check(t, os.Chmod(filepath.Dir(s.folder), 0o755))
	check(t, os.Chmod(s.folder, 0o755))
	s.writeUsers(t)
	config = append(config,
		"HostKey "+writeFile(t, s.path("host_key"), s.hostKey.pem(t, ""), 0o600),
		"AuthorizedKeysFile "+writeFile(t, s.path("authorized_keys"), s.userKey.line()+"\n", 0o644),
		"Banner "+writeFile(t, s.path("banner"), "Keep out\n", 0o644),
		"PidFile none", "StrictModes no", "UsePAM no", "PermitRootLogin yes",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "AllowTcpForwarding no")
	if !strings.Contains(strings.Join(config, "\n"), "ListenAddress") {
		config = append(config, "ListenAddress 127.0.0.1")
	}
	// Another process may take the port between the choice and sshd's start.
	for try := 1; ; try++ {
		listener := listen(t)
		s.port = portOf(listener)
		check(t, listener.Close())
		writeFile(t, s.path("sshd_config"), fmt.Sprintf("Port %d\n%s\n", s.port, strings.Join(config, "\n")), 0o600)
		log, listening := s.start(t)
		if listening {
			return s
		}
		if try == 3 {
			t.Fatalf("sshd did not start:\n%s", log)
		}
	}
}

func (s *server) start(t testing.TB) (log string, listening bool) {
	cmd := exec.Command("unshare", "--mount", "--propagation", "private", "sh", "-ec", sshdScript, "sh", s.folder)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(stderr); lines.Scan(); log += lines.Text() + "\n" {
		if strings.Contains(lines.Text(), "Server listening") {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return log, true
		}
	}
	return log, false
}

func (s *server) writeUsers(t testing.TB) {
	var passwd, shadow strings.Builder
	id := 61000
	add := func(name, shell, password string) {
		hash := []byte("*")
		if password != "" {
			var err error
			hash, err = bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
			check(t, err)
		}
		id++
		ids := fmt.Sprintf("%d:61000", id)
		if name == "root" {
			ids = "0:0"
		}
		path, _ := exec.LookPath(shell)
		fmt.Fprintf(&passwd, "%s:x:%s::%s:%s\n", name, ids, s.path("home"), path)
		fmt.Fprintf(&shadow, "%s:%s:19000::::::\n", name, hash)
	}
	add("root", "bash", "")
	add("sshd", "false", "")
	add("nopass", "bash", "")
	add("ops", "bash", sudoPassword)
	add("other", "bash", otherPassword)
	add("guest", "bash", sudoPassword)
	add("nologin", "false", "")
	var directoryRules string
	for _, user := range directoryUsers {
		add(user, "bash", "")
		directoryRules += fmt.Sprintf("#%d ALL=(ALL) NOPASSWD: ALL\n", id) // In sudoers, # and a number is a user id.
	}
	for _, shell := range loginShells {
		add(shell, shell, sudoPassword)
	}
	writeFile(t, s.path("etc/passwd"), passwd.String(), 0o644)
	writeFile(t, s.path("etc/shadow"), shadow.String(), 0o600)
	writeFile(t, s.path("etc/group"), "root:x:0:\npeople:x:61000:\n", 0o644)
	writeFile(t, s.path("etc/sudoers"), "Defaults !fqdn, !syslog, !mail_no_user, timestamp_timeout=0, use_pty\n"+
		"nopass ALL=(ALL) NOPASSWD: ALL\n"+directoryRules+
		"ops,other,"+strings.Join(loginShells, ",")+" ALL=(ALL) ALL\n", 0o440)
	writeFile(t, s.path("etc/pam.d/sudo"), "auth required pam_unix.so nodelay\n"+
		"account required pam_permit.so\nsession required pam_permit.so\n", 0o644)
	for _, file := range []string{".bashrc", ".zshenv", ".cshrc", ".config/fish/config.fish"} {
		writeFile(t, s.path("home/"+file), "echo Welcome; sh -c 'printf warning >&2; printf prompt'\n", 0o644)
	}
}

func (s *server) path(name string) string { return filepath.Join(s.folder, name) }

func (s *server) address() string { return fmt.Sprintf("127.0.0.1:%d", s.port) }

// target has the right key, and the host key pinned.
func (s *server) target(t testing.TB, user string) Target {
	return Target{
		Host: "127.0.0.1", Port: s.port, User: user,
		HostKeys: []string{s.hostKey.line()}, PrivateKey: []byte(s.userKey.pem(t, "")),
	}
}

func (s *server) host(t testing.TB, user string) *Host {
	return newTestClient(t, Options{}).Host(s.target(t, user))
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

// closedPort returns a port that the test holds without listening on it.
func closedPort(t testing.TB) int {
	t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	check(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	check(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(socket)
	check(t, err)
	return address.(*syscall.SockaddrInet4).Port
}

func run(t testing.TB, h *Host, script string) string {
	t.Helper()
	stdout, err := h.Run(t.Context(), Command{Script: script})
	check(t, err)
	return string(stdout)
}

// runOnAll checks that a script runs as root on all hosts at once.
func runOnAll(t testing.TB, hosts ...*Host) error {
	var group errgroup.Group
	for _, h := range hosts {
		group.Go(func() error {
			stdout, err := h.Run(t.Context(), Command{Script: `echo "$EUID"`})
			if err == nil && string(stdout) != "0\n" {
				return fmt.Errorf("ran as user %q", stdout)
			}
			return err
		})
	}
	return group.Wait()
}

// connect logs in, and waits for a shell to stand ready.
func connect(t testing.TB, h *Host) error {
	s, err := h.session(t.Context())
	if err == nil {
		s.close()
	}
	return err
}

func copies(client *Client, target Target, n int) []*Host {
	hosts := make([]*Host, n)
	for i := range hosts {
		hosts[i] = client.Host(target)
	}
	return hosts
}

func input(text string) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }
}
