// Package install has the objects that Berth needs in a cluster, and applies them. Workload.Manifest has
// those of an installation, Workload.AgentObjects those of the agent, and Admission those that the leader keeps.
package install

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdconfig "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

const (
	// Namespace is where Berth runs.
	Namespace = "berth-system"
	// ServiceAccount is the controller's.
	ServiceAccount = Controller
	// Controller names the Deployment, the Service and the Lease.
	Controller = "berth-controller"
	// Certificates names the Secret.
	Certificates = "berth-certificates"
	// AAQValidator names AAQ's validating webhooks. While they exist AAQ is in charge, and a replica that starts stands by.
	AAQValidator = "aaq-validator"
)

//go:embed crds/*.yaml
var crdFiles embed.FS

// NewClient returns a client that knows the built-in kinds, CRDs and Berth's kinds.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	kinds := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(scheme.AddToScheme, apiextensionsv1.AddToScheme, aaq.AddToScheme, berth.AddToScheme)
	if err := builder.AddToScheme(kinds); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: kinds})
}

// ApplyCRDs returns once they are served.
func ApplyCRDs(ctx context.Context, c client.Client) error {
	crds, err := CRDs()
	if err != nil {
		return err
	}
	if err := Apply(ctx, c, crds...); err != nil {
		return err
	}
	for _, crd := range crds {
		if err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			var stored apiextensionsv1.CustomResourceDefinition
			err := c.Get(ctx, client.ObjectKey{Name: RefOf(crd).Name}, &stored)
			return apihelpers.IsCRDConditionTrue(&stored, apiextensionsv1.Established), err
		}); err != nil {
			return fmt.Errorf("wait for CRD %s: %w", RefOf(crd).Name, err)
		}
	}
	return nil
}

// CRDs returns the definitions of AAQ's kinds and of Berth's own.
func CRDs() (crds []runtime.ApplyConfiguration, err error) {
	paths, err := fs.Glob(crdFiles, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		data, err := crdFiles.ReadFile(path)
		if err != nil {
			return nil, err
		}
		crd := &crdconfig.CustomResourceDefinitionApplyConfiguration{}
		if err := yaml.UnmarshalStrict(data, crd); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		crds = append(crds, crd)
	}
	return crds, nil
}
