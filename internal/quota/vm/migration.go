package vm

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kubevirt "kubevirt.io/api/core/v1"
)

// A Migration is what prices depend on in a VirtualMachineInstanceMigration.
type Migration struct {
	UID types.UID
	// Instance is the name of the one that moves.
	Instance string
	Failed   bool
}

// ReadMigration leaves empty what it cannot read.
func ReadMigration(object *unstructured.Unstructured) Migration {
	instance, _, _ := unstructured.NestedString(object.Object, "spec", "vmiName")
	phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	return Migration{object.GetUID(), instance, phase == string(kubevirt.MigrationFailed)}
}
