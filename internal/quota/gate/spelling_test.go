package gate_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// everySpelling returns the three keys of a resource with one amount, in the form that spelled gives.
func everySpelling(resource, amount string) string {
	return spelled(amounts(fmt.Sprintf("%[1]s=%[2]s requests.%[1]s=%[2]s limits.%[1]s=%[2]s", resource, amount)))
}

// limitedTo returns a pod that asks for extended resources, which need limits.
func limitedTo(namespace, name, limits string) *corev1.Pod {
	pod := newPod(namespace, name, "cpu=1m")
	pod.Spec.Containers[0].Resources.Limits = amounts(limits)
	return pod
}

func TestEverySpellingOfAnExtendedResourceHoldsPods(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"nvidia.com/gpu", "limits.nvidia.com/gpu", "hugepages-2Mi", "requests.hugepages-2Mi"} {
		t.Run(key, func(t *testing.T) {
			inBothModes(t, func(w *world) {
				resource, amount := "nvidia.com/gpu", "1"
				if strings.Contains(key, "hugepages") {
					resource, amount = "hugepages-2Mi", "2Mi"
				}
				limit := key + "=" + amount
				label, shared := w.sharedQuota(limit)
				ns := w.namespace(label)
				own := newQuota(ns, "team", limit+" secrets=9")
				first, second, pinned := limitedTo(ns, "first", resource+"="+amount), limitedTo(ns, "second", resource+"="+amount), limitedTo(ns, "pinned", resource+"="+amount)
				w.create(own, first)
				w.released(first)
				w.create(second)
				w.waits(second, "exceeded quota: team, requested: "+limit)
				pinned.Spec.NodeName = "simulated-1"
				w.denied(w.Client.Create(w.Context(), pinned), "requested: "+limit)
				w.uses(own, limit+" secrets=0")
				w.clusterUses(shared, limit)
				until(w, &corev1.ResourceQuota{ObjectMeta: in(ns, own.Name+aaq.ManagedQuotaSuffix)}, func(managed *corev1.ResourceQuota) error {
					return verify.Equal("the managed quota", spelled(managed.Spec.Hard), "secrets=9")
				})

				asked, err := inspect.Connect(w.Config)
				w.Must(err)
				why, err := asked.Why(w.Context(), ns, second.Name)
				w.Must(errors.Join(err, verify.Contains(why.Message, "quota team: asks "+amount+" "+key)))

				w.remove(own)
				w.waits(second, "cluster quota", "requested: "+limit)
				w.remove(first)
				w.released(second)
			})
		})
	}
}

func TestASidecarsAnswerCountsUnderEverySpelling(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited(everySpelling("example.com/seats", "3"))
		stop := w.sidecar(ns, byAnnotation("price"))
		w.sidecar(ns, byAnnotation("surcharge"))
		w.withSidecars(2)
		pod := priced(newPod(ns, "both", ""), "example.com/seats=1")
		pod.Annotations["surcharge"] = "requests.example.com/seats=2"
		w.create(pod)
		w.uses(q, everySpelling("example.com/seats", "3"))

		// With a sidecar down, the next leader has only the receipt, which has one spelling.
		w.hasReceipt(pod, `"sidecars":{"requests.example.com/seats":"3"}`)
		stop()
		w.restartBerth()
		later := newQuota(ns, "later", everySpelling("example.com/seats", "9"))
		w.create(later)
		w.uses(later, everySpelling("example.com/seats", "3"))
	})
}

func guestKeys(instances, cpu, memory string) string {
	var keys []string
	for _, suffix := range []string{"/vmi", "/vm"} {
		keys = append(keys, everySpelling("instances"+suffix, instances), everySpelling("cpu"+suffix, cpu), everySpelling("memory"+suffix, memory))
	}
	return spelled(amounts(strings.Join(keys, " ")))
}

func TestEveryVMKeyIsEnforcedInEveryMode(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		full := guestKeys("1", "2", "24Gi")
		label, shared := w.sharedQuota(full)
		ns := w.namespace(label)
		own := newQuota(ns, "team", full)
		w.create(own)
		w.booted(ns, "first", 2, "24Gi")
		w.uses(own, full)
		asked := "requested: " + strings.ReplaceAll(guestKeys("1", "1", "1Gi"), " ", ",")
		for i, mode := range []aaq.VmiCalcConfigName{noMode, aaq.VirtualResources, aaq.GuestEffectiveResources, aaq.DedicatedVirtualResources, aaq.VmiPodUsage} {
			w.inMode(mode)
			next := w.machine(ns, fmt.Sprint("next-", i), 1, "1Gi")
			w.waits(next.Source, "quota: team", asked)
			w.remove(next.Source)
		}
		last := w.machine(ns, "last", 1, "1Gi")
		w.remove(own)
		w.waits(last.Source, "cluster quota", asked)
		w.clusterUses(shared, full)

		w.inMode(aaq.IgnoreVmiCalculator)
		w.released(last.Source)
		until(w, w.clusterUses(shared, guestKeys("0", "0", "0")), func(q *clusterQuota) error {
			return warned(q.Status.QuotaOverview, "KeyNotOffered", "IgnoreVmiCalculator")
		})
	})
}

func TestAnOrdinaryQuotaHoldsMachinesWithNoModeSet(t *testing.T) {
	inBothModes(t, func(w *world) {
		for limit, asked := range map[string]string{
			"requests.memory=4Gi": "requests.memory=", "limits.memory=4Gi": "limits.memory=", "limits.cpu=4": "limits.cpu=8", "pods=0": "pods=1",
		} {
			ns, _ := w.limited(limit)
			w.waits(w.machine(ns, "large", 8, "64Gi").Source, "requested: "+asked)
		}
		ns, q := w.limited("limits.cpu=2015m limits.memory=2Gi", "berth.dev/require-requests=true")
		w.booted(ns, "small", 2, "1Gi")
		until(w, q, func(q *quota) error {
			return verify.Equal("limits.cpu", q.Status.Used.Name("limits.cpu", "").String(), "2015m") // with the console's sidecar
		})
	})
}

// The schema must not fill in a mode where only the field around it is written.
func TestAnEmptyCalculatorConfigurationSetsNoMode(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		settings := installation()
		w.Must(w.Client.Patch(w.Context(), settings, merge(`{"spec":{"configuration":{"vmiCalculatorConfiguration":{}}}}`), client.DryRunAll))
		w.Must(verify.Equal("mode", settings.Spec.Configuration.VmiCalculatorConfiguration.ConfigName, noMode))
	})
}

func TestATinyGuestPaysForItsRequests(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("requests.cpu/vmi=16 requests.memory/vmi=24Gi")
		m := w.machine(ns, "tiny", 1, "128Mi", func(vmi *kubevirtv1.VirtualMachineInstance) {
			vmi.Spec.Domain.Resources.Requests = amounts("cpu=60 memory=500Gi")
		})
		w.waits(m.Source, "requested: requests.cpu/vmi=60,requests.memory/vmi=500Gi")
	})
}
