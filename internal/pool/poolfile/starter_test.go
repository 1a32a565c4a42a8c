package poolfile_test

import (
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func TestStarter(t *testing.T) {
	for name, test := range map[string]struct{ hosts, vip, balancer, want string }{
		"two hosts have one master": {hosts: "ops@a root@b:2222", want: `
  machines:
  - {host: a, roles: [Master, Node], user: ops}
  - {host: b, roles: [Node], user: root, port: 2222}
`},
		"what all share is said once": {hosts: "ops@a:2222 ops@b:2222 ops@c:2222 ops@d:2222", balancer: "api", want: `
  machines:
  - {host: a, roles: [Master, Node]}
  - {host: b, roles: [Master, Node]}
  - {host: c, roles: [Master, Node]}
  - {host: d, roles: [Node]}
  ssh:
    user: ops
    port: 2222
  loadBalancer: api
`},
		"users of a directory, and URIs": {hosts: `CORP\ops@a ssh://ops%40corp.example@b:2222`, want: `
  machines:
  - {host: a, roles: [Master, Node], user: CORP\ops}
  - {host: b, roles: [Node], user: ops@corp.example, port: 2222}
`},
		"the default networks are in use": {hosts: "10.100.0.1", vip: "10.100.0.9", want: `
  machines:
  - {host: 10.100.0.1, roles: [Master, Node]}
  virtualIP:
    address: 10.100.0.9
  network:
    pods: 172.28.0.0/16
    services: 172.29.0.0/16
`},
		"IPv6": {hosts: "[2001:db8::1]", want: `
  machines:
  - {host: '2001:db8::1', roles: [Master, Node]}
  network:
    pods: fd00:10:244::/56
    services: fd00:10:96::/112
`},
	} {
		t.Run(name, func(t *testing.T) {
			got := string(must(poolfile.Starter{Hosts: strings.Fields(test.hosts), VirtualIP: test.vip, LoadBalancer: test.balancer}.Marshal()))
			equal(t, head+test.want[1:], got)
			parse(t, got)
		})
	}
}

func TestStarterMistakes(t *testing.T) {
	for want, starter := range map[string]poolfile.Starter{
		"host 3: a is listed twice, first as host 1": {Hosts: []string{"a", "b", "ops@a"}},
		"--virtual-ip: 192.0.2.1 is already host 1":  {Hosts: []string{"192.0.2.1"}, VirtualIP: "192.0.2.1"},
		"--load-balancer: must be host or host:port": {Hosts: []string{"a"}, LoadBalancer: "https://api"},
		"the user: must be a user name":              {Hosts: []string{"ssh://a=b@a"}},
		`"a:ssh"`:                                    {Hosts: []string{"a:ssh"}},
	} {
		_, err := starter.Marshal()
		wantError(t, err, want)
	}
}

func TestJumpHostsTakeWhatInitTakes(t *testing.T) {
	file := parse(t, head+`  machines:
  - {host: a, roles: [Master, Node], jumpHosts: ['CORP\ops@gate', ops@corp.example@gate, 'ssh://ops@gate:2222']}
`)
	target := must(file.Target(file.Pool.Spec.Machines[0]))
	equal(t, []string{`CORP\ops@gate`, "ops@corp.example@gate", "ssh://ops@gate:2222"}, target.JumpHosts)
}

func TestStarterRefusesAPasswordWithoutRepeatingIt(t *testing.T) {
	for _, host := range []string{"ssh://ops:hunter2@h", "ops:hunter2@h:22", "ops:hunter2 !;@h"} {
		_, err := (&poolfile.Starter{Hosts: []string{host}}).Marshal()
		wantError(t, err, "a password is not supported")
		equal(t, false, strings.Contains(err.Error(), "hunter2"))
	}
	must((&poolfile.Starter{Hosts: []string{"ssh://ops;fingerprint=aa:bb@h:22", "ops@[2001:db8::1]:22"}}).Marshal())
}
