package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/pool/expect"
)

const (
	gateway   = "192.0.2.1"
	virtualIP = "192.0.2.2"
	// cpu has the instructions for keys and digests, and not the wide vectors, which are slow to emulate.
	cpu = "Westmere,+sha-ni,+bmi1,+bmi2,+adx"
)

// A guest is a machine on the lab's bridge. It keeps no state, so that any step can speak of one by its number.
type guest struct {
	*lab
	number int
	// kernelFlags are for its boot, besides those that all have.
	kernelFlags string
}

func (l *lab) guest(number int) guest { return guest{lab: l, number: number} }

// slowGuest has a kernel that takes its CPU's counter for one of 8 GHz, so that its seconds last two to four real
// ones. In real time, the probes and heartbeats of a full control plane take more than a core can emulate. It suits
// only guests that boot together, since a later one's clock would be ahead.
func (l *lab) slowGuest(number int) guest {
	return guest{lab: l, number: number, kernelFlags: "tsc_early_khz=8000000 tsc=reliable"}
}

func (g guest) name() string    { return fmt.Sprint("guest", g.number) }
func (g guest) address() string { return fmt.Sprint("192.0.2.", 10+g.number) }
func (g guest) monitor() string { return fmt.Sprint("127.0.0.1:", 4400+g.number) }

// connect makes the bridge. Its gateway leads nowhere.
func (l *lab) connect() {
	if _, err := net.InterfaceByName("bridge"); err != nil {
		l.ip("link set lo up", "link add name bridge address 02:00:00:00:00:01 type bridge", "address add "+gateway+"/24 dev bridge", "link set dev bridge up")
	}
}

func (l *lab) ip(commands ...string) {
	cmd := exec.CommandContext(l.ctx, "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	must(run(cmd))
}

// boot starts blank guests, and returns when they can be logged in to.
func (l *lab) boot(guests ...guest) {
	for _, g := range guests {
		g.start()
	}
	for _, g := range guests {
		l.eventually(g.name()+" has booted", func() error { return g.says("systemctl is-system-running --wait", "^running$") })
	}
}

// start gives the guest one CPU, and a disk that goes with it. Its translated code would overflow the default cache.
func (g guest) start() {
	g.ip("tuntap add "+g.name()+" mode tap", "link set "+g.name()+" master bridge up")
	must(run(g.work.qemu(g.ctx, "-accel", "tcg,tb-size=2047", "-cpu", cpu, "-smp", "1", "-m", "2560", "-nodefaults", "-display", "none", "-daemonize",
		"-kernel", g.work.root("vmlinuz"), "-initrd", g.work.root("initrd.img"),
		"-append", fmt.Sprintf("root=/dev/vda console=ttyS0 mitigations=off transparent_hugepage=never systemd.hostname=%s ip=%s::%s:255.255.255.0::ens3:none %s", g.name(), g.address(), gateway, g.kernelFlags),
		"-drive", "if=none,id=disk,format=raw,snapshot=on,file="+escape(g.work.path(systemFolder, "disk")), "-device", "virtio-blk-pci,drive=disk,addr=2",
		"-netdev", "tap,id=lan,script=no,downscript=no,ifname="+g.name(), "-device", fmt.Sprintf("virtio-net-pci,netdev=lan,addr=3,romfile=,mac=02:00:00:00:01:%02x", g.number),
		"-device", "virtio-rng-pci,addr=4", "-device", "qemu-xhci,addr=5",
		"-serial", "file:"+g.path(g.name()+".console"), "-qmp", "tcp:"+g.monitor()+",server=on,wait=off")))
}

// escape is for a value among QEMU's options.
func escape(value string) string { return strings.ReplaceAll(value, ",", ",,") }

// ssh runs a script as root.
func (g guest) ssh(script string) (string, error) {
	cmd := exec.CommandContext(g.ctx, "ssh", "-F", g.path(".ssh", "config"), "-o", "BatchMode=yes", g.address(), "sudo bash -e")
	cmd.Stdin = strings.NewReader(script)
	return output(cmd)
}

// says returns why a script's output does not match the patterns.
func (g guest) says(script string, patterns ...string) error {
	said, err := g.ssh(script)
	if err != nil {
		return err
	}
	return expect.Mismatch(said, patterns...)
}

// operate gives commands to QEMU's monitor, which answers them only with a complaint or OK.
func (g guest) operate(commands ...string) {
	for _, command := range commands {
		if answer := strings.TrimSpace(get(g.ask(command))); answer != "" && answer != "OK" {
			must(fmt.Errorf("%s: %s: %s", g.name(), command, answer))
		}
	}
}

func (g guest) ask(command string) (string, error) {
	connection, err := net.Dial("tcp", g.monitor())
	if err != nil {
		return "", err
	}
	defer connection.Close()
	quoted, err := json.Marshal(command)
	if err := errors.Join(err, connection.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintf(connection, `{"execute": "qmp_capabilities"} {"execute": "human-monitor-command", "id": "ours", "arguments": {"command-line": %s}}`, quoted); err != nil {
		return "", err
	}
	for messages := json.NewDecoder(connection); ; {
		var message struct {
			ID     string
			Return json.RawMessage
		}
		if err := messages.Decode(&message); err != nil {
			return "", err
		} else if message.ID == "ours" {
			var answer string
			err := json.Unmarshal(message.Return, &answer)
			return answer, err
		}
	}
}

// powerOff gives the guest no warning, and destroys its disk.
func (g guest) powerOff() {
	_, _ = g.ask("quit") // it may end before it answers
	g.eventually(g.name()+" is off", func() error {
		if _, err := g.ask("info status"); err == nil {
			return errors.New("QEMU still runs")
		}
		return nil
	})
	g.ip("link delete " + g.name())
}

// powerOffAll knows the guests that run by their links.
func (l *lab) powerOffAll() {
	for _, link := range get(net.Interfaces()) {
		if number, is := strings.CutPrefix(link.Name, "guest"); is {
			l.guest(get(strconv.Atoi(number))).powerOff()
		}
	}
}
