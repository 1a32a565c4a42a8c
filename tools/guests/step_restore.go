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
	l.backUp()
	old.powerOff()

	l.boot(blank)
	blank.plugSerialPort(1)
	l.describe("", blank.machine("m1", masterAndNode))
	l.restoreBackup()
	l.sees("the objects are the same", keptObjects, `\A`+regexp.QuoteMeta(objects)+`\z`)
	l.sees("the Node is the new guest", nodes, `^m1 +Ready .* `+blank.address()+` `)
	l.sees("the pod that ran runs again", "logs -n vision second", "^second runs$")
	l.reads("redial", 1)
	l.asks("Berth finds itself well", "check")
	l.takesTurn("second", "third", "requests.memory")
	l.sees("it runs", "logs -n vision third", "^third runs$")
	l.applyAgain(blank)
}

// backupName keeps the backups of one run apart.
func (l *lab) backupName() string { return "backup-" + l.release.version }

// backUp encrypts the backup to a new key.
func (l *lab) backUp() {
	must(run(exec.CommandContext(l.ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", l.path(l.backupName()+".key"))))
	l.berth(fmt.Sprintf("pool backup -R %s.key.pub -o %[1]s.age", l.backupName()))
}

func (l *lab) restoreBackup() {
	l.berth(fmt.Sprintf("pool restore %s.age -i %[1]s.key", l.backupName())+bundled, "^The cluster is restored")
	l.takeKubeconfig()
}
