package e2e

import (
	"archive/tar"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/pool/testhost"
)

// Every secret that is planted has "planted" in it. Those in files that are not to be read have no shape
// or name that masking would know.
const plantScript = `put() { mkdir -p "${1%/*}"; cat >"$1"; }
for path in /var/lib/berth/{kubeadm.yaml,set-aside/old.log} /etc/berth/proxy.env /etc/kubernetes/{admin.conf,pki/ca.key,manifests/theirs.yaml} \
  /var/log/pods/team_job_1/main/0.log; do
  put $path <<<planted
done
ln -s /etc/kubernetes/pki/ca.key /var/lib/berth/link.log
put /var/lib/berth/kubeadm.log <<<"root joins with abcdef.planted012345678, as ops with planted-for-sudo"
put /var/lib/berth/membership.json <<<damaged
put /etc/keepalived/keepalived.conf <<<"auth_pass planted"
put /etc/containerd/config.toml <<<'password = "planted"'
put /etc/kubernetes/manifests/kube-apiserver.yaml <<<"    - --oidc-client-secret=planted"
put /var/log/pods/kube-system_etcd-m1_1/etcd/0.log <<END
2001-01-01T00:00:00Z stderr F long ago
$(date -u +%FT%TZ) stderr F dialling https://ann:planted@proxy
END
{ seq 300000; printf 'a \0 byte\n'; } | put /var/lib/berth/packages.log`

func TestLogsOfHostsWithoutACluster(t *testing.T) {
	o := newOperator(t)
	m1, m2 := o.AddHost("m1", testhost.SudoUser("ops", "planted-for-sudo"), testhost.Strict()), o.AddHost("m2")
	m1.Run(plantScript)
	m2.Run("rm /root/.ssh/authorized_keys")
	o.write("secrets.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: ops, sudo-password: planted-for-sudo}}")
	o.describe("  secretsFile: secrets.yaml\n  proxy: {https: 'http://ann:planted-for-proxy@proxy:3128'}\n  network: {backend: {Type: wireguard, PSK: planted=}}",
		"{host: m1, roles: [Master, Node], credentialSecret: login}", "{host: m2, roles: [Node]}")
	written := func() []string {
		paths, err := filepath.Glob(o.path("*logs*"))
		o.must(err)
		return paths
	}

	o.fails("pool logs -o pool.yaml", "cannot write pool.yaml: file already exists", "!Plan")
	o.fails("pool logs -o nowhere/a.tar.gz", "cannot write nowhere/a.tar.gz: no such file", "!Plan")
	o.fails("pool logs --since 0", "must be at least 1s")
	o.succeeds("pool logs --dry-run", "m1, m2: collect facts", "write lab-logs-", "dry run")
	if left := written(); len(left) > 0 {
		t.Fatalf("a dry run left %q", left)
	}

	const changed = `find /etc /usr/local /opt /var/lib/berth /run/berth-* -type f -printf '%p %T@\n' 2>/dev/null | sort`
	before := m1.Run(changed)
	o.succeeds("pool logs --limit-mib 1 --parallel 1", "^Warning: m2: not reached: .+", `^Wrote lab-logs-\d{8}T\d{6}Z.tar.gz .*from 1 of 2 hosts`, "!planted")
	if m1.Run(changed) != before || len(written()) != 1 {
		t.Fatalf("the host has changed, or there is not one file: %q", written())
	}
	items := o.unpack(written()[0])
	for name, patterns := range map[string][]string{
		"summary.txt": {"m1: collected$", "m2: not reached: .+", "facts.json: .*is damaged", "link.log: it is a link", "packages.log: cut to the last 1 MiB", "cluster: no control-plane node serves"},
		"status.json": {`"state": "Unreachable"`},
		"pool.yaml":   {`http://ann:\(hidden\)@proxy`, `PSK: \(hidden\)`, "credentialSecret: login", "!kind: Secret"},

		"hosts/m1/system/addresses.txt":                               {m1.Address},
		"hosts/m1/files/var/lib/berth/kubeadm.log":                    {`^root joins with abcdef.\(hidden\), as ops with \(hidden\)$`},
		"hosts/m1/files/var/lib/berth/packages.log":                   {`\A\d{6}\n`, "^300000\na   byte$"},
		"hosts/m1/files/etc/keepalived/keepalived.conf":               {"auth_pass"},
		"hosts/m1/files/etc/containerd/config.toml":                   {"password"},
		"hosts/m1/files/etc/kubernetes/manifests/kube-apiserver.yaml": {"oidc-client-secret"},
		"hosts/m1/pods/kube-system_etcd-m1_1/etcd/0.log":              {"dialling", "!long ago"},
	} {
		o.has(items[name], patterns...)
	}
	o.lacks(items, "planted")

	// What has come before a host hangs is kept.
	m1.Run(`rm /var/lib/berth/membership.json; printf '#!/bin/sh\nexec sleep 60\n' >/usr/local/sbin/df; chmod 755 /usr/local/sbin/df`)
	o.succeeds("pool logs --timeout 2s -o hung.tar.gz", "m1: collected in part: it has not answered in 2s")
	o.has(o.unpack(o.path("hung.tar.gz"))["hosts/m1/facts.json"], "Debian")

	o.describe("", "{host: m2, roles: [Master, Node]}")
	o.fails("pool logs -o no-logs.tar.gz", "no host answered", "m2: not reached: .+")
	if len(written()) != 1 {
		t.Errorf("a failure left one of %q", written())
	}
}

// collectLogs checks the archive of a cluster that serves. The hosts have joined it, and those that are
// named cannot be reached.
func (o *operator) collectLogs(hosts []*testhost.Host, unreachable ...string) {
	o.Helper()
	said := o.succeeds("pool logs -o cluster-logs.tar.gz")
	items := o.unpack(o.path("cluster-logs.tar.gz"))
	o.must(os.Remove(o.path("cluster-logs.tar.gz")))
	for _, name := range unreachable {
		o.has(said, name+": not reached: .+")
		o.has(items["summary.txt"], name+": not reached: .+")
	}
	o.has(items["status.json"], `"etcd": \{`)
	o.has(items["pool.yaml"], "^kind: Pool$", "!^kind: Secret$")
	o.has(items["cluster/pods.json"], `"phase": "Running"`, `!"(env|annotations)"`)
	o.has(items["cluster/events.json"], `\A\[`)

	secrets := []string{"PRIVATE KEY", sudoPassword}
	for _, h := range hosts {
		if slices.Contains(unreachable, h.Name) {
			continue
		}
		o.has(items["summary.txt"], h.Name+": collected$")
		o.has(items["cluster/nodes.json"], fmt.Sprintf(`"name": %q`, h.Name))
		o.has(items["cluster/records.json"], fmt.Sprintf(`"name": %q`, h.Name))
		wanted := []string{"facts.json", "system/routes4.txt", "journal/kubelet.log", "files/var/lib/berth/membership.json", "files/var/lib/berth/kubeadm.log",
			"files/etc/containerd/config.toml", "files/var/lib/kubelet/config.yaml"}
		if h.Run("find /etc/kubernetes -name etcd.yaml") != "" {
			wanted = append(wanted, "files/etc/kubernetes/manifests/etcd.yaml", "pods/kube-system_etcd-.*log", "pods/kube-system_kube-apiserver-.*log")
		}
		for _, name := range wanted {
			o.has(strings.Join(slices.Sorted(maps.Keys(items)), "\n"), "^hosts/"+h.Name+"/"+name+"$")
		}
		secrets = append(secrets, o.keysOf(h)...)
	}
	o.lacks(items, secrets...)
	for name, text := range items {
		if token := anyToken.FindString(text); token != "" {
			o.Errorf("%s has the token %s", name, token)
		}
	}
}

var (
	anyToken   = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b|\beyJ[\w-]+\.eyJ[\w-]+\.`)
	keyData    = regexp.MustCompile(`client-key-data: (\S+)`)
	privateKey = regexp.MustCompile(`PRIVATE KEY-----\n((?:[\w+/=]+\n)+)-----END`)
)

// keysOf returns each long line of each private key on a host, and the keys as its kubeconfigs have them.
func (o *operator) keysOf(h *testhost.Host) (secrets []string) {
	text := h.Run(`find /etc/kubernetes /var/lib/kubelet -type f \( -name '*.key' -o -name '*.conf' -o -name '*.pem' \) -exec cat {} +`)
	for _, found := range keyData.FindAllStringSubmatch(text, -1) {
		key, err := base64.StdEncoding.DecodeString(found[1])
		o.must(err)
		secrets, text = append(secrets, found[1]), text+string(key)
	}
	for _, found := range privateKey.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, slices.DeleteFunc(strings.Fields(found[1]), func(line string) bool { return len(line) < 32 })...)
	}
	if len(secrets) == 0 {
		o.Fatalf("%s has no key to look for", h.Name)
	}
	return secrets
}

func (o *operator) lacks(items map[string]string, secrets ...string) {
	o.Helper()
	for name, text := range items {
		for _, secret := range secrets {
			if strings.Contains(name+text, secret) {
				o.Errorf("%s has the secret %q", name, secret)
			}
		}
	}
}

// unpack returns an archive's items by their names in its folder. Masking must have left JSON valid.
func (o *operator) unpack(path string) map[string]string {
	o.Helper()
	file, err := os.Open(path)
	o.must(err)
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Mode() != 0o600 {
		o.Fatalf("%s is not private: %v, %v", path, info, err)
	}
	unpacked, err := gzip.NewReader(file)
	o.must(err)
	for items, members := map[string]string{}, tar.NewReader(unpacked); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return items
		}
		o.must(err)
		text, err := io.ReadAll(members)
		o.must(err)
		_, name, _ := strings.Cut(header.Name, "/")
		items[name] = string(text)
		if filepath.Ext(name) == ".json" && !json.Valid(text) && !strings.Contains(name, "/files/") {
			o.Errorf("%s is not JSON:\n%s", name, text)
		}
	}
}
