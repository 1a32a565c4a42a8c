package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coordination "k8s.io/client-go/applyconfigurations/coordination/v1"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/pkg/util/taints"
)

// A node keeps the host's Node.
type node struct {
	kube    kubernetes.Interface
	wanted  *corev1.Node
	address string
}

func newNode(r release, options flags) (*node, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	name := strings.ToLower(cmp.Or(options["hostname-override"], hostname))
	given, err := labels.ConvertSelectorToLabelsMap(options["node-labels"])
	if err != nil {
		return nil, fmt.Errorf("--node-labels: %w", err)
	}
	tainted, _, err := taints.ParseTaints(options.list("register-with-taints"))
	if err != nil {
		return nil, fmt.Errorf("--register-with-taints: %w", err)
	}
	if options["node-ip"] == "" {
		return nil, errors.New("the stand-in for the kubelet needs --node-ip")
	}
	machineID, err := os.ReadFile("/etc/machine-id")
	if err != nil {
		return nil, err
	}
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	return &node{address: options["node-ip"], wanted: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(given, labels.Set{
			corev1.LabelHostname: name, corev1.LabelOSStable: runtime.GOOS, corev1.LabelArchStable: runtime.GOARCH,
		})},
		Spec: corev1.NodeSpec{Taints: tainted},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: options["node-ip"]}, {Type: corev1.NodeHostName, Address: name}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: "v" + string(r), ContainerRuntimeVersion: "containerd://stand-in", BootID: strings.TrimSpace(string(bootID)),
				MachineID: strings.TrimSpace(string(machineID)), OperatingSystem: runtime.GOOS, Architecture: runtime.GOARCH,
			},
		},
	}}, nil
}

// register takes over a Node of this name if there is one.
func (n *node) register(ctx context.Context) error {
	if _, err := n.kube.CoreV1().Nodes().Create(ctx, n.wanted, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return n.report(ctx)
}

// report renews the lease, and writes the status if it is not that of this host, ready and with flannel up.
func (n *node) report(ctx context.Context) error {
	current, err := n.kube.CoreV1().Nodes().Get(ctx, n.wanted.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	now := metav1.Now()
	conditions := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now}}
	if !armed(ProxyFault) {
		conditions = append(conditions, corev1.NodeCondition{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionFalse, Reason: "FlannelIsUp", LastTransitionTime: now})
	}
	same := slices.EqualFunc(current.Status.Conditions, conditions, func(a, b corev1.NodeCondition) bool { return a.Type == b.Type && a.Status == b.Status })
	if !same || current.Status.NodeInfo != n.wanted.Status.NodeInfo {
		current.Status = n.wanted.Status
		current.Status.Conditions = conditions
		if _, err := n.kube.CoreV1().Nodes().UpdateStatus(ctx, current, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	lease := coordination.Lease(current.Name, corev1.NamespaceNodeLease).
		WithOwnerReferences(meta.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(current.Name).WithUID(current.UID)).
		WithSpec(coordination.LeaseSpec().WithHolderIdentity(current.Name).WithLeaseDurationSeconds(40).WithRenewTime(metav1.NowMicro()))
	_, err = n.kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	return err
}
