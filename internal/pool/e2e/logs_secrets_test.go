package e2e

import (
	"encoding/base64"
	"testing"
)

// Every secret has "planted" in it, and none has a shape or a name by which masking would know it.
func TestLogsKeepOutRegistryPasswordsAndPrivateFiles(t *testing.T) {
	o := newOperator(t)
	m1 := o.AddHost("m1")
	pair := base64.StdEncoding.EncodeToString([]byte("ann:planted"))
	m1.Run(`put() { mkdir -p "${1%/*}"; cat >"$1"; }
put /etc/kubernetes/pki/berth/encryption.yaml <<<planted-1
put /etc/berth/containerd/registry-credentials.toml <<<planted-2
put /var/lib/berth/kubeadm.log <<<"refused planted, ` + pair + `, planted3here and planted4here"
ln -s /etc/kubernetes/pki/berth /var/lib/berth/pending`)
	o.write("secrets.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: registry}, stringData: {username: ann, password: planted}}\n---\n"+
		"{apiVersion: v1, kind: Secret, metadata: {name: licence}, stringData: {text: planted3here}}")
	o.write("private.txt", "planted4here\n")
	o.describe(`  secretsFile: secrets.yaml
  registryCredentials: {registry.example: registry}
  files:
  - {path: /srv/licence, secret: {name: licence, key: text}}
  - {path: /srv/private, source: private.txt, mode: "0640"}
  - {path: /srv/inline, content: "one\nplanted5here\n"}`, "{host: m1, roles: [Master, Node]}")

	o.succeeds("pool logs -o logs.tar.gz", "!planted")
	items := o.unpack(o.path("logs.tar.gz"))
	o.has(items["hosts/m1/files/var/lib/berth/kubeadm.log"], `^refused \(hidden\), \(hidden\)=*, \(hidden\) and \(hidden\)$`)
	o.has(items["pool.yaml"], "/srv/inline", `content: \(hidden\)`)
	o.has(items["summary.txt"], "encryption.yaml: it is a link into the folder of keys")
	o.lacks(items, "planted")
}
