package cluster

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/controlplane"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// startSandbox returns a control plane without Berth, which lasts as long as the test.
func startSandbox(t *testing.T) *sandbox.Sandbox {
	t.Helper()
	check := verify.T{TB: t}
	// t.TempDir's path is too long for a socket.
	dir, err := os.MkdirTemp("", "berth-") //nolint:usetesting
	check.Must(err)
	t.Cleanup(func() { check.Must(os.RemoveAll(dir)) })
	options, err := controlplane.Options(sandbox.Options{Dir: dir, Bare: true})
	check.Must(err)
	s, err := sandbox.Start(t.Context(), options)
	check.Must(err)
	t.Cleanup(s.Stop)
	return s
}

func says(runs bool) Witness { return func(context.Context) (bool, error) { return runs, nil } }

// TestNetwork has Nodes as a backup brings them back: with flannel's word, and no kubelet.
func TestNetwork(t *testing.T) {
	must := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s := startSandbox(t)
	api, err := client.New(s.Config, client.Options{Scheme: scheme, Mapper: mapper})
	must(t, err)
	m := &Master{kube: s.Kube, client: api}

	doubt := func(runs bool) func(context.Context, string) error {
		return func(ctx context.Context, name string) error { return m.Doubt(ctx, name, says(runs)) }
	}
	for name, c := range map[string]struct {
		ready     corev1.ConditionStatus
		act       func(context.Context, string) error
		connected bool
		cause     string
	}{
		"flannel-runs":       {corev1.ConditionTrue, doubt(true), true, ""},
		"flannel-does-not":   {corev1.ConditionTrue, doubt(false), false, "flannel is not up"},
		"not-ready":          {corev1.ConditionFalse, doubt(true), true, "not ready"},
		"marked":             {corev1.ConditionTrue, m.MarkNodeNotReady, false, "Its host has left"},
		"marked-when-silent": {corev1.ConditionUnknown, m.MarkNodeNotReady, false, "not ready"},
	} {
		t.Run(name, func(t *testing.T) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: c.ready, LastHeartbeatTime: metav1.Now()}, {Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionFalse}}}}
			must(t, m.client.Create(t.Context(), node))
			// The controller manager also writes a new Node.
			must(t, Await(t.Context(), time.Minute, func(ctx context.Context) error { return c.act(ctx, name) }))
			must(t, m.client.Get(t.Context(), client.ObjectKeyFromObject(node), node))
			if connected(node) != c.connected {
				t.Errorf("its conditions are %v", node.Status.Conditions)
			}
			if err := m.Connected(t.Context(), name, says(false)); (err == nil) != (c.cause == "") || err != nil && !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v, want %q", err, c.cause)
			}
		})
	}

	create := func(t *testing.T, namespace, name, node string, labels map[string]string) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels},
			Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: name}}}}
		// Its service account takes a moment.
		must(t, Await(t.Context(), time.Minute, func(ctx context.Context) error { return m.client.Create(ctx, pod) }))
		return pod
	}

	t.Run("flannel runs and has failed to say so", func(t *testing.T) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "mute"}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}}}}
		must(t, m.client.Create(t.Context(), node))
		must(t, m.client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: render.FlannelNamespace}}))
		isDown := func(runs bool) {
			t.Helper()
			if err := m.Connected(t.Context(), node.Name, says(runs)); err == nil || !strings.Contains(err.Error(), "flannel is not up") {
				t.Errorf("got %v", err)
			}
		}
		pod := create(t, render.FlannelNamespace, "flannel", node.Name, render.FlannelLabels())
		isDown(true)
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		must(t, m.client.Status().Update(t.Context(), pod))
		isDown(false)
		must(t, Await(t.Context(), time.Minute, func(ctx context.Context) error { return m.Connected(ctx, node.Name, says(true)) }))
		must(t, m.client.Get(t.Context(), client.ObjectKeyFromObject(node), node))
		if !connected(node) || notReady(node) != nil {
			t.Errorf("its conditions are %v", node.Status.Conditions)
		}
	})

	t.Run("only one kube-proxy is replaced", func(t *testing.T) {
		pod := func(name, app, node string) *corev1.Pod {
			return create(t, metav1.NamespaceSystem, name, node, map[string]string{"k8s-app": app})
		}
		goes := map[*corev1.Pod]bool{pod("here", "kube-proxy", "flannel-runs"): true, pod("there", "kube-proxy", "flannel-does-not"): false, pod("dns", "kube-dns", "flannel-runs"): false}
		must(t, m.ReplaceKubeProxy(t.Context(), "flannel-runs"))
		for pod, want := range goes {
			err := m.client.Get(t.Context(), client.ObjectKeyFromObject(pod), pod)
			must(t, client.IgnoreNotFound(err))
			if got := apierrors.IsNotFound(err) || pod.DeletionTimestamp != nil; got != want {
				t.Errorf("%s is deleted: %v, want %v", pod.Name, got, want)
			}
		}
	})
}
