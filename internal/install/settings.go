package install

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apps "k8s.io/client-go/applyconfigurations/apps/v1"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/evaluator"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// settingsOwner has the fields of the Deployment that follow the AAQ object or the cluster. No installer
// sets any of them, so neither undoes the other.
const settingsOwner = client.FieldOwner("berth-settings")

const (
	// accountAnnotation on the controller's pods has the UID of their service account. Their tokens end with
	// that account, so they are replaced when it has been made again.
	accountAnnotation = "berth.dev/service-account-uid"
	// userRangeAnnotation is on each namespace of OpenShift, which picks one user for all containers of a pod.
	userRangeAnnotation = "openshift.io/sa.scc.uid-range"
	// imageUser is the user of Berth's image.
	imageUser = 65532
)

// PriorityClass returns the class that the AAQ object asks for. While it does not exist, the pods have
// OwnPriorityClass.
func PriorityClass(spec aaq.AAQSpec) string {
	return cmp.Or(string(ptr.Deref(spec.PriorityClass, "")), "kubevirt-cluster-critical")
}

// ApplySettings makes the Deployment follow the AAQ object. classExists says whether its PriorityClass does.
func ApplySettings(ctx context.Context, c client.Client, spec aaq.AAQSpec, classExists bool) error {
	var (
		namespace corev1.Namespace
		account   corev1.ServiceAccount
	)
	if err := c.Get(ctx, client.ObjectKey{Name: Namespace}, &namespace); err != nil {
		return err
	}
	if err := c.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: ServiceAccount}, &account); err != nil {
		return err
	}
	pod, err := settingsOf(spec, namespace.Annotations[userRangeAnnotation] == "")
	if err != nil {
		return err
	}
	if classExists {
		pod.WithPriorityClassName(PriorityClass(spec))
	} else {
		// No pod can be created with a class that does not exist.
		var own schedulingv1.PriorityClassList
		if err := c.List(ctx, &own, client.MatchingFields{metav1.ObjectNameField: OwnPriorityClass}); err != nil {
			return err
		}
		if len(own.Items) > 0 {
			pod.WithPriorityClassName(OwnPriorityClass)
		}
	}
	template := core.PodTemplateSpec().WithAnnotations(map[string]string{accountAnnotation: string(account.UID)}).WithSpec(pod)
	deployment := apps.Deployment(Controller, Namespace).WithSpec(apps.DeploymentSpec().WithTemplate(template))
	if err := c.Apply(ctx, deployment, settingsOwner, client.ForceOwnership); err != nil {
		return fmt.Errorf("apply the AAQ object's settings to the controller's pods: %w", err)
	}
	return nil
}

// settingsOf returns the placement, the pull policy and the sidecars. With setUser, a sidecar that names no
// user gets the controller's, which can then open its socket.
func settingsOf(spec aaq.AAQSpec, setUser bool) (*core.PodSpecApplyConfiguration, error) {
	wanted := corev1.PodSpec{
		NodeSelector: spec.Infra.NodeSelector, Affinity: acrossZones(spec.Infra.Affinity), Tolerations: spec.Infra.Tolerations,
		Containers: spec.Configuration.SidecarEvaluators,
	}
	data, err := json.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	pod := core.PodSpec()
	if err := json.Unmarshal(data, pod); err != nil {
		return nil, err
	}
	for i, given := range wanted.Containers {
		mounts := func(volume string) bool {
			return slices.ContainsFunc(given.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
		}
		if mounts(tokenVolume) {
			return nil, fmt.Errorf("the sidecar %s mounts the volume %s, which holds the controller's token and is for it alone", given.Name, tokenVolume)
		}
		sidecar := restrict(&pod.Containers[i])
		if !mounts(socketsVolume) {
			sidecar.WithVolumeMounts(core.VolumeMount().WithName(socketsVolume).WithMountPath(evaluator.DefaultDir))
		}
		if security := sidecar.SecurityContext; setUser && security.RunAsUser == nil {
			security.WithRunAsUser(imageUser).WithRunAsGroup(ptr.Deref(security.RunAsGroup, imageUser))
		}
	}
	controller := core.Container().WithName(specs.ControllerContainer)
	if spec.ImagePullPolicy != "" {
		controller.WithImagePullPolicy(spec.ImagePullPolicy)
	}
	pod.Containers = slices.Insert(pod.Containers, 0, *controller)
	return pod, nil
}

// acrossZones adds a preference for different zones, unless the affinity has anti-affinity of its own. It
// is no topology spread constraint, because the scheduler would then ignore the one for nodes wherever
// they have no zone label.
func acrossZones(given *corev1.Affinity) *corev1.Affinity {
	affinity := ptr.Deref(given, corev1.Affinity{})
	if affinity.PodAntiAffinity == nil {
		affinity.PodAntiAffinity = &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 100,
			PodAffinityTerm: corev1.PodAffinityTerm{
				TopologyKey:    corev1.LabelTopologyZone,
				LabelSelector:  &metav1.LabelSelector{MatchLabels: ControllerLabels},
				MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey},
			},
		}}}
	}
	return &affinity
}
