//go:build linux

package agent_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/controlplane"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	// team is the gated namespace of the examples.
	team     = "vision"
	examples = "../../../examples/"
)

// A world is a sandbox in which the pods of `berth install --agent` are real processes.
type world struct {
	verify.T
	*sandbox.Sandbox
	dir string
	// namespace is that of the pods and claims.
	namespace string
}

func newWorld(t *testing.T) *world {
	if os.Getenv(isolated) == "" {
		t.Skip("only root can make device files and network namespaces")
	}
	// t.TempDir's path is too long for a socket.
	dir, err := os.MkdirTemp("", "berth-") //nolint:usetesting
	w := &world{T: verify.T{TB: t}, dir: dir, namespace: team}
	w.Must(err)
	self, err := os.Executable()
	w.Must(err)
	w.Must(os.Symlink(self, filepath.Join(dir, "berth")))
	options, err := controlplane.Options(sandbox.Options{Dir: filepath.Join(dir, "s"), Bare: true, Servers: *servers,
		AdmissionPlugins: []string{"OwnerReferencesPermissionEnforcement"}, Programs: map[string]string{"berth": filepath.Join(dir, "berth")}})
	w.Must(err)
	w.Sandbox, err = sandbox.Start(t.Context(), options)
	w.Must(err)
	t.Cleanup(func() {
		w.Stop()
		w.reportRaces()
		if t.Failed() {
			t.Log("The logs are in", filepath.Join(dir, "s", "logs"))
		} else {
			w.Must(os.RemoveAll(dir))
		}
	})
	return w
}

// reportRaces fails the test if the race detector has found something in a pod, which it tells only that pod's log.
func (w *world) reportRaces() {
	logs, err := filepath.Glob(filepath.Join(w.dir, "s", "logs", "*_*.log"))
	w.Must(err)
	w.Must(verify.Equal("pods have logs", len(logs) > 0, true))
	for _, name := range logs {
		log, err := os.ReadFile(name)
		w.Must(err)
		if _, report, found := strings.Cut(string(log), "WARNING: DATA RACE"); found {
			report, _, _ = strings.Cut(report, "==================")
			w.Errorf("%s has a data race:%s", filepath.Base(name), report)
		}
	}
}

// in returns the same world for another test.
func (w *world) in(t *testing.T) *world {
	return &world{verify.T{TB: t}, w.Sandbox, w.dir, w.namespace}
}

// inNewNamespace returns the same world for another team.
func (w *world) inNewNamespace(name string) *world {
	w.Helper()
	w.Must(w.Client.Create(w.Context(), &corev1.Namespace{ObjectMeta: named(name)}))
	w.Eventually(func() error {
		_, err := w.Kube.CoreV1().ServiceAccounts(name).Get(w.Context(), "default", metav1.GetOptions{})
		return err
	})
	return &world{w.T, w.Sandbox, w.dir, name}
}

func (w *world) try(input, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(w.Context(), filepath.Join(w.dir, program), args...)
	if program == "kubectl" {
		cmd = controlplane.Kubectl(w.Context(), args...)
	}
	cmd.Stdin, cmd.Env = strings.NewReader(input), append(os.Environ(), "KUBECONFIG="+w.Kubeconfig(), "HOME="+w.dir)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output), err
}

func (w *world) run(program string, args ...string) string {
	w.Helper()
	output, err := w.try("", program, args...)
	w.Must(err)
	return output
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func parse[T any](w *world, fields string) (value T) {
	w.Helper()
	w.Must(yaml.UnmarshalStrict([]byte("{"+fields+"}"), &value))
	return value
}

func (w *world) tryRule(name, spec string) error {
	return w.Client.Create(w.Context(), &berth.DeviceRule{ObjectMeta: named(name), Spec: parse[berth.DeviceRuleSpec](w, spec)})
}

// rule returns once the rule offers something.
func (w *world) rule(name, spec string) {
	w.Helper()
	w.Must(w.tryRule(name, spec))
	w.ruleSays(name, "Offering")
}

func (w *world) ruleSays(name, words string) (status berth.DeviceRuleStatus) {
	w.Helper()
	w.Eventually(func() error {
		var rule berth.DeviceRule
		w.Must(w.Client.Get(w.Context(), client.ObjectKey{Name: name}, &rule))
		status = rule.Status
		return verify.Contains(fmt.Sprint(conditionOf(status.Conditions), " ", status.Devices, "+", status.Skipped, " ", status.Nodes), words)
	})
	return status
}

func conditionOf(conditions []metav1.Condition) string {
	c := ptr.Deref(meta.FindStatusCondition(conditions, berth.ConditionReady), metav1.Condition{})
	return fmt.Sprint(c.Status, " ", c.Reason, ": ", c.Message)
}

// published returns a rule's devices as the scheduler would go through them, and fails while a pool is being changed.
func (w *world) published(rule string) (devices []resourceapi.Device, err error) {
	list, err := w.Kube.ResourceV1().ResourceSlices().List(w.Context(), metav1.ListOptions{FieldSelector: "spec.driver=" + berth.DriverName})
	if err != nil {
		return nil, err
	}
	counts := map[resourceapi.ResourcePool]int64{}
	for _, slice := range list.Items {
		counts[slice.Spec.Pool]++
		devices = append(devices, slice.Spec.Devices...)
	}
	for pool, count := range counts {
		if count != pool.ResourceSliceCount {
			return nil, fmt.Errorf("pool %v has %d slices", pool, count)
		}
	}
	return slices.DeleteFunc(devices, func(d resourceapi.Device) bool { return *d.Attributes[berth.RuleAttribute].StringValue != rule }), nil
}

func (w *world) publishes(rule string, want ...string) (devices []resourceapi.Device) {
	w.Helper()
	w.Eventually(func() (err error) {
		if devices, err = w.published(rule); err != nil {
			return err
		}
		var names []string
		for _, d := range devices {
			names = append(names, d.Name)
		}
		return verify.Prints("the devices of rule "+rule, names, fmt.Sprint(want))
	})
	return devices
}

// pod makes one with a claim of its name, which has a request for a class and some parameters.
func (w *world) pod(name, class string, count int, parameters ...string) {
	w.Helper()
	var configs []string
	for _, p := range parameters {
		configs = append(configs, "{opaque: {driver: berth.dev, parameters: {"+p+"}}}")
	}
	w.podWith(name, fmt.Sprintf("requests: [{name: r, exactly: {deviceClassName: %s, count: %d}}], config: [%s]", class, count, strings.Join(configs, ",")))
}

func (w *world) podWith(name, devices string) {
	w.Helper()
	claim := &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name}, Spec: resourceapi.ResourceClaimSpec{Devices: parse[resourceapi.DeviceClaim](w, devices)}}
	w.Must(w.Client.Create(w.Context(), claim))
	w.podOf(name, name)
}

func (w *world) podOf(name, claim string) {
	w.Helper()
	pod := sandbox.NewPod(w.namespace, name, nil)
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "c", ResourceClaimName: &claim}}
	w.Must(w.Client.Create(w.Context(), pod))
}

func (w *world) getPod(name string) *corev1.Pod {
	w.Helper()
	pod, err := w.Kube.CoreV1().Pods(w.namespace).Get(w.Context(), name, metav1.GetOptions{})
	w.Must(err)
	return pod
}

func (w *world) deletePod(name string) {
	w.Helper()
	w.Must(w.Kube.CoreV1().Pods(w.namespace).Delete(w.Context(), name, metav1.DeleteOptions{}))
}

// scheduled returns the claim of a pod once the scheduler has given that a node.
func (w *world) scheduled(name string) *resourceapi.ResourceClaim {
	w.Helper()
	var pod *corev1.Pod
	w.Eventually(func() error {
		pod = w.getPod(name)
		if pod.Spec.NodeName == "" {
			return fmt.Errorf("pod %s has no node: %v", name, pod.Status.Conditions)
		}
		return nil
	})
	if len(pod.Status.ResourceClaimStatuses) > 0 {
		return w.getClaim(*pod.Status.ResourceClaimStatuses[0].ResourceClaimName)
	}
	return w.getClaim(*pod.Spec.ResourceClaims[0].ResourceClaimName)
}

func (w *world) getClaim(name string) *resourceapi.ResourceClaim {
	w.Helper()
	claim, err := w.Kube.ResourceV1().ResourceClaims(w.namespace).Get(w.Context(), name, metav1.GetOptions{})
	w.Must(err)
	return claim
}

// claimSays waits for words in a claim's status, which has a line for each device between brackets.
func (w *world) claimSays(claim *resourceapi.ResourceClaim, words string) {
	w.Helper()
	w.Eventually(func() error {
		var lines []string
		for _, d := range w.getClaim(claim.Name).Status.Devices {
			line := d.Device + " " + conditionOf(d.Conditions)
			if d.NetworkData != nil {
				line += fmt.Sprint(" ", *d.NetworkData)
			}
			lines = append(lines, line)
		}
		return verify.Contains(fmt.Sprint("status", lines), words)
	})
}
