package e2e

import (
	"context"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/testhost"
)

// reboot takes the holder of the virtual IP, which a person has cordoned, and then a worker. berth is killed while
// the worker goes down.
func (l *life) reboot() {
	masters, worker := l.listed("m"), l.hosts["w1"]
	holder := masters[slices.IndexFunc(masters, (*testhost.Host).HoldsVirtualIP)]
	reboot := "pool reboot w1 " + holder.Name
	l.asks(holder, "cordon "+holder.Name)
	l.unchanged(l.listed(""), func() {
		l.fails(reboot, "evicts the pods of "+holder.Name+", w1", "reboots "+holder.Name+", w1", "To consent, add --yes")
	})
	// A check that knows nothing of stepping aside, as an earlier release has left it.
	holder.Run(`sed -i /` + strings.ReplaceAll(render.KeepalivedStepAside, "/", ".") + `/d ` + render.KeepalivedCheck().Path)
	logged := len(holder.Run("journalctl -u keepalived"))

	killed := l.command(reboot + " --yes")
	var output strings.Builder
	killed.Stdout, killed.Stderr = &output, &output
	l.must(killed.Start())
	err := awaitCall(l.Context(), worker, "systemctl reboot")
	_, locked := holder.Try("flock --nonblock " + facts.LockFile + " true")
	l.must(killed.Process.Kill())
	_ = killed.Wait() // it was killed
	l.Log(output.String())
	l.must(err)
	l.has(output.String(), "!keeps the virtual IP", "!may still lead etcd", "!looking again")
	if locked == nil {
		l.Errorf("%s was not locked again after its reboot", holder.Name)
	}
	// It let go of the address because another master had announced it, and not because it stopped.
	beforeStop, _, _ := strings.Cut(holder.Run("journalctl -u keepalived")[logged:], "Stopping")
	l.has(beforeStop, "Master received advert from .* with higher priority")

	l.eventually(func(context.Context) error {
		_, err := worker.Try("systemctl is-system-running; systemctl is-active kubelet")
		return err
	})
	l.fails("pool status", `w1 +Interrupted`, "w1: it was drained for a reboot", holder.Name+": it has had its turn")
	l.succeeds(reboot+" --yes", "is not rebooted again", "!drain it", "earlier reboot is finished")
	for _, h := range l.listed("") {
		asked := len(slices.DeleteFunc(h.Calls(), func(call string) bool { return call != "systemctl reboot" }))
		if chosen := h == holder || h == worker; chosen && asked != 1 || !chosen && asked != 0 {
			l.Errorf("%s was asked to reboot %d times", h.Name, asked)
		}
		l.asks(masters[0], "get node "+h.Name+" -o jsonpath={.status.nodeInfo.bootID}", h.BootID())
		l.has(h.Run("ls -R /var/lib/berth /etc/keepalived"), "!reboot", "!step-aside")
	}
	l.marks("w1", "unschedulable=false")
	l.marks(holder.Name, "unschedulable=true")
	l.asks(holder, "uncordon "+holder.Name)
	l.succeeds(apply, "^Nothing to do")
}
