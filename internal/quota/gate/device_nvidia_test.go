package gate_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/manual"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// likeNVIDIA publishes a whole GPU, two MIG devices and a GPU for passthrough as NVIDIA's driver does. It returns a
// class for each type, as that driver's chart has.
func (r *rig) likeNVIDIA() (gpu, mig, vfio string) {
	slice := r.slice(1, "80Gi", "40Gi", "40Gi", "128Gi")
	for i, kind := range []string{"gpu", "mig", "mig", "vfio"} {
		slice.Spec.Devices[i].Attributes = map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{"type": {StringValue: &kind}}
	}
	passthrough := &slice.Spec.Devices[3]
	passthrough.Capacity = map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{"addressableMemory": passthrough.Capacity["memory"]}
	r.create(slice)
	class := func(kind string) string {
		name := kind + "." + r.driver
		r.create(r.class(name, fmt.Sprintf("device.attributes['%s'].type == '%s'", r.driver, kind)), sandbox.NewTemplate(r.ns, kind, name, 1))
		return name
	}
	return class("gpu"), class("mig"), class("vfio")
}

func TestTheManualsNVIDIAQuotaHoldsEveryTypeOfGPU(t *testing.T) {
	pages, err := manual.Read(os.DirFS("../../.."))
	verify.Must(t, err)
	page := pages[slices.IndexFunc(pages, func(p *manual.Page) bool { return p.Path == "docs/concepts/devices.md" })]
	block := slices.IndexFunc(page.Blocks, func(b manual.Block) bool { return strings.Contains(b.Text, "gpu.nvidia.com") })
	if block < 0 {
		t.Fatal(page.Path + " shows no quota for NVIDIA's driver")
	}
	inBothModes(t, func(w *world) {
		r := w.newRig("pods=9")
		r.likeNVIDIA()
		class, budget := &resourceapi.DeviceClass{}, &quota{}
		classText, quotaText, _ := strings.Cut(strings.ReplaceAll(page.Blocks[block].Text, "gpu.nvidia.com", r.driver), "---\n")
		w.Must(yaml.UnmarshalStrict([]byte(classText), class))
		w.Must(yaml.UnmarshalStrict([]byte(quotaText), budget))
		budget.Namespace = r.ns
		w.create(class, budget)
		for _, kind := range []string{"gpu", "mig", "vfio"} {
			w.running(r.from(kind, kind))
		}
		key := class.Name + charge.DeviceDomain
		used := w.uses(budget, key+"count=3 "+key+"memory=120Gi")
		w.Must(warned(used.Status.QuotaOverview, "AsExpected", "no warning"))
		w.patch(budget, `{"spec":{"hard":{%q:"3"}}}`, key+"count")
		for _, kind := range []string{"gpu", "mig", "vfio"} {
			w.waits(r.from("more-"+kind, kind), "requested: "+key+"count=1")
		}
	})
}

func TestAQuotaSaysWhichDevicesOfItsDriverItLeavesOut(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("pods=9")
		gpu, mig, vfio := r.likeNVIDIA()
		count := func(class string) string { return class + charge.DeviceDomain + "count=1 " }
		whole := newQuota(r.ns, "whole", count(gpu))
		w.create(whole)
		until(w, whole, func(q *quota) error {
			return warned(q.Status.QuotaOverview, "AsExpected", "driver "+r.driver, mig+", "+vfio)
		})

		smaller := r.slice(2, "24Gi")
		smaller.Spec.Devices[0].Attributes = map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{"type": {StringValue: new("gpu")}}
		model := r.class(w.unique("model"), fmt.Sprintf("device.attributes[%q].type == 'gpu' && %s", r.driver, r.sized("80Gi")))
		w.create(smaller, model)
		for hard, want := range map[string]string{
			count(gpu):                            "through DeviceClass " + mig + ", " + vfio + ".",
			count(gpu) + count(mig):               "through DeviceClass " + vfio + ".",
			r.keys("memory=1Gi"):                  "through DeviceClass " + vfio + ".",
			count(gpu) + count(mig) + count(vfio): "",
			r.keys("count=1 memory=1Gi"):          "",
			count(model.Name):                     "",
		} {
			w.Eventually(func() error {
				got := w.warningsOnSaving(newQuota(r.ns, "trial", hard))
				if !strings.Contains(got, want) || (got == "") != (want == "") {
					return fmt.Errorf("%s: got the warnings %q, want %q", hard, got, want)
				}
				return nil
			})
		}
	})
}
