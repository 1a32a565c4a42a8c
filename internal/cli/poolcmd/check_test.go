package poolcmd_test

import (
	"strings"
	"testing"
)

func TestPoolCheckWarnsAndRefuses(t *testing.T) {
	const pool = "apiVersion: berth.dev/v1alpha1\nkind: Pool\nspec:\n  machines: [{host: a, roles: [Master]}]\n" +
		"  virtualIP: {address: 192.0.2.1}\n"
	stdout, stderr := runOffline(pool, "check -f -")
	if !strings.HasPrefix(stdout, "Pool:") || !strings.HasPrefix(stderr, "warning: standard input:5: spec.virtualIP.address: ") ||
		strings.Contains(stderr, "error") {
		t.Errorf("a warning must not fail the check; got:\n%s%s", stdout, stderr)
	}
	stdout, stderr = runOffline(pool+"  kubeProxy: {mode: userspace}\n", "check -f -")
	if stdout != "" || !strings.Contains(stderr, "error: standard input:6: spec.kubeProxy.mode: ") {
		t.Errorf("a setting that would fail on the hosts must fail the check; got:\n%s%s", stdout, stderr)
	}
}
