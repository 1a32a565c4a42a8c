package standin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

const (
	applyCommand = "upgrade apply"
	nodeCommand  = "upgrade node"

	// apiCallTimeout is how long kubeadm tries to read its configuration.
	apiCallTimeout = time.Minute
)

// Both lack the phase kubeconfig, which kubeadm does not offer by itself. It only turns a master's
// kubelet to its own API server, where init and join have pointed it already.
var (
	applyWorkflow = workflow{applyCommand, []string{"yes", "kubeconfig"}, []step{
		{name: "preflight", run: applyPreflight},
		{name: "control-plane", phase: "control-plane"},
		{name: "upload-config", phase: "upload-config all"},
		{name: "kubelet-config", phase: "kubelet-config"},
		{name: "bootstrap-token", phase: "bootstrap-token"},
		{name: "addon", run: applyAddons(applyCommand)},
		{name: "post-upgrade", phase: "post-upgrade"},
	}}
	nodeWorkflow = workflow{nodeCommand, []string{"kubeconfig"}, []step{
		{name: "preflight", run: checkImages},
		{name: "control-plane", phase: "control-plane", mastersOnly: true},
		{name: "kubelet-config", phase: "kubelet-config"},
		{name: "addon", run: applyAddons(nodeCommand), mastersOnly: true},
		{name: "post-upgrade", phase: "post-upgrade"},
	}}
)

func upgrade(ctx context.Context, r release, kind string, options flags) error {
	if kind == "node" {
		return nodeWorkflow.run(ctx, r, options)
	}
	if !options.has("yes") {
		return errors.New("won't proceed: without --yes, kubeadm asks first")
	}
	return applyWorkflow.run(ctx, r, options)
}

func applyPreflight(ctx context.Context, s *setup) error {
	// It is the real preflight that would add the v for the other phases.
	target, err := version.ParseSemantic(s.target)
	if err != nil || !strings.HasPrefix(s.target, "v") {
		return fmt.Errorf("apply.kubernetesVersion is %q, and the stand-in needs one such as v%s", s.target, s.release)
	}
	kube, err := client(cmp.Or(s.kubeconfig, adminKubeconfig))
	if err != nil {
		return err
	}
	nodes, err := kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "node-role.kubernetes.io/control-plane"})
	if err != nil {
		return err
	}
	var unready []string
	for _, node := range nodes.Items {
		if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
		}) {
			unready = append(unready, node.Name)
		}
	}
	c := checklist{ignored: s.ignored}
	c.check("ControlPlaneNodesReady", len(unready) == 0, fmt.Sprint("there are NotReady control-planes in the cluster: ", unready))
	_, err = kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
	for _, name := range []string{"CoreDNSUnsupportedPlugins", "CoreDNSMigration"} {
		c.check(name, !apierrors.IsNotFound(err), "start version '' not supported")
	}
	if err := c.err(); err != nil {
		return err
	}
	server, err := kube.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	if err := checkSkew(version.MustParseSemantic(server.GitVersion), version.MustParseSemantic(string(s.release)), target); err != nil {
		return fmt.Errorf("the version argument is invalid: %w", err)
	}
	return checkImages(ctx, s)
}

func checkSkew(cluster, kubeadm, target *version.Version) error {
	switch {
	case target.Minor() > cluster.Minor()+1 || target.Minor()+1 < cluster.Minor():
		return fmt.Errorf("the cluster is at v%s, and kubeadm can move only 1 minor version at a time", cluster)
	case kubeadm.LessThan(target):
		return fmt.Errorf("v%s is higher than the kubeadm version v%s", target, kubeadm)
	case kubeadm.Minor() != target.Minor():
		return fmt.Errorf("kubeadm version v%s can only be used to upgrade to Kubernetes version %d.%d", kubeadm, kubeadm.Major(), kubeadm.Minor())
	}
	return nil
}

// checkImages stands for the pulls, which kubeadm makes only on a master.
func checkImages(ctx context.Context, s *setup) error {
	if !s.master {
		return nil
	}
	images, err := s.clusterImages(ctx)
	if err != nil {
		return err
	}
	c := checklist{ignored: s.ignored}
	c.checkRuntime()
	for _, image := range images {
		if err := checkImported(image); err != nil {
			c.check("ImagePull", false, err.Error())
		}
	}
	return c.err()
}

// clusterImages lists those of the configuration that the cluster keeps, at the target if there is one.
func (s *setup) clusterImages(ctx context.Context) ([]string, error) {
	kube, err := client(cmp.Or(s.kubeconfig, adminKubeconfig))
	if err != nil {
		return nil, err
	}
	var kept *corev1.ConfigMap
	if err := await(ctx, apiCallTimeout, func() (err error) {
		kept, err = kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubeadm-config", metav1.GetOptions{})
		return err
	}); err != nil {
		return nil, err
	}
	cluster := map[string]any{}
	if err := yaml.Unmarshal([]byte(kept.Data["ClusterConfiguration"]), &cluster); err != nil {
		return nil, err
	}
	if s.target != "" {
		cluster["kubernetesVersion"] = s.target
	}
	text, err := yaml.Marshal(cluster)
	if err != nil {
		return nil, err
	}
	cmd := (&setup{release: s.release, file: "/dev/stdin"}).kubeadm(ctx, "config images list")
	cmd.Stdin, cmd.Stdout = bytes.NewReader(text), nil
	output, err := cmd.Output()
	return strings.Fields(string(output)), err
}

func client(kubeconfig string) (kubernetes.Interface, error) {
	connection, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	connection.Timeout = requestTimeout
	return kubernetes.NewForConfig(connection)
}
