package main

import (
	"fmt"
	"os/exec"
	"strings"
)

// The server runs on the master, and its clients on the worker.
const (
	server = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector: {matchLabels: {app: server}}
  template:
    metadata: {labels: {app: server}}
    spec:
      terminationGracePeriodSeconds: 1
      nodeSelector: {kubernetes.io/hostname: m1}
      containers:
      - name: main
        image: $IMAGE
        command: [httpd, -f, -h, /web]
        volumeMounts: [{name: page, mountPath: /web}]
      volumes: [{name: page, secret: {secretName: page}}]
---
{apiVersion: v1, kind: Secret, metadata: {name: page}, stringData: {index.html: ` + secretPage + `}}
---
{apiVersion: v1, kind: Service, metadata: {name: server}, spec: {selector: {app: server}, ports: [{port: 80}]}}`

	client = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 1
      nodeSelector: {kubernetes.io/hostname: w1}
      containers:
      - {name: main, image: $IMAGE}`

	onlyFriends = `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-friends}
spec:
  podSelector: {matchLabels: {app: server}}
  ingress: [{from: [{podSelector: {matchLabels: {app: friend}}}]}]`

	// secretPage is the content of a Secret, which the server serves.
	secretPage = "never-stored-in-plain-text"

	coreDNSPods = "get pods -n kube-system -l k8s-app=kube-dns -o custom-columns=:.status.containerStatuses[0].ready,:.spec.nodeName"
	bootIDs     = "get nodes --no-headers -o custom-columns=:.status.nodeInfo.bootID"
)

// describeTwo lists a master that takes pods, and a worker.
func (l *lab) describeTwo(master, worker guest) {
	l.describe("", master.machine("m1", masterAndNode), worker.machine("w1", "Node"))
}

func (l *lab) defaults() {
	m, w := l.slowGuest(8), l.slowGuest(9)
	l.boot(m, w)
	l.describeTwo(m, w)
	l.bundle()
	l.build(`^\[\d+/\d+\] check that a pod on every host reaches a pod on another host and gets answers from DNS$`)
	l.applyAgain(m, w)
	l.berth("pool status", `^m1 +Ready`, `^w1 +Ready`, "!Warning")
	l.sees("the Nodes have the default versions", nodes, `^m1 +Ready .* v`+defaults.Kubernetes+` .* containerd://`+containerd.version, `^w1 +Ready`)

	l.apply("a server with its page in a Secret", server)
	l.apply("a client", fmt.Sprintf(client, "friend"))
	l.apply("another client", fmt.Sprintf(client, "stranger"))
	l.getsPage("stranger")
	l.apply("a NetworkPolicy", onlyFriends)
	l.inspectDefaults(m)
}

func (l *lab) reboot() {
	m, w := l.guest(8), l.guest(9)
	var renewed []string
	for _, id := range strings.Fields(l.sees("the boot IDs are noted", bootIDs, `\A\S+\n\S+\n\z`)) {
		renewed = append(renewed, "!"+id)
	}
	l.berth("pool reboot --all --yes --drain-timeout 15m")
	l.sees("both have new boot IDs", bootIDs, renewed...)
	l.sees("both are ready and take pods", nodes, `^m1 +Ready `, `^w1 +Ready `)
	l.inspectDefaults(m)
	l.applyAgain(m, w)
}

// secrets restores onto guests that have never had the key of the Secrets.
func (l *lab) secrets() {
	l.backUp()
	l.powerOffAll()
	m, w := l.slowGuest(10), l.slowGuest(11)
	l.boot(m, w)
	l.describeTwo(m, w)
	l.restoreBackup()
	l.sees("the Nodes are the new guests", nodes, `^m1 +Ready .* `+m.address()+` `, `^w1 +Ready .* `+w.address()+` `)
	l.inspectDefaults(m)
	l.applyAgain(m, w)
}

// inspectDefaults checks DNS, the NetworkPolicy, the Secret's encryption and Berth.
func (l *lab) inspectDefaults(master guest) {
	l.sees("CoreDNS runs on both hosts", coreDNSPods, `^true +m1$`, `^true +w1$`)
	l.getsPage("friend")
	l.awaitOutput("the stranger finds the server's address, and is kept out", l.askForPage("stranger"), []string{`^Connecting to server \(\d`, "^no page$"})
	l.getsPage("friend")
	l.eventually("etcd has the Secret, and not in plain text", func() error {
		return master.says(`grep -raoh -e k8s:enc:secretbox -e `+secretPage+` /var/lib/etcd | sort -u`, "^k8s:enc:secretbox$", "!"+secretPage)
	})
	l.asks("Berth finds itself well", "check")
}

func (l *lab) getsPage(client string) {
	l.awaitOutput("the "+client+" gets the page from the other host, by name", l.askForPage(client), []string{secretPage, "!no page"})
}

// askForPage returns a command that prints the server's address and then its page, or "no page".
func (l *lab) askForPage(client string) func() *exec.Cmd {
	return func() *exec.Cmd {
		cmd := l.kubectl("exec deployment/" + client + " -- sh -c")
		cmd.Args = append(cmd.Args, "timeout 30 wget -O - http://server 2>&1 || echo no page")
		return cmd
	}
}
