package e2e_test

import (
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berthapi "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	otherKubeletDir = "/var/lib/k0s/kubelet"
	// downNode has no kubelet, so no agent starts on it.
	downNode = "down"
)

func (w *world) addDownNode() {
	w.Helper()
	w.Must(w.Client.Create(w.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: downNode, Labels: map[string]string{corev1.LabelOSStable: "linux"}}}))
}

// agentsRun checks that the simulated nodes have agents of an image, which use otherKubeletDir.
func (w *world) agentsRun(image string) {
	w.Helper()
	w.Must(verify.Equal("the agents", w.run("kubectl", "-n", install.AgentNamespace, "get", "pods", "--field-selector=status.phase=Running", "-o",
		"jsonpath={.items[*].spec.containers[0].image}"), image+" "+image+" "+image))
	w.Must(verify.Contains(w.run("kubectl", "-n", install.AgentNamespace, "get", "daemonset", install.Agent, "-o", "yaml"), "--registry-dir="+otherKubeletDir+"/plugins_registry"))
	w.Must(verify.Contains(w.run(image, "check"), "ready on 3 of 4 nodes, and the others are down"))
	sockets, err := filepath.Glob(filepath.Join(w.NodeDir("simulated-*"), otherKubeletDir, "plugins_registry", "*"))
	w.Must(err)
	w.Must(verify.Equal("sockets in the nodes' folders", len(sockets), 3))
}

// leaveDevice makes what an agent and the controller would have, for a device on downNode.
func (w *world) leaveDevice() {
	w.Helper()
	named := metav1.ObjectMeta{Name: downNode}
	w.Must(w.Client.Create(w.Context(), &berthapi.DeviceReport{ObjectMeta: named}))
	w.Must(w.Client.Create(w.Context(), &resourceapi.ResourceSlice{ObjectMeta: named, Spec: resourceapi.ResourceSliceSpec{
		Driver: berthapi.DriverName, NodeName: new(downNode), Pool: resourceapi.ResourcePool{Name: downNode, ResourceSliceCount: 1}, Devices: []resourceapi.Device{{Name: "serial"}},
	}}))
	w.Must(w.Client.Create(w.Context(), &resourceapi.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "serial", Labels: map[string]string{berthapi.RuleLabel: "serial"}}}))
}

// holdDevice allocates that device to the claim default/holder.
func (w *world) holdDevice() *resourceapi.ResourceClaim {
	w.Helper()
	template := sandbox.NewTemplate(metav1.NamespaceDefault, "holder", "serial", 1)
	claim := &resourceapi.ResourceClaim{ObjectMeta: template.ObjectMeta, Spec: template.Spec.Spec}
	w.Must(w.Client.Create(w.Context(), claim))
	claim.Status.Allocation = &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{Results: []resourceapi.DeviceRequestAllocationResult{
		{Request: claim.Spec.Devices.Requests[0].Name, Driver: berthapi.DriverName, Pool: downNode, Device: "serial"},
	}}}
	w.Must(w.Client.Status().Update(w.Context(), claim))
	return claim
}

// agentIsGone also checks that the simulated GPUs, which are another driver's, are not.
func (w *world) agentIsGone() {
	w.Helper()
	w.Must(verify.Equal("what is left of the agent", w.run("kubectl", "-n", install.AgentNamespace, "get", "-o", "name", "--field-selector=metadata.name="+install.Agent,
		"daemonset,serviceaccount,clusterrole,clusterrolebinding,validatingadmissionpolicy,validatingadmissionpolicybinding"), ""))
	w.Must(verify.Equal("its pods", w.run("kubectl", "-n", install.AgentNamespace, "get", "pods", "-o", "name", "--field-selector=status.phase=Running"), ""))
	w.Must(verify.Equal("slices", w.run("kubectl", "get", "resourceslices", "-o", "jsonpath={.items[*].metadata.name}"), "simulated-1-gpus simulated-2-gpus simulated-3-gpus"))
}
