package charge_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

func TestQuantitiesComeBack(t *testing.T) {
	for _, c := range []struct {
		key      ledger.Key
		in, want string
	}{
		{"cpu", "1.5", "1500m"},
		{"cpu", "1024", "1024"},
		{"cpu", "1u", "1m"},
		{"cpu", "-1", "0"},
		{"memory", "1024Mi", "1Gi"},
		{"memory", "10G", "10G"},
		{"requests.hugepages-2Mi", "4194304", "4Mi"},
		{"requests.storage", "20Pi", "20Pi"},
		{"requests.storage", "9223372036854775807", "9223372036854775807"},
		{"memory", "1e30", "9223372036854775808"},
		{"memory", "1e999999999", "9223372036854775808"},
	} {
		if got := charge.Format(c.key, charge.Amount(resource.MustParse(c.in))); got != c.want {
			t.Errorf("%s=%s comes back as %s, want %s", c.key, c.in, got, c.want)
		}
	}
}

func TestSumsDoNotOverflow(t *testing.T) {
	large := charge.Amount(resource.MustParse("7Ei"))
	sum := large.Plus(large).Plus(large)
	if sum.String() != "24211351596743786496" || sum.Minus(large).Minus(large) != large {
		t.Errorf("3 times 7Ei is %s", sum)
	}
}

func TestKeys(t *testing.T) {
	for key, want := range map[corev1.ResourceName]string{
		"pods": "gate", "count/pods": "gate", "cpu": "gate", "limits.memory": "gate", "hugepages-1Gi": "gate",
		"requests.nvidia.com/gpu": "gate", "requests.cpu/vmi": "gate", "instances/vmi": "gate",
		"requests.storage": "persistentvolumeclaims",
		"requests.fast.storageclass.storage.k8s.io/requests.storage": "persistentvolumeclaims",
		"services.loadbalancers":                                     "services", "count/services": "services",
		"secrets": "secrets", "count/jobs.batch": "jobs.batch",
		"count/events": "", "example.com/unknown": "gate",
	} {
		got := ""
		if charge.IsPodKey(key) {
			got = "gate"
		}
		if resource, counted := charge.CountedResource(key); counted {
			got += resource.String()
		}
		if got != want {
			t.Errorf("%s belongs to %q, want %q", key, got, want)
		}
	}
}

// A resize that the node cannot make costs nothing, but that verdict must not cover the next one.
func TestInfeasibleResize(t *testing.T) {
	cpu := func(amount string) corev1.ResourceRequirements {
		return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}}
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Generation: 2},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Resources: cpu("8")}}},
		Status: corev1.PodStatus{
			ContainerStatuses: []corev1.ContainerStatus{{Name: "main", Resources: new(cpu("1"))}},
			Conditions:        []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible, ObservedGeneration: 2}},
		},
	}
	check := func(when string, cost ledger.Cost, want uint64) {
		if got := cost.Price.Of("cpu"); got != ledger.Units(want) {
			t.Errorf("%s the pod costs %s CPUs, want %d", when, got, want)
		}
	}
	check("after the verdict", charge.Pod(pod).Cost, 1)
	check("as it is resized again", charge.ResizedPod(pod), 8)
	pod.Generation++
	check("before the next verdict", charge.Pod(pod).Cost, 8)
}

func TestClaimScopes(t *testing.T) {
	covers := charge.Covers(corev1.ResourceQuotaSpec{ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
		{ScopeName: corev1.ResourceQuotaScopeVolumeAttributesClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{"gold"}},
	}}})
	claim := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeAttributesClassName: new("bronze")}}
	if covers(charge.Object(charge.VolumeClaims, claim).Cost.Scope) || covers(charge.Pod(&corev1.Pod{}).Cost.Scope) {
		t.Error("the quota covers what is not gold")
	}
	claim.Status.CurrentVolumeAttributesClassName = new("gold")
	if !covers(charge.Object(charge.VolumeClaims, claim).Cost.Scope) {
		t.Error("the quota misses a claim that is still gold")
	}
}
