package inspect_test

import (
	"context"
	"encoding/csv"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/diagnosis"
	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/controlplane"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

var nodeList = flag.String("node-list", "", "a node list of Alibaba's cluster-trace-gpu-v2023, for the benchmarks")

const driver = "gpu.example.com"

// The trace does not say what G2 and G3 are, so their sizes are made up.
var memory = map[string]string{"A10": "24Gi", "P100": "16Gi", "T4": "16Gi", "V100M16": "16Gi", "V100M32": "32Gi", "G2": "40Gi", "G3": "80Gi"}

// A fleet is the nodes of the trace, with a slice for each that has GPUs.
type fleet struct {
	nodes  []string
	slices []*resourceapi.ResourceSlice
	class  *resourceapi.DeviceClass
}

func readFleet(b *testing.B) (f fleet) {
	if *nodeList == "" {
		b.Skip("needs -node-list FILE")
	}
	file, err := os.Open(*nodeList)
	verify.Must(b, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	verify.Must(b, err)
	for _, row := range rows[1:] {
		column := func(name string) string { return row[slices.Index(rows[0], name)] }
		gpus, err := strconv.Atoi(column("gpu"))
		verify.Must(b, err)
		f.nodes = append(f.nodes, column("sn"))
		if gpus > 0 {
			f.slices = append(f.slices, newSlice(column("sn"), column("model"), gpus))
		}
	}
	f.class = &resourceapi.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: driver}}
	f.class.Spec.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", driver)}}}
	return f
}

func newSlice(node, model string, gpus int) *resourceapi.ResourceSlice {
	s := &resourceapi.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node}}
	s.Spec = resourceapi.ResourceSliceSpec{Driver: driver, NodeName: &node, Pool: resourceapi.ResourcePool{Name: node, ResourceSliceCount: 1}}
	for i := range gpus {
		s.Spec.Devices = append(s.Spec.Devices, resourceapi.Device{
			Name: fmt.Sprint("gpu-", i),
			Attributes: map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{
				"model": {StringValue: &model}, "uuid": {StringValue: new(fmt.Sprint(node, "-", i))}, "index": {IntValue: new(int64(i))},
			},
			Capacity: map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{"memory": {Value: resource.MustParse(memory[model])}},
		})
	}
	return s
}

func newClaim(name string, count int64, selectors ...string) *resourceapi.ResourceClaim {
	return &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}, Spec: sandbox.NewTemplate("", "", driver, count, selectors...).Spec.Spec,
	}
}

func atLeast(memory string) string {
	return fmt.Sprintf("device.capacity[%q].memory.compareTo(quantity(%q)) >= 0", driver, memory)
}

// compare runs two things in turn, and reports the median time of each and their ratio.
func compare(b *testing.B, baseName string, base func(), name string, measured func()) {
	var times [2][]time.Duration
	for b.Loop() {
		for i, run := range []func(){base, measured} {
			start := time.Now()
			run()
			times[i] = append(times[i], time.Since(start))
		}
	}
	median := func(i int) float64 { return float64(slices.Sorted(slices.Values(times[i]))[b.N/2]) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), baseName+"-ns")
	b.ReportMetric(median(1), name+"-ns")
	b.ReportMetric(median(1)/median(0), "ratio")
}

// BenchmarkPrice prices a pod's claim as the gate does, beside 8 GPUs and beside those of the trace.
func BenchmarkPrice(b *testing.B) {
	f := readFleet(b)
	small := []*resourceapi.ResourceSlice{newSlice("only", "G3", 8)}
	catalogOf := func(published []*resourceapi.ResourceSlice, earlier *device.Catalog) *device.Catalog {
		catalog := device.NewCatalog(device.Published{Classes: []*resourceapi.DeviceClass{f.class}, Slices: published}, earlier)
		catalog.Prepare()
		return catalog
	}
	price := func(catalog *device.Catalog, selector string) {
		if quote := catalog.Quote(b.Context(), device.ReadClaim(newClaim("c", 2, selector)).Shape); len(quote.Price) == 0 || quote.Unknown.Why != "" {
			b.Fatal(quote)
		}
	}
	// Each case returns one step on some slices.
	run := func(name string, step func(published []*resourceapi.ResourceSlice) func()) {
		b.Run(name, func(b *testing.B) { compare(b, "8-GPUs", step(small), "trace", step(f.slices)) })
	}
	run("seen", func(published []*resourceapi.ResourceSlice) func() {
		catalog := catalogOf(published, nil)
		return func() { price(catalog, atLeast("32Gi")) }
	})
	run("slice-changed", func(published []*resourceapi.ResourceSlice) func() {
		catalog := catalogOf(published, nil)
		return func() {
			published[0] = published[0].DeepCopy()
			catalog = catalogOf(published, catalog)
			price(catalog, atLeast("32Gi"))
		}
	})
	run("new", func(published []*resourceapi.ResourceSlice) func() {
		catalog, bytes := catalogOf(published, nil), 32<<30
		return func() {
			bytes--
			price(catalog, atLeast(strconv.Itoa(bytes)))
		}
	})
}

// BenchmarkWhy explains a pod on a real API server, in turn with listing the slices and the claims.
func BenchmarkWhy(b *testing.B) {
	f := readFleet(b)
	executable, err := controlplane.Executable()
	verify.Must(b, err)
	verify.Must(b, sandbox.Temporary(b.Context(), sandbox.Options{Executable: executable}, func(s *sandbox.Sandbox) error {
		verify.Must(b, f.publish(b.Context(), s))
		verify.Must(b, awaitQuiet(b.Context(), s))
		cluster, err := inspect.Connect(s.Config)
		verify.Must(b, err)
		for _, c := range []struct {
			claim *resourceapi.ResourceClaim
			want  diagnosis.Verdict
		}{
			{newClaim("fits-widely", 1, atLeast("16Gi")), diagnosis.Fits},
			{newClaim("fits-on-few", 2, atLeast("80Gi")), diagnosis.Fits},
			{newClaim("too-many", 8, atLeast("16Gi")), diagnosis.DoesNotFit},
			{newClaim("too-large", 1, atLeast("141Gi")), diagnosis.DoesNotFit},
		} {
			pod := sandbox.NewPod(c.claim.Namespace, c.claim.Name, nil)
			pod.Spec.SchedulerName, pod.Spec.ResourceClaims = "none", []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &c.claim.Name}}
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			verify.Must(b, s.Client.Create(b.Context(), c.claim))
			verify.Must(b, s.Client.Create(b.Context(), pod))
			b.Run(pod.Name, func(b *testing.B) {
				compare(b, "list", func() {
					_, err := s.Kube.ResourceV1().ResourceSlices().List(b.Context(), metav1.ListOptions{})
					verify.Must(b, err)
					_, err = s.Kube.ResourceV1().ResourceClaims("").List(b.Context(), metav1.ListOptions{})
					verify.Must(b, err)
				}, "why", func() {
					answer, err := cluster.Why(b.Context(), pod.Namespace, pod.Name)
					verify.Must(b, err)
					if answer.Devices.Verdict != c.want {
						b.Fatal(answer.Devices.Message)
					}
				})
			})
		}
		return nil
	}))
}

// publish creates the fleet, with a claim that holds each second GPU.
func (f fleet) publish(ctx context.Context, s *sandbox.Sandbox) error {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(16)
	writes.Go(func() error { return s.Client.Create(ctx, f.class) })
	for _, name := range f.nodes {
		writes.Go(func() error { return s.Client.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}) })
	}
	for _, slice := range f.slices {
		writes.Go(func() error { return s.Client.Create(ctx, slice.DeepCopy()) })
		for i := 1; i < len(slice.Spec.Devices); i += 2 {
			writes.Go(func() error {
				claim := newClaim(fmt.Sprint(slice.Name, "-", i), 1)
				if err := s.Client.Create(ctx, claim); err != nil {
					return err
				}
				claim.Status.Allocation = &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{
					Results: []resourceapi.DeviceRequestAllocationResult{{Request: "gpu", Driver: driver, Pool: slice.Name, Device: slice.Spec.Devices[i].Name}},
				}}
				return s.Client.Status().Update(ctx, claim)
			})
		}
	}
	return writes.Wait()
}

// awaitQuiet waits until the controller manager has given up on the fleet's nodes, which have no kubelet.
func awaitQuiet(ctx context.Context, s *sandbox.Sandbox) error {
	return wait.PollUntilContextTimeout(ctx, 5*time.Second, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		nodes, err := s.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "!" + sandbox.SimulatedLabel})
		return err == nil && !slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool {
			return !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnreachable })
		}), err
	})
}
