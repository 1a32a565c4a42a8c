package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-dev/berth/internal/pool/expect"
)

// The timeouts and leases are longer because a guest is slow. The patches leave a master's one CPU room
// for both replicas of Berth and of CoreDNS, as during a drain of the other guest.
const poolLayout = `apiVersion: berth.dev/v1alpha1
kind: Pool
metadata: {name: lab}
spec:
  versions: %s
  kubeadm:
    ignorePreflightErrors: [NumCPU]
    skipCoreDNS: %t
    timeouts: {controlPlaneComponentHealthCheck: 15m, kubeletHealthCheck: 10m, kubernetesAPICall: 5m, etcdAPICall: 5m, tlsBootstrap: 10m, upgradeManifests: 15m}
    patches:
    - {target: kube-controller-manager, patch: "spec: {containers: [{name: kube-controller-manager, resources: {requests: {cpu: 50m}}}]}"}
    - {target: kube-scheduler, patch: "spec: {containers: [{name: kube-scheduler, resources: {requests: {cpu: 25m}}}]}"}
  kubeAPIServer: {etcd-healthcheck-timeout: 14s, etcd-readycheck-timeout: 14s}
  kubeControllerManager: %[3]s
  kubeScheduler: %[3]s
  %s
  machines:
  - %s
`

const (
	masterAndNode = "Master, Node"
	withoutQuota  = "berth: {skip: true}"
	bundled       = " --bundle pool-bundle.zip"
	applyPool     = "pool apply" + bundled
)

// machine is the guest's line in a pool file.
func (g guest) machine(name, roles string) string {
	return fmt.Sprintf("{name: %s, host: %s, roles: [%s]}", name, g.address(), roles)
}

// describe writes the pool file, with more fields of the spec.
func (l *lab) describe(fields string, machines ...string) {
	versions := get(os.ReadFile(filepath.Join(l.work.supplies(l.release), "versions")))
	election := `{leader-elect: "false"}`
	if strings.Count(strings.Join(machines, ""), "Master") > 1 {
		election = "{leader-elect-lease-duration: 60s, leader-elect-renew-deadline: 50s, leader-elect-retry-period: 10s}"
	}
	l.write("pool.yaml", fmt.Sprintf(poolLayout, versions, l.release.coreDNS == nil, election, strings.ReplaceAll(fields, "\n", "\n  "), strings.Join(machines, "\n  - ")))
}

func (l *lab) bundle() {
	l.berth("pool bundle --from " + filepath.Base(l.work.supplies(l.release)))
}

// build applies the pool file, and takes the cluster's kubeconfig.
func (l *lab) build(patterns ...string) {
	l.berth(applyPool, append(patterns, "^The pool is as the file says")...)
	l.takeKubeconfig()
}

func (l *lab) takeKubeconfig() {
	l.write("kubeconfig", get(output(l.command(l.work.berth(), "pool kubeconfig"))))
}

// stateScript changes with every file of the pool's, and with each start of a service.
const stateScript = `find /etc /usr/local /opt /var/lib/berth /var/lib/kubelet/*.* -type f -printf '%p %T@\n' | sort
systemctl show --property=InvocationID containerd kubelet keepalived`

// applyAgain checks that another apply has nothing to do, and does nothing.
func (l *lab) applyAgain(guests ...guest) {
	state := func() (all string) {
		for _, g := range guests {
			all += get(g.ssh(stateScript))
		}
		return all
	}
	before := state()
	l.berth(applyPool, "^Nothing to do")
	if difference := cmp.Diff(before, state()); difference != "" {
		must(fmt.Errorf("the second apply changed the guests:\n%s", difference))
	}
}

// fetches waits until a web server gives a page that matches the pattern.
func (l *lab) fetches(what, address, pattern string) {
	client := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	l.eventually(what, func() error {
		response, err := client.Get("http://" + address)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		return expect.Mismatch(string(page), pattern)
	})
}
