package e2e

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/supply"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

// Without a bundle the programs would come from the internet, which these hosts' operator lacks too.
// So this test has a bundle's, under an offer that says they are not.
func TestKeepalivedComesFromThePackageManager(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	debian, rhel := o.AddHost("m1"), o.AddHost("m2", testhost.RHEL())
	o.describe("  kubeadm: {ignorePreflightErrors: [NumCPU]}", "{host: m1, roles: [Master, Node]}", "{host: m2, roles: [Master, Node]}")
	o.bundle()
	o.fails(apply, "m1, m2: it lacks keepalived")

	debian.Fault("init:before-certs", nil)
	p, source := o.open()
	if _, err := p.Apply(t.Context(), online{source}, silently); err == nil || !strings.Contains(err.Error(), "init:before-certs") {
		t.Fatalf("the apply did not get as far as kubeadm: %v", err)
	}
	o.has(strings.Join(debian.Calls(), "\n"), "^apt-get .*install .*keepalived$", "^systemctl reload-or-restart keepalived")
	o.has(strings.Join(rhel.Calls(), "\n"), "^dnf install .*keepalived$", "!^systemctl .*start keepalived")
}

type online struct{ supply.Source }

func (s online) Offer() supply.Offer {
	offer := s.Source.Offer()
	offer.Bundled = false
	return offer
}

// open does what the command does before it contacts a host.
func (o *operator) open() (*pool.Pool, supply.Source) {
	file, err := poolfile.Load(o.path("pool.yaml"))
	o.must(err)
	source, err := supply.OpenBundle(o.path("pool-bundle.zip"), &file.Pool.Spec)
	o.must(err)
	o.Cleanup(func() { source.Close() })
	p, _ := o.connect(file)
	return p, source
}

func (o *operator) connect(file *poolfile.File) (*pool.Pool, *remote.Client) {
	client, err := remote.NewClient(remote.Options{ConfigFile: filepath.Join(o.Home(), ".ssh", "config")})
	o.must(err)
	o.Cleanup(func() { client.Close() })
	return pool.New(file, client, controller{}), client
}

var silently = pool.Options{Observer: silence{}, Parallel: 25}

type silence struct{}

func (silence) Show(*plan.Plan)           {}
func (silence) Consent([]plan.Step) error { return nil }
func (silence) Begin(plan.Step)           {}
func (silence) End(plan.Step, error)      {}
func (silence) Say(string)                {}

// A controller can only be asked about.
type controller struct{ pool.Controller }

func (controller) Installed(ctx context.Context, config *rest.Config) (image, clientName string, _ error) {
	cluster, err := connection.New(config, nil)
	if err != nil {
		return "", "", err
	}
	return lookup.InstalledImage(ctx, cluster.Kube)
}
