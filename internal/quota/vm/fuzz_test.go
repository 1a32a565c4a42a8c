package vm_test

import (
	"fmt"
	"regexp"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// FuzzInstance checks that no instance has a size that has wrapped around.
func FuzzInstance(f *testing.F) {
	f.Add(`{"cpu":{"sockets":4294967295,"cores":4294967295,"threads":3},"memory":{"guest":"8Ei"}}`, `{"phase":"Pending"}`)
	f.Add(`{"resources":{"requests":{"cpu":"1e30","memory":"-1"}},"devices":{"gpus":[{"name":"a"}]}}`, `{"memory":{"guestRequested":"1e19"}}`)
	// KubeVirt's own admission cannot finish parsing such a quantity, so none is stored.
	longExponent := regexp.MustCompile(`[eE][-+]?[0-9]{4}`)
	f.Fuzz(func(t *testing.T, domain, status string) {
		var object unstructured.Unstructured
		if longExponent.MatchString(domain+status) || object.UnmarshalJSON(fmt.Appendf(nil, `{"kind":"VirtualMachineInstance","spec":{"domain":%s},"status":%s}`, domain, status)) != nil {
			return
		}
		member := vm.Member{Launcher: &vm.Launcher{}, Object: ledger.Object{Waiting: true}}
		bill := vm.Rules{Mode: aaq.VirtualResources}.Bills(vm.ReadInstance(&object), []vm.Member{member})[0]
		if built := bill.Built; built.MilliCPU < 0 || built.Bytes < 0 || built.Overhead < 0 {
			t.Errorf("it is built as %+v", built)
		}
		for _, part := range bill.Cost.Price {
			if part.Amount.Exceeds(ledger.Units(charge.MaxUnits)) {
				t.Errorf("it costs %s of %s", part.Amount, part.Key)
			}
		}
	})
}
