package testhost

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth-dev/berth/internal/pool/testhost/standin"
)

const (
	bootTimeout = time.Minute
	logTail     = 25
)

// A Host is a machine that has only SSH.
type Host struct {
	Name, Address string

	network *Network
	// number is the last byte of the address.
	number                int
	folder                string
	system                system
	privateKey, publicKey string
	life                  atomic.Pointer[life]
}

// A life is the first process of a host's namespaces. When it ends, so does every other.
type life struct {
	process *os.Process
	over    chan struct{}
}

// AddHost returns once the host's sshd listens on port 22.
func (n *Network) AddHost(name string, options ...Option) *Host {
	n.tb.Helper()
	n.mu.Lock()
	number := firstHostByte + n.hosts
	n.hosts++
	n.mu.Unlock()
	if number > lastHostByte {
		n.tb.Fatalf("the network has no address left for host %s", name)
	}
	h := &Host{
		Name: name, Address: n.address(number), network: n, number: number,
		folder: filepath.Join(n.folder, "hosts", strconv.Itoa(number)), system: system{user: "root"},
	}
	for _, option := range options {
		option(&h.system)
	}
	h.privateKey, h.publicKey = n.newKey()
	n.introduce(h)
	n.must(os.MkdirAll(h.state("logs"), 0o755))
	n.must(os.MkdirAll(h.state("faults"), 0o755))
	n.write(h.state("calls"), "", 0o644)
	// Shims are also called without sudo.
	n.must(os.Chmod(h.state("calls"), 0o666))
	n.tb.Cleanup(func() {
		if n.tb.Failed() {
			h.printLogs()
		}
		h.halt()
	})
	h.boot()
	return h
}

func (h *Host) boot() {
	n := h.network
	n.tb.Helper()
	h.writeFiles()
	self, err := os.Executable()
	n.must(err)
	cmd := exec.Command("/bin/bash", n.shared("boot"), h.folder, n.shared(""), h.Address+"/16", n.address(gatewayByte), n.podRange(h.number),
		"stand-in="+self, "keepalived="+keepalivedProgram)
	for _, r := range releases() {
		for _, name := range kubernetesPrograms {
			cmd.Args = append(cmd.Args, r.version+"/"+name+"="+r.program(name))
		}
	}
	log, err := os.OpenFile(h.state("logs", "sshd"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	n.must(err)
	defer log.Close()
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = []string{"PATH=" + systemPath}, log, log, newNamespaces()
	plugged, err := cmd.StdinPipe()
	n.must(err)
	n.must(cmd.Start())
	l := &life{process: cmd.Process, over: make(chan struct{})}
	h.life.Store(l)
	go func() {
		_ = cmd.Wait() // it ends by a kill, or else the log says why
		close(l.over)
	}()

	n.must(ip(
		fmt.Sprintf("link add %s type veth peer name eth0 address %s netns %d", h.port(), n.hardwareAddress(h.number), cmd.Process.Pid),
		fmt.Sprintf("link set %s master %s up", h.port(), n.bridge())))
	_, err = io.WriteString(plugged, "\n")
	n.must(err)
	for timeout := time.After(bootTimeout); !exists(h.state("sshd.pid")); {
		select {
		case <-l.over:
			n.tb.Fatalf("host %s did not boot", h.Name)
		case <-timeout:
			n.tb.Fatalf("host %s did not boot within %s", h.Name, bootTimeout)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// halt returns once the host has no process, and so no mount.
func (h *Host) halt() {
	l := h.life.Swap(nil)
	if l == nil {
		return
	}
	// The kernel would remove the link too, but only after its name is needed again.
	_ = ip("link delete " + h.port()) // a host that did not boot has none
	_ = l.process.Kill()              // nor a process
	<-l.over
	_ = os.Remove(h.state("sshd.pid"))
}

// Wipe replaces the host with a fresh system that has the same name, address and host key, and is not
// cut off. Its calls and logs are kept.
func (h *Host) Wipe() {
	h.network.tb.Helper()
	h.halt()
	h.boot()
}

// Cut pulls the host's cable. Its processes go on. The test's own ARP entry for it ends at once, as it would within a minute.
func (h *Host) Cut() {
	h.network.must(ip("link set "+h.port()+" down", "neighbor flush to "+h.Address+" dev "+h.network.bridge()))
}

// Mend undoes Cut.
func (h *Host) Mend() { h.network.must(ip("link set " + h.port() + " up")) }

// Stop stops the kubelet and kills its pods. Starting the kubelet brings them back.
func (h *Host) Stop() {
	h.network.tb.Helper()
	h.Run("TESTHOST_NESTED=1 " + standin.Command + " stop-node")
}

// Run runs a script with bash -e as root, also on a host that is cut off, and returns its standard
// output as it is. If the script fails, so does the test.
func (h *Host) Run(script string) string {
	h.network.tb.Helper()
	output, err := h.Try(script)
	h.network.must(err)
	return output
}

// Try is Run for a script that may fail. The error has its standard error.
func (h *Host) Try(script string) (string, error) {
	l := h.life.Load()
	if l == nil {
		return "", fmt.Errorf("host %s is down", h.Name)
	}
	// Only a host has this path, so the script cannot run anywhere else.
	cmd := exec.Command(nsenterProgram, "--target", strconv.Itoa(l.process.Pid), "--mount", "--net", "--pid", "--ipc", "--uts",
		"/testhost/shared/confine", "/bin/bash", "--norc", "-ec", script)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = []string{"PATH=" + hostPath, "HOME=/root"}, &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("host %s: %s: %w\n%s%s", h.Name, script, err, output, &stderr)
	}
	return string(output), err
}

// Calls returns, in order, the command line of each call to systemctl, ctr, kubeadm and the programs
// that are only recorded, such as "systemctl enable --now kubelet". What kubeadm calls is left out.
func (h *Host) Calls() (calls []string) {
	text, err := os.ReadFile(h.state("calls"))
	h.network.must(err)
	for line := range strings.Lines(string(text)) {
		calls = append(calls, strings.TrimSuffix(line, "\n"))
	}
	return calls
}

// HoldsVirtualIP reports whether the host has the network's virtual IP.
func (h *Host) HoldsVirtualIP() bool {
	h.network.tb.Helper()
	return h.Run("ip -o address show to "+h.network.VirtualIP()) != ""
}

// BootID changes with each reboot.
func (h *Host) BootID() string {
	h.network.tb.Helper()
	return strings.TrimSpace(h.Run("cat /proc/sys/kernel/random/boot_id"))
}

// HostKey returns the public key, as a line of authorized_keys has it.
func (h *Host) HostKey() string { return h.publicKey }

// port is the bridge's end of the host's cable.
func (h *Host) port() string { return fmt.Sprintf("port%d-%d", h.network.number, h.number) }

// state returns a path in the folder that the host has as /testhost/state.
func (h *Host) state(names ...string) string {
	return filepath.Join(h.folder, "state", filepath.Join(names...))
}

func (h *Host) printLogs() {
	logs, _ := os.ReadDir(h.state("logs")) // the test has failed already
	paths := []string{h.state("calls")}
	for _, log := range logs {
		paths = append(paths, h.state("logs", log.Name()))
	}
	for _, path := range paths {
		if text, _ := os.ReadFile(path); len(text) > 0 {
			lines := strings.Split(strings.TrimSpace(string(text)), "\n")
			h.network.tb.Logf("host %s, the end of %s:\n%s", h.Name, filepath.Base(path), strings.Join(lines[max(0, len(lines)-logTail):], "\n"))
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
