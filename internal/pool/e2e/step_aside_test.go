package e2e

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/expect"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

// TestSteppingAside runs the real keepalived with Berth's files and unicast. No API server runs: a script in
// kubectl's place says whether a master is ready.
func TestSteppingAside(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	holder, other := o.AddHost("m1", testhost.WithKeepalived()), o.AddHost("m2", testhost.WithKeepalived())
	o.describe("  keepalived: {unicast: true}", "{host: m1, roles: [Master, Node]}", "{host: m2, roles: [Master, Node]}")
	file, err := poolfile.Load(o.path("pool.yaml"))
	o.must(err)
	pool := &render.Pool{Spec: &file.Pool.Spec, Masters: []string{holder.Address, other.Address}}
	start := func(h *testhost.Host) {
		for _, f := range pool.Files(render.Keepalived, &render.Node{Machine: berth.Machine{Address: h.Address, VIPNetworkInterface: "eth0"}}) {
			h.Run(fmt.Sprintf("mkdir -p %s; cat >%s <<'END'\n%sEND\nchmod %o %[2]s", path.Dir(f.Path), f.Path, f.Text, f.Mode))
		}
		h.Run(`mkdir /etc/kubernetes; echo 'server: https://127.0.0.1:6443' >/etc/kubernetes/scheduler.conf
			printf '#!/bin/sh\ntest -e /run/ready\n' >/usr/local/bin/kubectl; chmod +x /usr/local/bin/kubectl
			printf '#!/bin/sh\nexit 127\n' >/usr/local/bin/curl; chmod +x /usr/local/bin/curl
			systemctl start keepalived`)
	}
	logs := func(h *testhost.Host, pattern string) {
		t.Helper()
		o.eventually(func(context.Context) error { return expect.Mismatch(h.Run("journalctl -u keepalived"), pattern) })
	}
	stepAside := func(until time.Time) { holder.Run(fmt.Sprint("echo ", until.Unix(), " >", render.KeepalivedStepAside)) }

	// A file that a dead host has left counts for nothing once its time has passed.
	holder.Run("touch /run/ready")
	stepAside(time.Now().Add(-time.Second))
	start(holder)
	logs(holder, `berth_api\) succeeded`)
	logs(holder, "Entering MASTER STATE")

	// While no other master is ready, it keeps the address.
	start(other)
	stepAside(time.Now().Add(time.Hour))
	logs(holder, "(?s)succeeded.*priority from 100 to 50")
	time.Sleep(4 * time.Second) // in which the other would have taken over
	if !holder.HoldsVirtualIP() || other.HoldsVirtualIP() {
		t.Fatal("the address has left the only master that is ready")
	}

	other.Run("touch /run/ready")
	o.eventually(func(context.Context) error {
		if holder.HoldsVirtualIP() {
			return errors.New("the holder keeps the address")
		}
		return nil
	})
	if !other.HoldsVirtualIP() || !strings.Contains(holder.Run("journalctl -u keepalived"), "with higher priority 100, ours 50") {
		t.Error("the holder let go of the address before the other had it")
	}
}
