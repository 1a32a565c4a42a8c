package replica_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth-dev/berth/internal/quota/replica"
)

func TestOwnerOf(t *testing.T) {
	long := strings.Repeat("w", 253)
	for _, c := range []struct {
		apiVersion, kind, name, hash string
		restart                      corev1.RestartPolicy
		want                         string
	}{
		{"apps/v1", "ReplicaSet", "web-5d4f8", "5d4f8", corev1.RestartPolicyAlways, web},
		{"apps/v1", "ReplicaSet", long[:243] + "-123456789", "123456789", corev1.RestartPolicyAlways, replica.Deployment.Owner(long)},
		{"apps/v1", "ReplicaSet", "web", "", corev1.RestartPolicyAlways, "ReplicaSet.apps/web"},
		{"apps/v1", "StatefulSet", "db", "", corev1.RestartPolicyAlways, db + "/12"},
		{"apps/v1", "DaemonSet", "agent", "", corev1.RestartPolicyAlways, "DaemonSet.apps/agent/node-1"},
		{"apps.kruise.io/v1beta1", "StatefulSet", "db", "", corev1.RestartPolicyAlways, "StatefulSet.apps.kruise.io/db"},
		{"batch/v1", "Job", "train", "", corev1.RestartPolicyOnFailure, ""},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: c.restart, NodeName: "node-1"}}
		pod.Name = "db-12"
		pod.Labels = map[string]string{"pod-template-hash": c.hash}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: c.apiVersion, Kind: c.kind, Name: c.name, Controller: new(true)}}
		if got := replica.OwnerOf(pod, nil); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.kind, c.name, got, c.want)
		}
	}
}

func TestWhichMachinesWantAnInstance(t *testing.T) {
	const restart = `"stateChangeRequests":[{"action":"Stop"},{"action":"Start"}]`
	for fields, want := range map[string]int{
		`"spec":{"running":true}`:         1,
		`"spec":{"running":false}`:        0,
		`"spec":{"runStrategy":"Always"}`: 1,
		`"spec":{"runStrategy":"Always"},"metadata":{"deletionTimestamp":"2027-01-01T00:00:00Z"}`: 0,
		`"spec":{"runStrategy":"Once"},"status":{"created":true}`:                                 0,
		`"spec":{"runStrategy":"Manual"},"status":{"printableStatus":"Stopping",` + restart + `}`: 1,
		`"spec":{"runStrategy":"Manual"},"status":{"created":true,"printableStatus":"Starting"}`:  1,
		`"spec":{"runStrategy":"Manual"},"status":{"created":true,"printableStatus":"Stopped"}`:   0,
		`"spec":{"runStrategy":"RerunOnFailure"},"status":{"printableStatus":"CrashLoopBackOff"}`: 1,
		`"spec":{"runStrategy":"RerunOnFailure"},"status":{"printableStatus":"Stopped"}`:          0,
		`"spec":{"running":"yes"}`: 0,
	} {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON([]byte(`{"kind":"VirtualMachine",` + fields + `}`)); err != nil {
			t.Fatal(err)
		}
		if got := replica.DesiredByMachine(&object).Replicas; got != want {
			t.Errorf("%s: got %d, want %d", fields, got, want)
		}
	}
}
