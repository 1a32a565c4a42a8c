package install

import (
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
)

// Gating is the way in which new pods get the gate. It can be the value of a flag.
type Gating string

const (
	// GatingAuto is GatingPolicy where the cluster serves it, and GatingWebhook elsewhere.
	GatingAuto Gating = ""
	// GatingPolicy uses a MutatingAdmissionPolicy, which works while Berth is down.
	GatingPolicy Gating = "policy"
	// GatingWebhook uses a mutating webhook.
	GatingWebhook Gating = "webhook"
)

// Set implements pflag.Value.
func (g *Gating) Set(value string) error {
	*g = Gating(value)
	if *g != GatingAuto && *g != GatingPolicy && *g != GatingWebhook {
		return fmt.Errorf("must be %s or %s", GatingPolicy, GatingWebhook)
	}
	return nil
}

func (g *Gating) String() string { return string(*g) }

// Type implements pflag.Value.
func (*Gating) Type() string { return "policy|webhook" }

// ChooseGating settles GatingAuto, and checks that the cluster can do what is wanted.
func ChooseGating(wanted Gating, mapper meta.RESTMapper) (Gating, error) {
	policy := admissionv1.SchemeGroupVersion.WithKind("MutatingAdmissionPolicy")
	_, err := mapper.RESTMapping(policy.GroupKind(), policy.Version)
	switch {
	case wanted == GatingWebhook, wanted == GatingAuto && meta.IsNoMatchError(err):
		return GatingWebhook, nil
	case meta.IsNoMatchError(err):
		return "", errors.New("policy gating needs MutatingAdmissionPolicy v1, which Kubernetes serves from 1.36; use webhook gating")
	default:
		return GatingPolicy, err
	}
}
