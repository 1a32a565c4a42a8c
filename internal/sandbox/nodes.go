package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationconfig "k8s.io/client-go/applyconfigurations/coordination/v1"
	coreconfig "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	"k8s.io/klog/v2"
)

const (
	// SimulatedLabel is "true" on the sandbox's own nodes.
	SimulatedLabel = "berth.dev/simulated"

	heartbeat = 10 * time.Second
)

var (
	nodeNames    = []string{"simulated-1", "simulated-2", "simulated-3"}
	nodeCapacity = corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("128"),
		corev1.ResourceMemory:           resource.MustParse("1Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("4Ti"),
		corev1.ResourcePods:             resource.MustParse("1000"),
		"hugepages-2Mi":                 resource.MustParse("64Gi"),
		"nvidia.com/gpu":                resource.MustParse("8"),
		"nvidia.com/mig-3g.40gb":        resource.MustParse("8"),
		"devices.kubevirt.io/kvm":       resource.MustParse("1000"),
	}
	asKubelet = metav1.ApplyOptions{FieldManager: "simulated-kubelet", Force: true}
)

func (s *Sandbox) startNodes(ctx context.Context) error {
	for _, name := range nodeNames {
		if err := s.register(ctx, name); err != nil {
			return fmt.Errorf("register node %s: %w", name, err)
		}
		s.parts.Go(func() { runKubelet(s.life, s.Kube, s.programs, name) })
		s.parts.Go(func() { wait.UntilWithContext(s.life, func(ctx context.Context) { s.beat(ctx, name) }, heartbeat) })
	}
	if s.options.NoDRA {
		return nil
	}
	return s.publishGPUs(ctx)
}

func (s *Sandbox) register(ctx context.Context, name string) error {
	node := coreconfig.Node(name).WithLabels(map[string]string{SimulatedLabel: "true", corev1.LabelHostname: name, corev1.LabelOSStable: "linux"})
	if _, err := s.Kube.CoreV1().Nodes().Apply(ctx, node, asKubelet); err != nil {
		return err
	}
	return s.reportReady(ctx, name)
}

// declaredFeatures returns all that a node can declare, or none for a server that would refuse the field.
func (s *Sandbox) declaredFeatures() (declared []string, err error) {
	server, err := s.Kube.Discovery().ServerVersion()
	if err != nil {
		return nil, err
	}
	if release, err := version.ParseGeneric(server.GitVersion); err != nil || release.LessThan(version.MajorMinor(1, 35)) {
		return nil, err
	}
	for _, feature := range features.AllFeatures {
		declared = append(declared, feature.Name())
	}
	slices.Sort(declared)
	return declared, nil
}

func (s *Sandbox) reportReady(ctx context.Context, name string) error {
	declared, err := s.declaredFeatures()
	if err != nil {
		return err
	}
	_, err = s.Kube.CoreV1().Nodes().ApplyStatus(ctx, coreconfig.Node(name).WithStatus(coreconfig.NodeStatus().
		WithCapacity(nodeCapacity).WithAllocatable(nodeCapacity).WithDeclaredFeatures(declared...).
		WithNodeInfo(coreconfig.NodeSystemInfo().WithKubeletVersion("simulated").WithContainerRuntimeVersion("simulated://none").WithOperatingSystem("linux")).
		WithConditions(coreconfig.NodeCondition().WithType(corev1.NodeReady).WithStatus(corev1.ConditionTrue).
			WithLastHeartbeatTime(metav1.Now()).WithReason("Simulated").WithMessage("This node is simulated: no container runs on it."))), asKubelet)
	return err
}

// beat renews a node's lease, and makes it ready again if it was given up on, as after a laptop's sleep.
func (s *Sandbox) beat(ctx context.Context, name string) {
	lease := coordinationconfig.Lease(name, corev1.NamespaceNodeLease).WithSpec(coordinationconfig.LeaseSpec().WithHolderIdentity(name).WithRenewTime(metav1.NowMicro()))
	_, err := s.Kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, asKubelet)
	if node, getErr := s.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); getErr == nil && hasTaint(node, corev1.TaintNodeUnreachable) {
		err = errors.Join(err, s.reportReady(ctx, name))
	}
	if err != nil && ctx.Err() == nil {
		klog.ErrorS(err, "A simulated node missed a heartbeat", "node", name)
	}
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// awaitNodes waits for the controller manager to lift the taint that every new node gets.
func (s *Sandbox) awaitNodes(ctx context.Context) error {
	return await(ctx, "the simulated nodes", func() error {
		nodes, err := s.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: SimulatedLabel})
		if err != nil {
			return err
		}
		return expect(!slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return hasTaint(&n, corev1.TaintNodeNotReady) }), "not ready")
	})
}
