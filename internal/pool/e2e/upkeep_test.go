package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/berth-dev/berth/internal/pool/expect"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

// kubectl runs on a master.
func kubectl(h *testhost.Host, arguments string) (string, error) {
	return h.Try(`kubectl() { command kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 20s "$@"; }; kubectl ` + arguments)
}

// asks tries until kubectl's output matches.
func (o *operator) asks(h *testhost.Host, arguments string, patterns ...string) (output string) {
	o.Helper()
	o.eventually(func(context.Context) (err error) {
		if output, err = kubectl(h, arguments); err == nil {
			err = expect.Mismatch(output, patterns...)
		}
		return err
	})
	return output
}

// berthIsInCharge demands a leader at once. The other replica may take longer.
func (o *operator) berthIsInCharge() {
	o.Helper()
	first, _, _ := o.run("check")
	o.has(first, `^leader +ok`)
	o.eventually(func(context.Context) error {
		if _, all, err := o.quietly("check"); err != nil {
			return fmt.Errorf("berth check: %w\n%s", err, all)
		}
		return nil
	})
}

// newKey writes a private key of age, and returns the public one.
func (o *operator) newKey(name string) string {
	key, err := age.GenerateX25519Identity()
	o.must(err)
	o.write(name, key.String()+"\n")
	return key.Recipient().String()
}

func (l *life) expire() {
	m1, m2 := l.hosts["m1"], l.hosts["m2"]
	m2.EndCertificatesIn(60, m1)
	l.succeeds("pool status", `Warning: m2: its certificate \S+ expires on \S+ in (59|60) days; run berth pool renew`, "!Warning: m1")

	// As after a year with the power off.
	for _, h := range l.listed("") {
		h.Stop()
		h.ExpireCertificates(m1)
	}
	l.unchanged(l.listed(""), func() {
		l.fails("pool status", `m1 +NotReady`, `w1: its certificate kubelet.conf expired on`)
		l.fails(apply, "nothing was changed", "expired on .*; run berth pool renew")
		l.succeeds("pool renew --dry-run", "renew its certificates with kubeadm", "w1: give its kubelet a new certificate")
	})
	until := time.Now().UTC().Add(365 * 24 * time.Hour).Format("2006")
	l.succeeds("pool renew", "m1 serves apiserver until "+until, "m3 serves .* etcd/peer until "+until, "certificates are renewed")

	l.write("kubeconfig", l.succeeds("pool kubeconfig"))
	l.berthIsInCharge() // its leader lost the lease while the hosts were off
	l.whole()
	for _, m := range l.status().Machines {
		if first := m.Certificates[0]; time.Until(first.Expires) < 360*24*time.Hour || len(m.Warnings) > 0 {
			l.Errorf("%s has %+v, and the warnings %q", m.Name, first, m.Warnings)
		}
	}
	if served := servedCertificate(l, m2.Address+":7443"); time.Until(served.NotAfter) < 360*24*time.Hour || !slices.Contains(served.DNSNames, "api.example.com") {
		l.Errorf("m2 serves %v until %s", served.DNSNames, served.NotAfter)
	}
}

// The pod that holds the quota is on no Node, so it outlives any.
const team = `
{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {application-aware-quota/enable-gating: "true"}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: work, namespace: team}}
---
{apiVersion: v1, kind: Secret, metadata: {name: precious, namespace: team}, stringData: {word: kept}}
---
{apiVersion: aaq.kubevirt.io/v1alpha1, kind: ApplicationAwareResourceQuota, metadata: {name: share, namespace: team}, spec: {hard: {requests.cpu: "1"}}}`

func teamPod(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: team},
  spec: {serviceAccountName: work, nodeSelector: {rack: none}, containers: [{name: main, image: work, resources: {requests: {cpu: "1"}}}]}}`, name)
}

const gates = `get pods -n team --no-headers -o custom-columns=:.metadata.name,:.spec.schedulingGates[*].name`

// objects lists all that are not of one host or one moment.
func (l *life) objects(h *testhost.Host) []string {
	kinds := slices.DeleteFunc(strings.Fields(l.asks(h, "api-resources --verbs list,watch -o name")), func(kind string) bool {
		name, _, _ := strings.Cut(kind, ".")
		return slices.Contains([]string{"events", "leases", "nodes", "provisionedmachines", "certificatesigningrequests"}, name)
	})
	listed := l.asks(h, "get -A --no-headers -o custom-columns=:.kind,:.metadata.namespace,:.metadata.name,:.metadata.uid,:.spec.nodeName "+strings.Join(kinds, ","))
	var objects []string
	for line := range strings.Lines(listed) {
		if words := strings.Fields(line); words[4] == "<none>" && !strings.HasPrefix(words[2], "bootstrap-token-") && (words[0] != "Pod" || words[1] == "team") {
			objects = append(objects, strings.Join(words[:4], " "))
		}
	}
	return objects
}

func (l *life) backUp() {
	m := l.listed("m")[0]
	l.asks(m, "apply -f - <<<'"+team+"'")
	l.asks(m, "apply -f - <<<'"+teamPod("holds")+"'")
	l.asks(m, gates, `^holds +<none>`)
	l.asks(m, "apply -f - <<<'"+teamPod("waits")+"'")
	l.asks(m, gates, `^waits +\w`)
	l.stored = l.objects(m)

	recipient := l.newKey("key")
	l.unchanged(l.listed(""), func() {
		l.succeeds("pool backup --dry-run", "back up etcd", "dry run")
		l.fails("pool backup", "--recipient", "--no-encrypt")
		l.succeeds("pool backup -o lab.age -r "+recipient, "Wrote and verified lab.age", "encrypted to 1 recipient")
		l.fails("pool backup -o lab.age --no-encrypt", "lab.age exists")
	})
}

func (l *life) recover() {
	masters := l.listed("m")
	// Both replicas of Berth are lost with their masters.
	homes := strings.Fields(l.asks(masters[0], "get pods -n berth-system --no-headers -o custom-columns=:.spec.nodeName", `\Am\d\nm\d\n\z`))
	spared := slices.IndexFunc(masters, func(h *testhost.Host) bool { return !slices.Contains(homes, h.Name) })
	survivor, lost := masters[spared], slices.Concat(masters[:spared], masters[spared+1:])
	l.succeeds("pool recover", "Nothing to do")
	l.asks(survivor, "create configmap after-the-backup")
	for _, h := range lost {
		h.Cut()
	}
	l.unchanged([]*testhost.Host{survivor}, func() {
		l.fails("pool recover", "makes "+survivor.Name+" the only member of etcd", "To consent, add --yes")
	})
	l.succeeds("pool recover --yes", survivor.Name+" keeps a copy in /var/lib/berth/set-aside/", "deleted the replica", "etcd has a quorum again")
	l.asks(survivor, "get configmap after-the-backup")
	l.asks(survivor, "create configmap after-the-recovery")
	l.has(survivor.Run("cat /etc/kubernetes/manifests/etcd.yaml; ls /var/lib/berth /var/lib/berth/set-aside/*/member"), "!force-new-cluster", "!recovering", "^wal$")

	// The two that come back would be a majority of the old cluster.
	for _, h := range lost {
		h.Mend()
	}
	l.eventually(func(context.Context) error {
		_, all, _ := l.run("pool status")
		return expect.Mismatch(all, "1 of 1 members are up", lost[0].Name+": its etcd does not answer", lost[1].Name+": its etcd does not answer")
	})
	l.succeeds(apply+" --yes", lost[0].Name+" keeps its old data", lost[1].Name+": join the control plane")
	l.whole()
	l.asks(lost[0], "get configmap after-the-backup after-the-recovery")
}

// restore is a drill: the copy has an address of its own, and the hosts in its records go on serving.
func (l *life) restore() {
	const restore = "pool restore --bundle pool-bundle.zip -f copy.yaml "
	blank := l.AddHost("copy")
	original, err := os.ReadFile(l.path("pool.yaml"))
	l.must(err)
	settings, _, _ := strings.Cut(string(original), "  machines:")
	l.write("copy.yaml", strings.Replace(settings, "virtualIP:", "# virtualIP:", 1)+"  machines: [{host: copy, roles: [Master, Node]}]\n")
	whole, err := os.ReadFile(l.path("lab.age"))
	l.must(err)
	l.write("half.age", string(whole[:len(whole)/2]))
	l.newKey("other")

	l.unchanged(l.listed(""), func() {
		l.fails(restore+"half.age -i key", "half.age: it is cut short")
		l.fails(restore+"lab.age -i other", "no key in other opens it")
		if calls := blank.Calls(); len(calls) > 0 {
			l.Errorf("a bad backup has reached the host: %q", calls)
		}
		l.unchanged([]*testhost.Host{blank}, func() { l.succeeds(restore+"lab.age -i key --dry-run", "unpack the snapshot", "dry run") })

		blank.Fault("init:after-certs", nil)
		l.fails(restore+"lab.age -i key", "stopped kubeadm at init:after-certs", "safe to run the command again")
		l.fails(apply+" -f copy.yaml --yes", "restore of the backup [0-9a-f]{12} was cut off")
		l.succeeds(restore+"lab.age -i key", "Its host is not touched", "The cluster is restored, with its API at "+blank.Address)
		l.succeeds(apply+" -f copy.yaml", "^Nothing to do")
	})

	// On a single host, CoreDNS's budget would only hold up drains.
	const budget = "PodDisruptionBudget kube-system berth-coredns "
	l.stored = slices.DeleteFunc(l.stored, func(object string) bool { return strings.HasPrefix(object, budget) })
	restored := l.objects(blank)
	if lost := slices.DeleteFunc(slices.Clone(l.stored), func(object string) bool { return slices.Contains(restored, object) }); len(lost) > 0 {
		l.Errorf("these are not back: %q", lost)
	}
	l.Logf("%d objects are back", len(l.stored))
	l.has(strings.Join(restored, "\n"), "^ApplicationAwareResourceQuota team share", "^Pod team waits", "!after-the-backup")
	l.asks(blank, "get secret -n team precious -o jsonpath={.data.word}", "^a2VwdA==$")
	l.asks(blank, "get nodes -o name", `\Anode/copy\n\z`)
	if revision, _ := strconv.Atoi(l.asks(blank, "get node copy -o jsonpath={.metadata.resourceVersion}")); revision < 1e9 {
		l.Errorf("the revision is %d", revision)
	}

	// The pod still waits for its quota, and gets it.
	l.asks(blank, gates, `^holds +<none>`, `^waits +\w`)
	l.asks(blank, "delete pod -n team holds --ignore-not-found")
	l.asks(blank, gates, `^waits +<none>`)
	blank.Wipe()
}
