package e2e_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/rollout"
	"github.com/berth-dev/berth/internal/quota/vm"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// resourceList reads "a=1 b=2".
func resourceList(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		list[corev1.ResourceName(key)] = resource.MustParse(value)
	}
	return list
}

// formerQuota makes a quota with the status that a Berth with the former rules would give it.
func (w *world) formerQuota(namespace, name, hard, used string) {
	w.Helper()
	quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	quota.Spec.Hard = resourceList(hard)
	w.Must(w.Client.Create(w.Context(), quota))
	quota.Status.Hard, quota.Status.Used = quota.Spec.Hard, resourceList(used)
	quota.Status.Conditions = []metav1.Condition{{Type: aaq.ConditionEnforced, Status: metav1.ConditionTrue, Reason: aaq.ReasonGated, LastTransitionTime: metav1.Now()}}
	w.Must(w.Client.Status().Update(w.Context(), quota))
}

// furnishAsFormerBerth leaves the quotas, pods and virtual machines of a cluster that had nothing set.
func (w *world) furnishAsFormerBerth() {
	w.Must(install.ApplyCRDs(w.Context(), w.Client))
	w.Must(install.Apply(w.Context(), w.Client, append([]runtime.ApplyConfiguration{install.OwnNamespace()}, install.Rights()...)...))
	w.Must(w.Client.Create(w.Context(), theAAQ()))
	for _, namespace := range []string{"gpus", "guests", "plain"} {
		w.Must(w.CreateNamespace(w.Context(), namespace, map[string]string{aaq.GatingLabel: "true"}))
	}
	pod := sandbox.NewPod("gpus", "two", cpus(3))
	pod.Spec.Containers[0].Resources.Limits = resourceList("nvidia.com/gpu=2")
	w.Must(w.Client.Create(w.Context(), pod))
	w.Must(w.Client.Create(w.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "gpus", Name: "one"}}))
	controller, err := kubevirt.Connect(w.Sandbox, vm.DefaultNamespace)
	w.Must(err)
	w.Must(controller.Install(w.Context()))
	instance := kubevirt.NewInstance("guests", "tiny", 2, "1Gi")
	instance.Spec.Domain.Resources.Requests = resourceList("memory=8Gi")
	_, err = controller.Start(w.Context(), instance)
	w.Must(err)

	w.formerQuota("gpus", "bare", "nvidia.com/gpu=1 requests.nvidia.com/gpu=4", "nvidia.com/gpu=0 requests.nvidia.com/gpu=2")
	w.formerQuota("guests", "ordinary", "requests.cpu=4 limits.cpu=1", "requests.cpu=0 limits.cpu=0")
	w.formerQuota("guests", "machines", "memory/vmi=4Gi cpu/vmi=2", "memory/vmi=1Gi cpu/vmi=2")
	w.formerQuota("plain", "untouched", "requests.cpu=4 limits.memory=1Gi memory/vmi=1Gi", "requests.cpu=0 limits.memory=0 memory/vmi=0")
	w.formerQuota("default", "ungated", "nvidia.com/gpu=1", "nvidia.com/gpu=0")
	shared := &aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "off"}}
	shared.Spec.Quota.Hard = resourceList("requests.cpu=2 secrets=5")
	shared.Spec.Selector.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "gpus"}}
	w.Must(w.Client.Create(w.Context(), shared))
	shared.Status.Total = corev1.ResourceQuotaStatus{Hard: shared.Spec.Quota.Hard, Used: resourceList("requests.cpu=0 secrets=0")}
	w.Must(w.Client.Status().Update(w.Context(), shared))
}

func TestAnUpgradeAsksAboutTheQuotasThatItAffects(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.furnishAsFormerBerth()
	list := w.install("--dry-run")
	t.Log(list)
	w.Must(verify.Contains(list, "cluster quota off", "requests.cpu: 3 of 2 would be in use, so it would be overdrawn", "secrets: 1 of 5 would be in use\n",
		"quota gpus/bare", "nvidia.com/gpu: 2 of 1 would be in use, so",
		"quota guests/ordinary", "requests.cpu: 205m of 4 would be in use\n", "limits.cpu: 2015m of 1 would be in use, so",
		"quota guests/machines", "memory/vmi: 8Gi of 4Gi would be in use, so", "Plan:"))
	for _, unaffected := range []string{"untouched", "ungated", "requests.nvidia.com/gpu", "cpu/vmi"} {
		w.Must(verify.Equal(unaffected+" is listed", strings.Contains(list, unaffected), false))
	}

	// Whoever upgrades with Helm gets the same list from a dry run.
	w.run("kubectl", "-n", install.Namespace, "create", "deployment", install.Controller, "--image", berth, "--replicas=0")
	w.run("kubectl", "-n", install.Namespace, "annotate", "deployment", install.Controller, "meta.helm.sh/release-name=berth")
	quotas, _, _ := strings.Cut(list, "Plan:")
	w.Must(verify.Contains(w.fails(berth, "install", "--dry-run"), quotas, "use helm upgrade"))
	w.run("kubectl", "-n", install.Namespace, "delete", "deployment", install.Controller)

	// Neither a missing terminal nor a refusal changes anything.
	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth), "quota gpus/bare", "nothing was changed", "--yes"))
	var shown strings.Builder
	cluster, err := connection.New(w.Config, &shown)
	w.Must(err)
	w.Must(verify.Contains(rollout.Run(w.Context(), cluster, rollout.Options{Image: berth, Confirm: func(string) (bool, error) {
		return false, verify.Contains(shown.String(), "quota gpus/bare")
	}}), "nothing was changed"))
	w.Must(errors.Join(verify.Equal("a step began", strings.Contains(shown.String(), "[1/"), false), verify.Contains(shown.String(), "quota gpus/bare"), verify.Equal("replicas", len(w.replicas()), 0)))

	// The commands that it prints do keep the quotas as they are.
	for _, command := range regexp.MustCompile(`(?m): kubectl (.*)$`).FindAllStringSubmatch(list, -1) {
		w.run("kubectl", strings.Fields(strings.ReplaceAll(command[1], "'", ""))...)
	}
	w.Must(verify.Equal("the plan comes first", strings.HasPrefix(w.install("--dry-run"), "Plan:"), true))

	w.formerQuota("gpus", "limits", "limits.nvidia.com/gpu=1", "limits.nvidia.com/gpu=0")
	w.set(`{"namespaceSelector":{}}`)
	w.Must(verify.Contains(w.install("--yes"), "quota gpus/limits", "Berth is ready. Every namespace is gated"))
	w.Eventually(func() error {
		return verify.Contains(w.run("kubectl", "-n", "gpus", "get", "arq", "limits"), "limits.nvidia.com/gpu: 2/1")
	})

	// The same version is installed again, and this time it has the rules.
	fresh := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "gpus", Name: "fresh"}}
	fresh.Spec.Hard = resourceList("nvidia.com/gpu=1")
	w.Must(w.Client.Create(w.Context(), fresh))
	w.Must(verify.Equal("the second upgrade lists quotas", strings.Contains(w.install(), "would"), false))
}

func TestATakeoverAsksAboutKeysThatAAQDidNotEnforce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.startAAQ(nil)
	for name, hard := range map[string]string{"short": "cpu/vmi=4", "older": "requests.cpu/vm=4", "bare": "nvidia.com/gpu=1", "held": "requests.cpu/vmi=4 memory/vmi=1Gi cpu=4"} {
		quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: aaqNamespace, Name: name}}
		quota.Spec.Hard = resourceList(hard)
		w.Must(w.Client.Create(w.Context(), quota))
	}
	before := w.stateOfAAQ()
	output := w.fails(berth, replaceAAQ...)
	w.Must(verify.Contains(output, "quota aaq/short", "quota aaq/older", "quota aaq/bare", "--yes"))
	w.Must(errors.Join(verify.Equal("aaq/held is listed", strings.Contains(output, "aaq/held"), false), verify.Equal("AAQ", w.stateOfAAQ(), before)))

	// A controller that AAQ's operator has made without a mode does not go by the default.
	w.Must(verify.Contains(output, "Write the mode DedicatedVirtualResources"))
	w.run("kubectl", "-n", aaqNamespace, "label", "deployment", aaqController, "operator.aaq.kubevirt.io/createVersion=v1")
	w.Must(verify.Contains(w.install("--replace-aaq", "--dry-run"), "Write the mode VmiPodUsage", "quota aaq/held"))
}
