package main

import (
	"errors"
	"os"
	"regexp"
)

// The page says where the pod runs. It prefers a worker.
const website = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 100, preference: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]}}
      containers:
      - name: main
        image: $IMAGE
        command: [sh, -c, "mkdir /web; echo on $NODE >/web/index.html; exec httpd -f -h /web"]
        env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, nodePort: 30080}]}}`

const websitePod = "get pods -l app=web --no-headers -o custom-columns=:.metadata.uid,:.status.phase"

func (g guest) website() string { return g.address() + ":30080" }

func (l *lab) older() {
	g := l.guest(3)
	l.boot(g)
	l.describe(withoutQuota, g.machine("m1", masterAndNode))
	l.bundle()
	l.build()
	l.sees("the Node has the old versions", nodes, `^m1 +Ready .* v`+olderRelease.version+` .* containerd://1\.7`)
	l.apply("a website", website)
	l.fetches("it answers", g.website(), "^on m1$")
}

// upgrade also takes etcd from 3.5 to 3.6, and containerd from 1.7 to 2.
func (l *lab) upgrade() {
	g := l.guest(3)
	pod := l.sees("the website's pod is noted", websitePod, "Running")
	l.describe(withoutQuota, g.machine("m1", masterAndNode))
	l.bundle()
	const upgrade = applyPool + " --yes --no-encrypt"
	l.interrupt(upgrade, g)
	l.berth(upgrade, "^The pool is as the file says", "!back up")
	l.sees("the Node has the new versions", nodes, `^m1 +Ready .* v`+newerRelease.version+` .* containerd://`+containerd.version)
	l.sees("so has all that runs", "get pods -n kube-system -o custom-columns=:.status.containerStatuses[0].ready,:.status.containerStatuses[0].image",
		"etcd:"+newerRelease.etcd[0].version, "kube-apiserver:v"+newerRelease.version, "kube-controller-manager:v"+newerRelease.version, "kube-scheduler:v"+newerRelease.version,
		"kube-proxy:v"+newerRelease.version, "!"+olderRelease.version, "!^false", "!^<none>")
	l.sees("the website has the same pod", websitePod, `\A`+regexp.QuoteMeta(pod)+`\z`)
	l.fetches("it answers", g.website(), "^on m1$")
	l.applyAgain(g)
}

// interrupt kills berth and kubeadm once the API server's manifest is the new one, and the scheduler's is not.
func (l *lab) interrupt(arguments string, g guest) {
	say("$ berth %s", arguments)
	cmd := l.command(l.work.berth(), arguments)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
	must(cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	reached := make(chan error, 1)
	go func() {
		reached <- g.says(`until grep -qs kube-apiserver:v` + newerRelease.version + ` /etc/kubernetes/manifests/kube-apiserver.yaml; do sleep 3; done`)
	}()
	select {
	case err := <-ended:
		must(errors.Join(errors.New("the upgrade ended before it was interrupted"), err))
	case err := <-reached:
		must(errors.Join(err, cmd.Process.Kill()))
	}
	must(g.says("pkill -KILL kubeadm; cat /etc/kubernetes/manifests/kube-scheduler.yaml", "kube-scheduler:v"+olderRelease.version))
	say("killed berth and kubeadm")
}
