//go:build linux

package agent_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/hardware/hardwaretest"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// TestAgent has one cluster, since that is most of its cost. Each story has a node or rules of its own.
func TestAgent(t *testing.T) {
	w := newWorld(t)
	w.run("berth", "install", "--image=berth", "--agent", "--timeout=3m")
	w.run("kubectl", "apply", "-f", examples+"team.yaml")
	w.run("kubectl", "-n", team, "delete", "arq", "team")
	w.Eventually(func() error {
		_, err := w.Kube.CoreV1().ServiceAccounts(team).Get(w.Context(), "default", metav1.GetOptions{})
		return err
	})
	together := func(name string, stories map[string]func(*world)) {
		t.Run(name, func(t *testing.T) {
			for name, story := range stories {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					story(w.in(t))
				})
			}
		})
	}
	together("together", map[string]func(*world){
		"files":      func(w *world) { files(w.node("simulated-1")) },
		"interfaces": func(w *world) { interfaces(w.node("simulated-2")) },
		"claims":     func(w *world) { claims(w.node("simulated-3")) },
		"rules":      rules,
		"rights":     rights,
	})
	together("reuse", map[string]func(*world){
		"disks":   func(w *world) { disks(w.node("simulated-1")) },
		"numbers": func(w *world) { numbers(w.node("simulated-2")) },
		"shared":  func(w *world) { sharedDisk(w.node("simulated-3")) },
		"owners":  owners,
	})
	if !t.Failed() {
		t.Run("idle", func(t *testing.T) { idle(w.in(t).node("simulated-3")) })
	}
}

func rules(w *world) {
	for spec, words := range map[string]string{
		``:                                    "exactly one of path, usb, pci and interface",
		`path: /dev/a, usb: {id: "0403:*"}`:   "exactly one of path, usb, pci and interface",
		`path: /etc/shadow`:                   "spec.path",
		`usb: {id: "403:6001"}`:               "spec.usb.id",
		`pci: {}`:                             "spec.pci",
		`interface: {name: eth9}, shares: 2`:  "cannot have shares",
		`path: /dev/a, attributes: {a: {}}`:   "spec.attributes.a",
		`path: /dev/a, companions: [/home/a]`: "spec.companions[0]",
	} {
		w.Must(verify.Contains(w.tryRule("refused", spec), words))
	}
	w.Must(verify.Contains(w.tryRule(strings.Repeat("a", 64), `path: /dev/a`), "at most 63"))

	// What the CRD cannot tell is in the status, and keeps nothing else from being published.
	w.Must(w.tryRule("mistaken", `path: /dev/../dev/*, attributes: {"no dashes": {int: 1}}`))
	w.ruleSays("mistaken", `False Invalid: [spec.path: Invalid value: "/dev/../dev/*": must be a path under /dev`)

	foreign := &resourceapi.DeviceClass{ObjectMeta: named("taken")}
	w.Must(w.Client.Create(w.Context(), foreign))
	w.Must(w.tryRule("taken", `path: /dev/nothing`))
	w.ruleSays("taken", "False ClassTaken")
	w.Must(w.Client.Delete(w.Context(), foreign, client.Preconditions{ResourceVersion: &foreign.ResourceVersion}))
	w.ruleSays("taken", "False NoDevices: Nothing matches.")

	// The selector is Berth's, and the rest of the class an administrator's.
	classes := w.Kube.ResourceV1().DeviceClasses()
	_, err := classes.Patch(w.Context(), "taken", types.MergePatchType,
		[]byte(`{"spec":{"selectors":[{"cel":{"expression":"true"}}],"config":[{"opaque":{"driver":"berth.dev","parameters":{"readOnly":true}}}]}}`), metav1.PatchOptions{})
	w.Must(err)
	ownerIsRule := func() error {
		class, err := classes.Get(w.Context(), "taken", metav1.GetOptions{})
		if err != nil {
			return err
		}
		var rule berth.DeviceRule
		w.Must(w.Client.Get(w.Context(), client.ObjectKey{Name: "taken"}, &rule))
		return errors.Join(verify.Contains(class.Spec.Selectors[0].CEL.Expression, `.rule == "taken"`), verify.Prints("owned", metav1.IsControlledBy(class, &rule), "true"))
	}
	w.Eventually(ownerIsRule)
	w.Must(verify.Contains(w.run("kubectl", "get", "deviceclass", "taken", "-o", "json"), `"readOnly": true`))
	w.Must(w.Client.Delete(w.Context(), &berth.DeviceRule{ObjectMeta: named("taken")}))
	w.Must(w.tryRule("taken", `path: /dev/nothing`))
	w.Eventually(ownerIsRule)

	w.run("kubectl", "apply", "-f", examples+"agent/rules.yaml")
	w.ruleSays("gps", "False NoDevices")
	w.Must(w.Client.Delete(w.Context(), &berth.DeviceRule{ObjectMeta: named("gps")}))
	w.Eventually(func() error {
		_, err := classes.Get(w.Context(), "gps", metav1.GetOptions{})
		return verify.Contains(err, "not found")
	})
}

// rights acts with the credentials of the agent of simulated-1.
func rights(w *world) {
	config := rest.CopyConfig(w.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: serviceaccount.MakeUsername(install.AgentNamespace, install.Agent), Extra: map[string][]string{serviceaccount.NodeNameKey: {"simulated-1"}}}
	agent, err := install.NewClient(config)
	w.Must(err)
	create := func(driver, node string) error {
		return agent.Create(w.Context(), &resourceapi.ResourceSlice{ObjectMeta: named("tried"),
			Spec: resourceapi.ResourceSliceSpec{Driver: driver, NodeName: &node, Pool: resourceapi.ResourcePool{Name: "tried", ResourceSliceCount: 1}}}, client.DryRunAll)
	}
	const ownSlices = "only the ResourceSlices of driver berth.dev on its own node"
	w.Must(create(berth.DriverName, "simulated-1"))
	w.Must(verify.Contains(create(berth.DriverName, "simulated-2"), ownSlices))
	w.Must(verify.Contains(create("gpu.example.com", "simulated-1"), ownSlices))
	w.Must(verify.Contains(agent.Delete(w.Context(), &resourceapi.ResourceSlice{ObjectMeta: named("simulated-1-gpus")}, client.DryRunAll), ownSlices))
	w.Must(verify.Contains(agent.Create(w.Context(), &berth.DeviceReport{ObjectMeta: named("other")}, client.DryRunAll), "only the DeviceReport of its own node"))
	other := &berth.DeviceReport{ObjectMeta: named("simulated-2")}
	w.Eventually(func() error {
		return verify.Contains(agent.Delete(w.Context(), other, client.DryRunAll), "only the DeviceReport of its own node")
	})
}

// owners has a class and a report lose their owners, as in a restore from a backup. The cluster has the admission plugin
// OwnerReferencesPermissionEnforcement, so the controller and the agent need the right to delete them to adopt them.
func owners(w *world) {
	w.Must(w.tryRule("restored", `path: /dev/nothing`))
	for _, object := range []client.Object{&resourceapi.DeviceClass{ObjectMeta: named("restored")}, &berth.DeviceReport{ObjectMeta: named("simulated-1")}} {
		isOwned := func() error {
			err := w.Client.Get(w.Context(), client.ObjectKeyFromObject(object), object)
			return errors.Join(err, verify.Equal("the owners of "+object.GetName(), len(object.GetOwnerReferences()), 1))
		}
		w.Eventually(isOwned)
		w.Must(w.Client.Patch(w.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"ownerReferences":null}}`))))
		object.SetOwnerReferences(nil)
		w.Eventually(isOwned)
	}
}

var deviceWrites = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(resourceslices|resourceclaims|deviceclasses|devicerules|devicereports)".*verb="(APPLY|DELETE|PATCH|POST|PUT)".*$`)

// idle counts requests, since a write that changes nothing leaves no other trace.
func idle(n *node) {
	n.Must(errors.Join(os.RemoveAll(n.path("sys")), os.RemoveAll(n.path("dev"))))
	// Claims of earlier stories still hold the node's first minors.
	n.tree.CharFile("devices/platform/idle", "misc", "idle", fmt.Sprint(hardwaretest.Major, ":2000"))
	n.rule("idle", `path: /dev/idle, capacity: {memory: 1Gi, power: 1500m}, shares: 3`)
	n.pod("idle", "idle", 1)
	claim := n.scheduled("idle")
	n.prepare(claim)
	n.claimSays(claim, "True Prepared")
	writes := func() string {
		metrics, err := n.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(n.Context())
		n.Must(err)
		lines := deviceWrites.FindAllString(string(metrics), -1)
		n.Must(verify.Contains(lines, "resourceslices"))
		for _, file := range n.filesOf(claim) {
			info, err := os.Stat(file)
			n.Must(err)
			lines = append(lines, fmt.Sprint(file, info.ModTime()))
		}
		return strings.Join(lines, "\n")
	}
	// What the stories have left takes a while to settle. Then three scans pass.
	var before string
	n.Eventually(func() error {
		before = writes()
		time.Sleep(7 * time.Second)
		return verify.Prints("writes", cmp.Diff(before, writes()), "")
	})
	n.without(func() {})
	n.prepare(claim)
	time.Sleep(5 * time.Second)
	n.Must(verify.Prints("writes after a restart", cmp.Diff(before, writes()), ""))
}
