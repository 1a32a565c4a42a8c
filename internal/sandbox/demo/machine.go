package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/vm"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
)

const (
	storage = "storage"

	machineStory = `Team storage may have 24Gi of guest memory. Its virtual machine database has 24Gi, and cache asks for 4Gi.`
)

// migrateAtFullQuota shows a virtual machine that fills its quota and still migrates.
func migrateAtFullQuota(ctx context.Context, s *sandbox.Sandbox, out io.Writer) error {
	fmt.Fprintf(out, "\n%s\n%s\n", machineStory, kubevirt.Notice)
	controller, err := kubevirt.Connect(s, vm.DefaultNamespace)
	if err != nil {
		return err
	}
	quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: storage, Name: "guests"}}
	quota.Spec.Hard = corev1.ResourceList{aaq.ResourceRequestsVmiMemory: resource.MustParse("24Gi")}

	var database *kubevirt.Machine
	show := func(args string) func(context.Context) error {
		return func(ctx context.Context) error {
			time.Sleep(statusDelay)
			return showCommand(ctx, s, out, args)
		}
	}
	for _, step := range []func(context.Context) error{
		controller.Install,
		func(ctx context.Context) error {
			return s.CreateNamespace(ctx, storage, map[string]string{aaq.GatingLabel: "true"})
		},
		func(ctx context.Context) error { return s.Client.Create(ctx, quota) },
		func(ctx context.Context) (err error) {
			if database, err = controller.Start(ctx, kubevirt.NewInstance(storage, "database", 4, "24Gi")); err != nil {
				return err
			}
			return database.Boot(ctx)
		},
		func(ctx context.Context) error {
			_, err := controller.Start(ctx, kubevirt.NewInstance(storage, "cache", 1, "4Gi"))
			return err
		},
		show("why -n " + storage + " vm/cache"),
		func(ctx context.Context) error { return database.Migrate(ctx) },
		func(ctx context.Context) error {
			if err := database.HandOver(ctx); err != nil {
				return err
			}
			_, err := fmt.Fprintf(out, "\nThe quota is full, and database still migrates from %s to %s (simulated). With both its pods running:\n",
				database.Source.Spec.NodeName, database.Target.Spec.NodeName)
			return err
		},
		show("quota -n " + storage),
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
