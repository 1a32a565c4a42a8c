package main

import (
	"fmt"
	"os/exec"
	"regexp"
)

const keptObjects = "get namespaces,devicerules,applicationawareresourcequotas,resourceclaimtemplates -A -o custom-columns=:.kind,:.metadata.name,:.metadata.uid"

// restore brings the cluster back at another address, on a guest that takes over the old one's Node.
func (l *lab) restore() {
	old, blank := l.guest(1), l.guest(2)
	l.apply("a pod over quota", fmt.Sprintf(hungryPod, "third"))
	l.isHeld("third", "requests.memory")
	objects := l.sees("the objects are listed", keptObjects, "DeviceRule +serial")
	must(run(exec.CommandContext(l.ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", l.path("backup-key"))))
	l.berth("pool backup -R backup-key.pub -o backup.age")
	old.powerOff()

	l.boot(blank)
	blank.plugSerialPort(1)
	l.describe(newerKubernetes, "", blank.machine("m1", masterAndNode))
	l.berth("pool restore backup.age -i backup-key"+bundled, "^The cluster is restored")
	l.takeKubeconfig()
	l.sees("the objects are the same", keptObjects, `\A`+regexp.QuoteMeta(objects)+`\z`)
	l.sees("the Node is the new guest", nodes, `^m1 +Ready .* `+blank.address()+` `)
	l.sees("the pod that ran runs again", "logs -n vision second", "^second runs$")
	l.reads("redial", 1)
	l.asks("Berth finds itself well", "check")
	l.takesTurn("second", "third", "requests.memory")
	l.sees("it runs", "logs -n vision third", "^third runs$")
	l.applyAgain(blank)
}
