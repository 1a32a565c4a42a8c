package v1alpha1

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A ProviderConfig is the spec.providerConfig of a Cluster or Machine.
type ProviderConfig struct {
	Value *runtime.RawExtension `json:"value,omitempty"`
}

// Embedded is a *ClusterSpec, *ClusterStatus, *MachineSpec or *MachineStatus.
//
// +kubebuilder:object:generate=false
type Embedded interface {
	runtime.Object
	kind() string
}

func (*ClusterSpec) kind() string   { return "ClusterSpec" }
func (*ClusterStatus) kind() string { return "ClusterStatus" }
func (*MachineSpec) kind() string   { return "MachineSpec" }
func (*MachineStatus) kind() string { return "MachineStatus" }

// EncodeProviderConfig is [Encode] for a spec.providerConfig.
func EncodeProviderConfig(object Embedded) (ProviderConfig, error) {
	value, err := Encode(object)
	return ProviderConfig{Value: value}, err
}

// DecodeProviderConfig is [Decode] for a spec.providerConfig.
func DecodeProviderConfig(config ProviderConfig, into Embedded) error {
	return Decode(config.Value, into)
}

// Encode returns an object as JSON, with its apiVersion and kind. It does not change the object.
func Encode(object Embedded) (*runtime.RawExtension, error) {
	typed := object.DeepCopyObject()
	if typed == nil {
		return nil, fmt.Errorf("encode %s: it is nil", object.kind())
	}
	typed.GetObjectKind().SetGroupVersionKind(SchemeGroupVersion.WithKind(object.kind()))
	raw, err := json.Marshal(typed)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", object.kind(), err)
	}
	return &runtime.RawExtension{Raw: raw}, nil
}

// Decode reads a value into an empty object, and sets its apiVersion and kind. It refuses a value that
// says it is of another kind or version. As ssh-provider did, it passes over unknown fields, and takes
// a missing value for an empty one.
func Decode(value *runtime.RawExtension, into Embedded) error {
	raw := []byte("null")
	var err error
	if value != nil {
		raw, err = value.MarshalJSON()
	}
	want := metav1.TypeMeta{APIVersion: SchemeGroupVersion.String(), Kind: into.kind()}
	got := want
	if err == nil {
		err = json.Unmarshal(raw, &got)
	}
	if err == nil && got != want {
		err = fmt.Errorf("the value is of kind %q in %q, and not of kind %q in %q", got.Kind, got.APIVersion, want.Kind, want.APIVersion)
	}
	if err == nil {
		err = json.Unmarshal(raw, into)
	}
	if err != nil {
		return fmt.Errorf("decode %s: %w", into.kind(), err)
	}
	into.GetObjectKind().SetGroupVersionKind(want.GroupVersionKind())
	return nil
}
