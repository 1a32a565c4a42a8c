package main

import (
	"fmt"
	"slices"
)

func (l *lab) masters() {
	guests := []guest{l.slowGuest(5), l.slowGuest(6), l.slowGuest(7)}
	l.boot(guests...)
	var machines []string
	for _, g := range guests {
		machines = append(machines, g.machine(g.name(), masterAndNode))
	}
	l.describe(withoutQuota+"\nvirtualIP: {address: "+virtualIP+"}", machines...)
	l.bundle()
	l.build()
	l.asks("all three are ready", "pool status")
	l.applyAgain(guests...)
	l.sees("the kubeconfig names the virtual IP", "config view", "server: https://"+virtualIP+":")
	l.apply("a write", "{apiVersion: v1, kind: ConfigMap, metadata: {name: before}}")

	holder := l.holder(guests)
	guests[holder].powerOff()
	l.sees("the API answers again, and has that write", "get configmap before --request-timeout=5s")
	l.apply("another write", "{apiVersion: v1, kind: ConfigMap, metadata: {name: after}}")
	l.holder(slices.Delete(guests, holder, holder+1))
}

// holder returns the one of them that has the virtual IP.
func (l *lab) holder(guests []guest) int {
	var holders []int
	for i, g := range guests {
		if get(g.ssh("ip -o address show to "+virtualIP)) != "" {
			say("%s holds the virtual IP", g.name())
			holders = append(holders, i)
		}
	}
	if len(holders) != 1 {
		must(fmt.Errorf("%d guests hold the virtual IP", len(holders)))
	}
	return holders[0]
}
