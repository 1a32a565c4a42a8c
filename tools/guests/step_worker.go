package main

// worker also puts Berth on the upgraded cluster, so that the drain meets its disruption budget.
func (l *lab) worker() {
	m, w := l.guest(3), l.guest(4)
	master := m.machine("m1", masterAndNode)
	l.boot(w)
	l.describe("", master, w.machine("w1", "Node"))
	l.bundle()
	l.build("w1: join as a worker")
	l.applyAgain(m, w)
	l.sees("the worker is ready", nodes, `^w1 +Ready .* v`+newerRelease.version)
	l.sees("it runs a replica of Berth", controllerPods, `^true .* w1$`)
	l.sees("the website's pod is deleted", "delete pods -l app=web")
	l.fetches("its successor on the worker answers through the master", m.website(), "^on w1$")

	l.describe("", master)
	l.berth(applyPool+" --yes --drain-timeout 15m", "w1: drain", "^The pool is as the file says")
	l.sees("its Node and its record are gone", "get nodes,provisionedmachines", "m1", "!w1")
	l.fetches("the website is back on the master", m.website(), "^on m1$")
	must(w.says(`ps -eo comm=; find /etc/kubernetes /var/lib/kubelet /etc/cni /var/lib/berth/membership.json -type f || true; ip -o link`,
		"!^kubelet$", "!shim", "!^/", "!cni0", `!flannel\.1`))
	l.applyAgain(m)
}
