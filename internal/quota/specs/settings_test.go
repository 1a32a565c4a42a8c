package specs_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/specs"
)

func TestAnEmptySelectorNeedsNoLabel(t *testing.T) {
	settings, err := specs.NewSettings(aaq.AAQSpec{NamespaceSelector: &metav1.LabelSelector{}}, "berth-system")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := settings.HowToGate("NAME"), "Every namespace is gated, except kube-system and berth-system."; got != want {
		t.Errorf("the advice is %q, want %q", got, want)
	}
}
