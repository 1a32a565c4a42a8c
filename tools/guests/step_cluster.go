package main

import "fmt"

const team = `
{apiVersion: v1, kind: Namespace, metadata: {name: vision, labels: {application-aware-quota/enable-gating: "true"}}}
---
{apiVersion: aaq.kubevirt.io/v1alpha1, kind: ApplicationAwareResourceQuota, metadata: {name: team, namespace: vision}, spec: {hard: {requests.memory: 24Mi}}}`

// Only one of these fits the team's quota.
const hungryPod = `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, namespace: vision}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - {name: main, image: $IMAGE, command: [sh, -c, "echo %[1]s runs; exec sleep infinity"], resources: {requests: {memory: 16Mi}}}`

const (
	controllerPods = "get pods -n berth-system -o custom-columns=:.status.containerStatuses[0].ready,:.spec.containers[0].image,:.spec.nodeName"
	nodes          = "get nodes -o wide --no-headers"
)

func (l *lab) cluster() {
	g := l.guest(1)
	l.boot(g)
	l.describe("", g.machine("m1", masterAndNode))
	l.bundle()
	l.build()
	l.applyAgain(g)
	l.berth("pool status", `^m1 +Ready`)
	l.sees("the Node is ready", nodes, `^m1 +Ready .* v`+newerRelease.version+` .*Debian.* containerd://`+containerd.version)
	l.sees("Berth runs from its own image", controllerPods, `^true +berth\.invalid/berth:`, "!^false", "!^<none>")
	l.asks("Berth finds itself well", "check")

	l.apply("the team's quota", team)
	l.apply("a pod that fits", fmt.Sprintf(hungryPod, "first"))
	l.sees("it runs", "logs -n vision first", "^first runs$")
	l.apply("a pod over quota", fmt.Sprintf(hungryPod, "second"))
	l.takesTurn("first", "second", "requests.memory")
	l.sees("it runs", "logs -n vision second", "^second runs$")
}

// isHeld waits for the controller's verdict, since every pod has a gate at first.
func (l *lab) isHeld(pod, key string) {
	l.sees("the controller holds "+pod, "get events -n vision --field-selector reason=WaitingForQuota,involvedObject.name="+pod, key)
}

// takesTurn checks that a pod waits for a quota's key, and then deletes the one that holds the room.
func (l *lab) takesTurn(holder, waiter, key string) {
	l.isHeld(waiter, key)
	l.asks(waiter+" waits for "+key, "why -n vision "+waiter, key)
	l.sees("it has no Node", "get pod -n vision --no-headers "+waiter, "SchedulingGated")
	l.sees(holder+" is deleted", "delete pod -n vision --ignore-not-found "+holder)
}
