package e2e

import (
	"context"
	"testing"

	"github.com/berth-dev/berth/internal/pool/expect"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

// storedSecret returns the bytes that etcd has for a Secret, as its own client would.
func (o *operator) storedSecret(master *testhost.Host, name string) string {
	o.Helper()
	client := o.etcdClient(master)
	var stored string
	o.eventually(func(ctx context.Context) (err error) {
		stored, err = readEtcd(ctx, client, master.Address, "/registry/secrets/"+name)
		return err
	})
	return stored
}

// inspectSecurity looks at a pool that was built with nothing set.
func (l *life) inspectSecurity() {
	masters := l.listed("m")
	l.asks(masters[2], "create secret generic fresh --from-literal word=in-plain-text --dry-run=client -o yaml | kubectl apply -f -")
	l.asks(masters[0], "get secret fresh --server https://"+masters[1].Address+":7443", "fresh")
	l.has(l.storedSecret(masters[0], "default/fresh"), `\Ak8s:enc:secretbox:`, "!in-plain-text")
	l.asks(masters[0], "get deployment -n berth-system berth-controller -o yaml", "--client-name=front-proxy-client")
	l.succeeds("pool status", "!Warning")
}

// TestSecuringAnExistingPool gives two masters without any protection all that a production cluster has.
func TestSecuringAnExistingPool(t *testing.T) {
	inLane(t)
	o := newOperator(t)
	o.SetBerth("berth") // the command as it is released, with its own timers
	m1, m2 := o.AddHost("m1", testhost.WithKeepalived()), o.AddHost("m2", testhost.WithKeepalived())
	machines := []string{"{host: m1, roles: [Master, Node]}", "{host: m2, roles: [Master, Node]}"}
	o.describe("", machines...)
	o.bundle()
	o.describe("  security: {encryptSecrets: false, enforceNetworkPolicy: false, webhookClientCertificate: false}", machines...)
	o.succeeds(apply)
	o.asks(m1, "create secret generic old --from-literal word=in-plain-text --dry-run=client -o yaml | kubectl apply -f -")
	o.has(o.storedSecret(m1, "default/old"), "in-plain-text")

	o.describe("", machines...)
	o.succeeds(apply, "!its control plane", "!kube-network-policies", "!webhooks")
	o.succeeds("pool status", "Warning: Secrets are stored in plain text", "Warning: NetworkPolicies are accepted and not enforced", "Warning: Berth's webhooks ask .* no client certificate")

	issuer := o.newIssuer()
	example, auditLog := o.auditAndOIDC(issuer)
	o.describe(example+`
  security: {encryptSecrets: true, enforceNetworkPolicy: true, webhookClientCertificate: true}
  machineGroups: [{machines: [m2], kubelet: {podPidsLimit: 4321}}]
  kubeadm:
    extraVolumes: {kubeScheduler: [{hostPath: /srv/scheduler, pathType: DirectoryOrCreate}]}
    patches: [{target: etcd, patch: "metadata: {labels: {patched: here}}"}]`, machines...)
	secure := apply + " --yes --no-backup"
	m2.Fault("upgrade:before-control-plane", nil)
	o.fails(secure, "stopped kubeadm at upgrade:before-control-plane")
	// One API server has the key now, and must not yet write with it.
	o.asks(m1, "create secret generic meanwhile --from-literal word=in-plain-text --server https://"+m1.Address+":6443")
	o.asks(m1, "get secret meanwhile --server https://"+m2.Address+":6443", "meanwhile")

	o.succeeds(secure, "require the API servers' client certificate", "rewrite every Secret")
	o.succeeds(apply, "^Nothing to do")
	o.succeeds("pool status", "!Warning")
	for _, name := range []string{"default/old", "default/meanwhile"} {
		o.has(o.storedSecret(m1, name), `\Ak8s:enc:secretbox:`, "!in-plain-text")
	}
	for _, h := range []*testhost.Host{m1, m2} {
		o.asks(h, "get secret old -o jsonpath={.data.word} --server https://"+h.Address+":6443", "^aW4tcGxhaW4tdGV4dA==$")
		o.has(h.Run("cat /etc/kubernetes/manifests/{etcd,kube-scheduler}.yaml; ls -d /srv/scheduler; ls /etc/kubernetes/tmp"), "patched: here", "path: /srv/scheduler", "!kubeadm-backup")
	}
	o.has(m2.Run("cat /var/lib/kubelet/config.yaml"), "podPidsLimit: 4321")
	o.has(m1.Run("cat /var/lib/kubelet/config.yaml"), "!podPidsLimit")
	o.write("kubeconfig", o.succeeds("pool kubeconfig"))
	o.berthIsInCharge()

	m1.Run("mv /etc/kubernetes/pki/berth/encryption.yaml /tmp")
	o.fails("pool backup --no-encrypt", "m1: .*it has lost /etc/kubernetes/pki/berth/encryption.yaml")
	m1.Run("mv /tmp/encryption.yaml /etc/kubernetes/pki/berth")

	// A token of the issuer logs in, and the audit log on the host has the request.
	token := o.token(issuer, "ann@example.com")
	o.eventually(func(context.Context) error {
		output, err := m1.Try(`kubectl --server https://` + m1.Address + `:6443 --certificate-authority /etc/kubernetes/pki/ca.crt --token ` + token + ` auth whoami
cat ` + auditLog)
		if err != nil {
			return err
		}
		return expect.Mismatch(output, `^Username +\S*ann@example.com`, `"username":"\S*ann@example.com"`, "!in-plain-text", "!aW4tcGxhaW4tdGV4dA")
	})
	o.has(o.said.String(), "!secretbox", "!PRIVATE KEY")
}
