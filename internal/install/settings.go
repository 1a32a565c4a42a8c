package install

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apps "k8s.io/client-go/applyconfigurations/apps/v1"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/evaluator"
	"github.com/berth-dev/berth/internal/terms"
)

// settingsOwner has the fields of the Deployment that follow the AAQ object. No installer sets any of
// them, so neither undoes the other.
const settingsOwner = client.FieldOwner("berth-settings")

// PriorityClass returns the class that the AAQ object asks for. It is left off while it does not exist.
func PriorityClass(spec aaq.AAQSpec) string {
	return cmp.Or(string(ptr.Deref(spec.PriorityClass, "")), "kubevirt-cluster-critical")
}

// ApplySettings makes the Deployment follow the AAQ object.
func ApplySettings(ctx context.Context, c client.Client, spec aaq.AAQSpec, classExists bool) error {
	wanted := corev1.PodSpec{
		NodeSelector: spec.Infra.NodeSelector, Affinity: spec.Infra.Affinity, Tolerations: spec.Infra.Tolerations,
		Containers: spec.Configuration.SidecarEvaluators,
	}
	if classExists {
		wanted.PriorityClassName = PriorityClass(spec)
	}
	data, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	pod := core.PodSpec()
	if err := json.Unmarshal(data, pod); err != nil {
		return err
	}
	for i := range pod.Containers {
		sidecar := restrict(&pod.Containers[i])
		if !slices.ContainsFunc(wanted.Containers[i].VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == socketsVolume }) {
			sidecar.WithVolumeMounts(core.VolumeMount().WithName(socketsVolume).WithMountPath(evaluator.DefaultDir))
		}
	}
	controller := core.Container().WithName(terms.ControllerContainer)
	if spec.ImagePullPolicy != "" {
		controller.WithImagePullPolicy(spec.ImagePullPolicy)
	}
	pod.Containers = slices.Insert(pod.Containers, 0, *controller)
	deployment := apps.Deployment(Controller, Namespace).WithSpec(apps.DeploymentSpec().WithTemplate(core.PodTemplateSpec().WithSpec(pod)))
	if err := c.Apply(ctx, deployment, settingsOwner, client.ForceOwnership); err != nil {
		return fmt.Errorf("apply the AAQ object's settings to the controller's pods: %w", err)
	}
	return nil
}
