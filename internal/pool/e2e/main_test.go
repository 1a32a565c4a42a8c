// Package e2e runs the berth command against the hosts of package testhost, which says what is real
// on them and what stands in.
package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli"
	berthcontroller "github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/expect"
	"github.com/berth-dev/berth/internal/pool/supply"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

// hastyController is the name under which the test binary is berth with a shorter write timeout. A leader waits that
// out whenever the last one has crashed, which these tests make it do again and again.
const hastyController = "hasty-controller"

// TestMain lets the test binary be the berth program too, under that name.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "berth":
		os.Exit(cli.Main())
	case hastyController:
		os.Exit(cli.MainWith(berthcontroller.Timers{WriteTimeout: 5 * time.Second}))
	}
	// It is the lanes that limit the tests, unless the command line has -parallel.
	if err := flag.Set("test.parallel", "16"); err != nil {
		log.Fatal(err)
	}
	testhost.Main(m)
}

const (
	berthImage     = "registry.example.com/berth:test"
	flannelVersion = "0.28.9"
	patience       = 4 * time.Minute
)

// An operator has a folder with a pool file, and SSH to the hosts.
type operator struct {
	testing.TB
	*testhost.Network
	folder string
	// said is all that berth has printed.
	said strings.Builder
	// transcript has the commands that are yet to be logged, with their output.
	transcript []string
	// fatal is the error that ended the test, if one did.
	fatal error
}

func newOperator(tb testing.TB) *operator {
	o := &operator{TB: tb, Network: testhost.NewNetwork(tb), folder: tb.TempDir()}
	self, err := os.Executable()
	o.must(err)
	o.must(os.Symlink(self, o.path("berth")))
	o.SetBerth(hastyController)
	// The cause of a failure stands both before and after the commands, since a viewer may show only one end of a long log.
	tb.Cleanup(func() {
		if tb.Failed() && len(o.transcript) > 0 {
			tb.Log("all commands:\n" + strings.Join(o.transcript, ""))
		}
		if o.fatal != nil {
			tb.Logf("the test ended with: %.2000v", o.fatal)
		}
	})
	return o
}

func (o *operator) must(err error) {
	o.Helper()
	if err != nil {
		o.fatal = err
		o.Fatal(err)
	}
}

func (o *operator) path(name string) string { return filepath.Join(o.folder, name) }

func (o *operator) write(name, text string) { o.must(os.WriteFile(o.path(name), []byte(text), 0o600)) }

// describe writes the pool file, with more fields of the spec and a line for each machine.
func (o *operator) describe(fields string, machines ...string) {
	o.write("pool.yaml", fmt.Sprintf(`apiVersion: berth.dev/v1alpha1
kind: Pool
metadata: {name: lab}
spec:
  virtualIP: {address: %s}
  versions: {kubernetes: %s, flannel: %s}
  berth: {image: %s}
%s
  machines:
  - %s
`, o.VirtualIP(), o.KubernetesVersion(), flannelVersion, berthImage, fields, strings.Join(machines, "\n  - ")))
}

func (o *operator) bundle() {
	flannel, plugin := supply.FlannelImages(flannelVersion)
	o.succeeds("pool bundle --from " + o.BundleFolder(flannel, plugin, supply.NetworkPolicyImage(&berth.PoolSpec{}), berthImage))
}

func (o *operator) command(arguments string) *exec.Cmd {
	cmd := exec.CommandContext(o.Context(), o.path("berth"), strings.Fields(arguments)...)
	cmd.Dir, cmd.Env = o.folder, []string{"HOME=" + o.Home(), "PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + o.path("kubeconfig")}
	return cmd
}

func (o *operator) quietly(arguments string) (stdout, all string, err error) {
	return o.watch(arguments, io.Discard)
}

// watch also gives the output to a viewer, as it comes.
func (o *operator) watch(arguments string, viewer io.Writer) (stdout, all string, err error) {
	var out, diagnostics bytes.Buffer
	cmd := o.command(arguments)
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&out, viewer), io.MultiWriter(&diagnostics, viewer)
	err = cmd.Run()
	return out.String(), out.String() + diagnostics.String(), err
}

func (o *operator) run(arguments string) (stdout, all string, err error) {
	began, lines := time.Now(), new(timedLines)
	stdout, all, err = o.watch(arguments, lines)
	if !strings.HasPrefix(arguments, "pool kubeconfig") {
		o.said.WriteString(all)
		o.record(fmt.Sprintf("%s $ berth %s (%s)\n%s", began.Format(timeOfDay), arguments, time.Since(began).Round(100*time.Millisecond), lines))
	}
	return stdout, all, err
}

func (o *operator) record(command string) {
	if testing.Verbose() {
		o.Log(command)
	} else {
		o.transcript = append(o.transcript, command)
	}
}

// succeeds returns the standard output, which must match every pattern.
func (o *operator) succeeds(arguments string, patterns ...string) string {
	o.Helper()
	stdout, all, err := o.run(arguments)
	if err != nil {
		o.Fatalf("berth %s: %v\n%s", arguments, err, all)
	}
	o.has(stdout, append(patterns, "!Berth was not seen in charge")...)
	return stdout
}

func (o *operator) fails(arguments string, patterns ...string) {
	o.Helper()
	_, all, err := o.run(arguments)
	if err == nil {
		o.Fatalf("berth %s succeeded", arguments)
	}
	o.has(all, patterns...)
}

func (o *operator) has(text string, patterns ...string) {
	o.Helper()
	o.must(expect.Mismatch(text, patterns...))
}

func (o *operator) eventually(check func(context.Context) error) {
	o.Helper()
	o.must(cluster.Await(o.Context(), patience, check))
}

var asksOnly = regexp.MustCompile(`^(systemctl is-active|ctr -n k8s.io images ls|modprobe -n) `)

// unchanged fails if f makes a host run anything but a question, or write under its own folders.
func (o *operator) unchanged(hosts []*testhost.Host, f func()) {
	o.Helper()
	state := func() (all []string) {
		for _, h := range hosts {
			all = append(all, slices.DeleteFunc(h.Calls(), asksOnly.MatchString)...)
			all = append(all, strings.Split(h.Run(`find /etc /usr/local /opt /var/lib/berth /run/berth-* -type f -printf '%p %T@\n' 2>/dev/null | sort`), "\n")...)
		}
		return all
	}
	before := state()
	f()
	if after := state(); !slices.Equal(before, after) {
		o.Fatalf("the hosts changed: %q", slices.DeleteFunc(after, func(line string) bool { return slices.Contains(before, line) }))
	}
}
