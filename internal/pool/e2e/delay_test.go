//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

// behind returns a machine's line, for a host at the given distance.
func behind(h *testhost.Host, roundTrip time.Duration, roles string) (line, address string) {
	address = h.Delay(roundTrip)
	host, port, _ := net.SplitHostPort(address)
	return fmt.Sprintf("{name: %s, host: %s, port: %s, user: root, address: %s, roles: [%s]}", h.Name, host, port, h.Address, roles), address
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds()
}

// ownProcessorTime is that of Berth and the delaying proxies, without the hosts'.
func ownProcessorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkGather compares gathering facts from 100 hosts with gathering them from one, logins included.
// All hosts share this machine's processors, which is what the ratio measures at short distances.
func BenchmarkGather(b *testing.B) {
	o := newOperator(b)
	var hosts []*testhost.Host
	for i := range 100 {
		hosts = append(hosts, o.AddHost(fmt.Sprint("h", i)))
	}
	for _, roundTrip := range []time.Duration{50 * time.Millisecond, 100 * time.Millisecond, 200 * time.Millisecond, 300 * time.Millisecond} {
		var lines []string
		for _, h := range hosts {
			line, _ := behind(h, roundTrip, "Master, Node")
			lines = append(lines, line)
		}
		o.describe("", lines...)
		file, err := poolfile.Load(o.path("pool.yaml"))
		o.must(err)
		gather := func(b *testing.B, count int) time.Duration {
			p, client := o.connect(file)
			began := time.Now()
			seen := p.Gather(b.Context(), file.Pool.Spec.Machines[:count])
			took := time.Since(began)
			for name, host := range seen {
				if host.Unreachable != "" || len(host.Addresses) == 0 {
					b.Fatalf("%s: no facts: %s", name, host.Unreachable)
				}
			}
			client.Close()
			time.Sleep(2 * time.Second) // for the sessions to end
			return took
		}
		b.Run(roundTrip.String(), func(b *testing.B) {
			var one, all []time.Duration
			before := ownProcessorTime(b)
			for b.Loop() {
				one, all = append(one, gather(b, 1)), append(all, gather(b, len(hosts)))
			}
			b.ReportMetric((ownProcessorTime(b)-before).Seconds()/float64(b.N), "own-cpu-s")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(one), "s/1-host")
			b.ReportMetric(median(all), "s/100-hosts")
			b.ReportMetric(median(all)/median(one), "ratio")
		})
	}
}

// BenchmarkIdleApply counts the round trips of an apply with nothing to do, on three masters and a
// worker. A count is the time that a longer distance adds, over that distance, so processor time
// drops out. The login is that of a bare SSH client, up to the end of its authentication.
func BenchmarkIdleApply(b *testing.B) {
	const near, far = 200 * time.Millisecond, time.Second
	o := newOperator(b)
	var hosts []*testhost.Host
	for _, name := range []string{"m1", "m2", "m3", "w1"} {
		hosts = append(hosts, o.AddHost(name, testhost.WithKeepalived()))
	}
	key, err := os.ReadFile(filepath.Join(o.Home(), ".ssh", "id_ed25519"))
	o.must(err)
	signer, err := ssh.ParsePrivateKey(key)
	o.must(err)
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(hosts[0].HostKey()))
	o.must(err)

	// move puts the pool at a distance. The machines' records have their ports, so that takes an apply.
	move := func(roundTrip time.Duration) (first string) {
		var lines []string
		for _, h := range slices.Backward(hosts) {
			roles := map[byte]string{'m': "Master, Node", 'w': "Node"}[h.Name[0]]
			var line string
			line, first = behind(h, roundTrip, roles)
			lines = append([]string{line}, lines...)
		}
		o.describe("  kubeadm: {ignorePreflightErrors: [NumCPU]}", lines...)
		if roundTrip == 0 {
			o.bundle()
		}
		if _, output, err := o.quietly(apply); err != nil {
			b.Fatal(output)
		}
		return first
	}
	measure := func(roundTrip time.Duration) (login, whole float64) {
		address := move(roundTrip)
		var logins, applies []time.Duration
		for range 7 {
			began := time.Now()
			client, err := ssh.Dial("tcp", address, &ssh.ClientConfig{User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.FixedHostKey(hostKey)})
			o.must(err)
			logins = append(logins, time.Since(began))
			client.Close()

			began = time.Now()
			stdout, output, err := o.quietly(apply)
			applies = append(applies, time.Since(began))
			o.has(stdout, "^Nothing to do")
			if err != nil {
				b.Fatal(output)
			}
		}
		return median(logins), median(applies)
	}
	move(0)
	for b.Loop() {
		nearLogin, nearWhole := measure(near)
		farLogin, farWhole := measure(far)
		login, whole := (farLogin-nearLogin)/(far-near).Seconds(), (farWhole-nearWhole)/(far-near).Seconds()
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(login, "trips/login")
		b.ReportMetric(whole-login, "trips/after-login")
		b.ReportMetric(nearWhole, "s/apply-at-200ms")
	}
}
