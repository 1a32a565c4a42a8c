package kubevirt

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/sandbox"
)

// ConnectCDI returns a client that writes as the controller of a Containerized Data Importer in a namespace does. It
// has that controller's rights to pods and to CDI's own kinds.
func ConnectCDI(ctx context.Context, s *sandbox.Sandbox, namespace string) (client.Client, error) {
	const account = "cdi-sa"
	name, all := metav1.ObjectMeta{Name: account + "-" + namespace}, []string{"*"}
	for _, object := range []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{"cdi.kubevirt.io"}, Resources: all, Verbs: all},
			{APIGroups: []string{corev1.GroupName}, Resources: []string{"pods"}, Verbs: []string{"list", "create", "delete"}},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}},
		},
	} {
		if err := s.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return nil, err
		}
	}
	config := rest.CopyConfig(s.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: serviceaccount.MakeUsername(namespace, account)}
	c, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	return c, poll(ctx, func() (bool, error) {
		err := c.List(ctx, &corev1.PodList{}, client.InNamespace(namespace))
		if apierrors.IsForbidden(err) {
			return false, nil
		}
		return true, err
	})
}

// NewDisk returns the claim of a DataVolume.
func NewDisk(namespace, name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

// NewImporter returns the pod with which CDI's populator fills a disk, once the scheduler has chosen a node for the
// disk's consumer. It writes to a claim of its own, which is named after the disk's UID.
func NewImporter(disk *corev1.PersistentVolumeClaim, node string) *corev1.Pod {
	claim := "prime-" + string(disk.UID)
	pod := newCDIPod(disk.Namespace, "importer-"+claim, "importer", claim)
	pod.Spec.NodeName = node
	return pod
}

// NewClone returns the two pods with which CDI's populator copies a claim to a disk. Both are in the source's namespace.
func NewClone(source, disk *corev1.PersistentVolumeClaim, node string) (sender, receiver *corev1.Pod) {
	claim := "tmp-pvc-" + string(disk.UID)
	receiver = newCDIPod(source.Namespace, "cdi-upload-"+claim, "cdi-upload-server", claim)
	receiver.Spec.NodeName = node
	// CDI names the sender after the UID of the receiver's claim, which the sandbox does not create.
	sender = newCDIPod(source.Namespace, claim+"-source-pod", "cdi-clone-source", source.Name)
	sender.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "OWNER_UID", Value: string(disk.UID)}}
	return sender, receiver
}

func newCDIPod(namespace, name, component, claim string) *corev1.Pod {
	pod := sandbox.NewPod(namespace, name, nil)
	pod.Labels = map[string]string{"app": "containerized-data-importer", "cdi.kubevirt.io": component}
	pod.Spec.RestartPolicy, pod.Spec.Volumes = corev1.RestartPolicyOnFailure, []corev1.Volume{claimVolume("cdi-data-vol", claim)}
	pod.Spec.Containers[0].Name = component
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("60M")},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("750m"), corev1.ResourceMemory: resource.MustParse("600M")},
	}
	return pod
}
