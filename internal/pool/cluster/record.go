package cluster

import (
	"context"
	_ "embed"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

var (
	//go:embed berth.dev_provisionedmachines.yaml
	recordDefinition []byte
	recordKind       = berth.SchemeGroupVersion.WithKind("ProvisionedMachine")
)

// DefineKind returns once records are served.
func (m *Master) DefineKind(ctx context.Context) error {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(recordDefinition, &definition); err != nil {
		return err
	}
	if err := m.client.Create(ctx, &definition, fieldOwner); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return Await(ctx, time.Minute, func(ctx context.Context) error { return m.client.List(ctx, &berth.ProvisionedMachineList{}) })
}

// Recorded returns a machine as it was last recorded, or an empty one.
func (m *Master) Recorded(ctx context.Context, name string) (berth.Machine, error) {
	var record berth.ProvisionedMachine
	err := m.client.Get(ctx, client.ObjectKey{Name: name}, &record)
	return record.Spec, client.IgnoreNotFound(err)
}

// Record keeps the labels and annotations that others have put on a record.
func (m *Master) Record(ctx context.Context, wanted berth.ProvisionedMachine) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		record := &berth.ProvisionedMachine{ObjectMeta: metav1.ObjectMeta{Name: wanted.Name}}
		_, err := controllerutil.CreateOrUpdate(ctx, m.client, record, func() error {
			record.Spec, record.Status = wanted.Spec, wanted.Status
			return nil
		})
		return err
	})
}

// Forget deletes a record.
func (m *Master) Forget(ctx context.Context, name string) error {
	return client.IgnoreNotFound(m.client.Delete(ctx, &berth.ProvisionedMachine{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}
