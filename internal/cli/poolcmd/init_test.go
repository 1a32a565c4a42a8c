package poolcmd_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPoolInitAndCheck(t *testing.T) {
	t.Chdir(t.TempDir())
	expect := func(line, wantOut, wantErr string) {
		t.Helper()
		stdout, stderr := runOffline("", line)
		if diff := cmp.Diff(wantOut, stdout); diff != "" || !strings.Contains(stderr, wantErr) {
			t.Errorf("%s: (-want +got)\n%s\nstderr is %q, and should have %q", line, diff, stderr, wantErr)
		}
	}
	expect("init", "", "error: name the hosts")
	expect("init a a", "", "error: host 2: a is listed twice")
	expect("init a --virtual-ip 192.0.2.1 --load-balancer b", "", "give only one")
	expect("check", "", "write one with: berth pool init")
	expect("check lab.yaml", "", "berth pool check -f lab.yaml")

	expect("init ops@a ops@b ops@c:2222", "", "Fill in spec.virtualIP.address")
	expect("init other", "", "error: pool.yaml exists")
	expect("check", "", "error: pool.yaml:11: spec.virtualIP.address: is empty; fill in")

	data, err := os.ReadFile("pool.yaml")
	if err == nil {
		err = os.WriteFile("lab.yaml", []byte(strings.Replace(string(data), `""`, "192.0.2.10", 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	expect("check -f lab.yaml", `Pool:         berth
Kubernetes:   as installed, or else the default
API:          192.0.2.10:6443, a virtual IP with router id 10
Pods:         10.244.0.0/16, plugin flannel
Services:     10.96.0.0/12, domain cluster.local

NAME     ROLES         SSH
a        Master,Node   ops@a
b        Master,Node   ops@b
c-2222   Master,Node   ops@c:2222
`, "")
}

func TestPoolInitPipesIntoCheck(t *testing.T) {
	file, notes := runOffline("", "init a b c --load-balancer api -f -")
	summary, stderr := runOffline(file, "check -f -")
	if notes+stderr != "" || !strings.Contains(summary, "api:6443, your load balancer") {
		t.Errorf("got:\n%s%s%s", notes, summary, stderr)
	}
}

func TestPoolSchema(t *testing.T) {
	stdout, _ := runOffline("", "schema")
	var schema struct{ Title string }
	if err := json.Unmarshal([]byte(stdout), &schema); err != nil || schema.Title != "Berth pool file" {
		t.Errorf("the title is %q: %v", schema.Title, err)
	}
}
