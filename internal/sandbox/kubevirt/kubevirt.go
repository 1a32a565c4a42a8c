// Package kubevirt plays the part of KubeVirt in a sandbox, one step at a time. No guest runs.
//
// Its objects have the types of kubevirt.io/api, and its pods the marks and resources that KubeVirt's
// controller gives to launchers and their helpers. It also makes the pods with which CDI fills disks.
package kubevirt

import (
	"context"
	"errors"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/quota/vm"
	"github.com/berth-dev/berth/internal/sandbox"
)

// Notice says what is not real. Whatever shows such a machine to a person shows it.
const Notice = "KubeVirt is simulated: no guest runs."

// A Controller writes as KubeVirt's own does, under the name of its service account.
type Controller struct{ client.Client }

// Connect returns the controller of a KubeVirt in a namespace.
func Connect(s *sandbox.Sandbox, namespace string) (*Controller, error) {
	config := rest.CopyConfig(s.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: serviceaccount.MakeUsername(namespace, vm.ControllerAccount), Groups: []string{user.SystemPrivilegedGroup}}
	kinds := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(kinds), batchv1.AddToScheme(kinds), apiextensionsv1.AddToScheme(kinds), kubevirtv1.AddToScheme(kinds)); err != nil {
		return nil, err
	}
	c, err := client.New(config, client.Options{Scheme: kinds})
	return &Controller{c}, err
}

// Definitions returns CRDs with KubeVirt's names. They have no schema and no subresource.
func Definitions() (crds []*apiextensionsv1.CustomResourceDefinition) {
	for kind, shortName := range map[schema.GroupVersionKind]string{
		kubevirtv1.VirtualMachineGroupVersionKind:                  "vm",
		kubevirtv1.VirtualMachineInstanceGroupVersionKind:          "vmi",
		kubevirtv1.VirtualMachineInstanceMigrationGroupVersionKind: "vmim",
		kubevirtv1.KubeVirtGroupVersionKind:                        "kv",
	} {
		plural := strings.ToLower(kind.Kind) + "s"
		crds = append(crds, &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + "." + kind.Group, Labels: map[string]string{sandbox.SimulatedLabel: "true"}},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: kind.Group, Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural, ShortNames: []string{shortName}},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: kind.Version, Served: true, Storage: true,
					Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
				}},
			},
		})
	}
	return crds
}

// Install creates the Definitions, and returns once they are served.
func (c *Controller) Install(ctx context.Context) error {
	for _, crd := range Definitions() {
		if err := c.Create(ctx, crd); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kubevirtv1.GroupVersion.WithKind(crd.Spec.Names.Kind + "List"))
		if err := poll(ctx, func() (bool, error) {
			err := c.List(ctx, list)
			if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
				return false, nil
			}
			return true, err
		}); err != nil {
			return err
		}
	}
	return nil
}

func poll(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) { return done() })
}
