//go:build linux

package agent_test

import (
	"errors"
	"fmt"
	"os"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/device/hardware/hardwaretest"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// claims tries shares and configuration, on two GPUs.
func claims(n *node) {
	for i := range 2 {
		gpu := n.tree.PCI("devices/pci0000:00", fmt.Sprintf("0000:0%d:00.0", i+1), "8086:56a0", "030000", "driver=gpu", "mem_info_vram_total=68719476736")
		n.tree.File(gpu, "drm", fmt.Sprint("dri/card", i))
		n.tree.File(gpu, "drm", fmt.Sprint("dri/renderD", 128+i))
	}
	n.tree.File(hardwaretest.Virtual, "misc", "private")
	n.tree.Write("run/journal")
	n.tree.Symlink("dev/log", "/run/journal")
	n.rule("gpu", `pci: {id: "8086:56a0"}, shares: 8, config: {env: {FROM: rule, KEPT: rule}}`)
	var shares []string
	for _, suffix := range []string{"", "--2", "--3", "--4", "--5", "--6", "--7", "--8"} {
		shares = append(shares, "pci-0000-01-00-0"+suffix, "pci-0000-02-00-0"+suffix)
	}
	n.Must(verify.Prints("the memory of a share", new(n.publishes("gpu", shares...)[5].Capacity["memory"].Value), "8Gi"))
	file := func(at, name, access string) string {
		return fmt.Sprint(at, " c ", n.numbers("dev/dri/"+name), " ", access)
	}

	n.pod("both", "gpu", 2, `apiVersion: berth.dev/v1alpha1, kind: DeviceConfig, path: /dev/gpus/, env: {FROM: "a claim's $(text)"}`)
	both := n.scheduled("both")
	n.Must(verify.Prints("the container", n.container(n.prepare(both)), fmt.Sprint("FROM=a claim's $(text), KEPT=rule, ", file("/dev/gpus/card0", "card0", "rw"), ", ",
		file("/dev/gpus/renderD128", "renderD128", "rw"), ", ", file("/dev/gpus/card1", "card1", "rw"), ", ", file("/dev/gpus/renderD129", "renderD129", "rw"))))

	// The path is only ever the container's, even if the host has a device there.
	_, err := n.Kube.ResourceV1().DeviceClasses().Patch(n.Context(), "gpu", types.MergePatchType,
		[]byte(`{"spec":{"config":[{"opaque":{"driver":"berth.dev","parameters":{"readOnly":true,"path":"/dev/class","env":{"FROM":"class"}}}}]}}`), metav1.PatchOptions{})
	n.Must(err)
	n.podWith("reader", `requests: [{name: r, firstAvailable: [{name: none, deviceClassName: gpu, selectors: [{cel: {expression: "false"}}]}, {name: one, deviceClassName: gpu}]}], config: [
		{requests: [r], opaque: {driver: berth.dev, parameters: {path: /dev/private}}},
		{requests: [r/none], opaque: {driver: berth.dev, parameters: {path: /dev/unchosen}}},
		{opaque: {driver: other.example.com, parameters: {anything: 1}}}]`)
	reader := n.scheduled("reader")
	n.Must(verify.Prints("the container", n.container(n.prepare(reader)), fmt.Sprint("FROM=class, KEPT=rule, ", file("/dev/private", "card0", "r"), ", ", file("/dev/dri/renderD128", "renderD128", "r"))))

	bad := []struct {
		count             int
		parameters, words string
	}{
		{1, `hostPath: /dev/private`, `request r: the configuration in the claim: unknown field "hostPath"`},
		{1, `path: /dev/../etc/cron.d/x`, `path: Invalid value: "/dev/../etc/cron.d/x": must be a path under /dev`},
		{1, `path: /dev/log`, "the host has something at /dev/log that is no device"},
		{1, `readOnly: false`, "readOnly cannot be false"},
		{1, `interface: {name: net1}`, "is for a network interface"},
		{3, `path: /dev/gpu`, "would both be at /dev/gpu"},
	}
	for i, c := range bad {
		n.pod(fmt.Sprint("bad-", i), "gpu", c.count, c.parameters)
	}
	for i, c := range bad {
		claim := n.scheduled(fmt.Sprint("bad-", i))
		n.refuses(claim, c.words)
		n.claimSays(claim, "False InvalidConfig")
		n.claimSays(claim, c.words)
		n.Must(verify.Prints("what a refused claim has", n.filesOf(claim), "[]"))
		n.unprepare(claim)
	}

	exclusive(n)
	checkpoints(n, both)
}

func exclusive(n *node) {
	n.tree.File(hardwaretest.Virtual, "misc", "only")
	n.rule("only", `path: /dev/only`)
	n.pod("forced", "only", 1)
	forced := n.scheduled("forced")
	n.prepare(forced)
	// Its claim is freed while the kubelet has yet to say that the container has ended.
	n.Must(n.Kube.CoreV1().Pods(team).Delete(n.Context(), "forced", *metav1.NewDeleteOptions(0)))
	n.pod("next", "only", 1)
	next := n.scheduled("next")
	n.refuses(next, "device only is still in use by the pod of another claim")
	n.unprepare(forced)
	n.prepare(next)
	n.claimSays(next, "True Prepared")

	// A share that its rule has lost keeps its place for as long as it is held.
	reshare := func(shares int) {
		n.run("kubectl", "patch", "devicerule", "only", "--type=merge", "-p", fmt.Sprintf(`{"spec":{"shares":%d}}`, shares))
	}
	reshare(2)
	n.pod("extra", "only", 1)
	extra := n.scheduled("extra")
	n.prepare(extra)
	reshare(1)
	n.unprepare(next)
	n.publishes("only", "only--2")
	n.unprepare(extra)
	n.publishes("only", "only")

	// Whoever can write an allocation still gets only what a rule offers.
	for device, words := range map[string]string{"private": "no rule offers it", "only--2": "no longer offers share", "only--1": "no longer offers share"} {
		claim := &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: device}, Spec: forced.Spec}
		n.Must(n.Client.Create(n.Context(), claim))
		claim.Status.Allocation = forced.Status.Allocation.DeepCopy()
		claim.Status.Allocation.Devices.Results[0].Device = device
		// Berth refuses such a write for as long as any quota has a device key.
		n.Eventually(func() error { return n.Client.Status().Update(n.Context(), claim) })
		n.refuses(claim, words)
	}
}

// checkpoints starts a second agent by hand, on what the first has left.
func checkpoints(n *node, claim *resourceapi.ResourceClaim) {
	second := func() error {
		_, err := n.try("", "berth", "agent", "--node", n.name, "--host-root", n.tree.Root, "--plugin-dir", n.path("var/lib/kubelet/plugins/berth.dev"),
			"--registry-dir", n.path("var/lib/kubelet/plugins_registry"), "--cdi-dir", n.path("var/run/cdi"))
		return err
	}
	n.Must(verify.Contains(second(), "another agent is using"))
	n.without(func() {
		checkpoint := n.filesOf(claim)[0]
		whole, err := os.ReadFile(checkpoint)
		n.Must(errors.Join(err, os.WriteFile(checkpoint, whole[:100], 0o600)))
		n.Must(verify.Contains(second(), checkpoint+": it is damaged"))
		n.Must(os.WriteFile(checkpoint, whole, 0o600))
	})
	n.unprepare(claim)
}
