package gate_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/vm"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
	"github.com/berth-dev/berth/internal/testsupport/controlplane"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// timeLeft is how long a write in the lease's note may still take.
var timeLeft = regexp.MustCompile(`"within":"[^"]+"`)

// A recording has the objects that an earlier release stored. The API server gives each a new UID and version when it
// is restored, and those replace the recorded ones in the objects that follow.
type recording struct {
	*world
	// versions and uids have pairs of a recorded text and its replacement.
	versions, uids []string
}

// documents gives each write in flight an hour, so that none expires on a slow machine.
func (r *recording) documents(name string) []string {
	text, err := os.ReadFile("testdata/1fd601a/" + name)
	r.Must(err)
	return strings.Split(timeLeft.ReplaceAllString(string(text), `"within":"1h"`), "\n---\n")[1:]
}

func (r *recording) decode(document string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	r.Must(yaml.Unmarshal([]byte(strings.NewReplacer(slices.Concat(r.versions, r.uids)...).Replace(document)), object))
	return object
}

// restore returns the object as it is stored now.
func (r *recording) restore(document string) *unstructured.Unstructured {
	recorded := r.decode(document)
	object := recorded.DeepCopy()
	object.SetUID("")
	object.SetResourceVersion("")
	// It takes a moment until a new namespace has its service account, and admission has seen a new class or quota.
	r.Eventually(func() error { return r.Client.Create(r.Context(), object) })
	if recorded.GetUID() != "" {
		r.uids = append(r.uids, string(recorded.GetUID()), string(object.GetUID()))
	}
	if receipt, present := r.decode(document).GetAnnotations()[contract.ReceiptAnnotation]; present {
		r.patch(object, `{"metadata":{"annotations":{%q:%q}}}`, contract.ReceiptAnnotation, receipt)
	}
	// A create stores the status only of a kind that has no subresource for it.
	if status := recorded.Object["status"]; status != nil && !reflect.DeepEqual(object.Object["status"], status) {
		text, err := json.Marshal(status)
		r.Must(err)
		r.Must(r.Client.Status().Patch(r.Context(), object, merge(`{"status":%s}`, text)))
	}
	if recorded.GetResourceVersion() != "" {
		const base = `"uid":"%s","revision":%s,`
		r.versions = append(r.versions, fmt.Sprintf(base, recorded.GetUID(), recorded.GetResourceVersion()), fmt.Sprintf(base, object.GetUID(), object.GetResourceVersion()))
	}
	return object
}

// restoreAll takes the CRDs and roles from this release, as an upgrade does before it starts the controller.
func (r *recording) restoreAll() (objects []*unstructured.Unstructured) {
	var err error
	r.berth, err = r.InstallBerth(r.Context())
	r.Must(err)
	r.remove(installation())
	r.kubeVirt, err = kubevirt.Connect(r.Sandbox, vm.DefaultNamespace)
	r.Must(err)
	r.step(r.kubeVirt.Install)
	for _, document := range r.documents("cluster.yaml") {
		objects = append(objects, r.restore(document))
	}
	for _, document := range r.documents("admission.yaml") {
		r.Must(install.Apply(r.Context(), r.Client, client.ApplyConfigurationFromUnstructured(r.decode(document))))
	}
	return objects
}

func TestAClusterOfTheLastReleaseIsTakenOver(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "berth-") //nolint:usetesting // t.TempDir's path is too long for a socket
	w := &world{T: verify.T{TB: t}, cluster: &cluster{mode: "policy"}}
	w.Must(err)
	t.Cleanup(func() { w.Must(os.RemoveAll(dir)) })
	options, err := controlplane.Options(sandbox.Options{Dir: dir, Bare: true})
	w.Must(err)
	w.Sandbox, err = sandbox.Start(t.Context(), options)
	w.Must(err)
	t.Cleanup(w.Stop)
	objects := (&recording{world: w}).restoreAll()
	lastTerm, err := install.FenceTerm(w.Context(), w.Client)
	w.Must(err)
	err = w.startBerth(w.berth)
	t.Cleanup(w.stopBerth)
	w.Must(err)

	w.countsByReceipts()
	w.sidecar("licensed", byAnnotation("price"))
	w.fencesOff(lastTerm)
	w.keeps(objects)
	w.releasesInOrderAfterTheInheritedRelease()
	w.holdsRoomForTheInheritedCreate()
	w.startsMachineAfterTheInheritedHotPlug()
	w.releasesByReceipts()
}

func teamOf(namespace string) *quota { return &quota{ObjectMeta: in(namespace, "team")} }

func podOf(namespace, name string) *corev1.Pod { return &corev1.Pod{ObjectMeta: in(namespace, name)} }

// recounted tells this release's status from the recorded one, which lacks the condition Effective.
func recounted(overview aaq.QuotaOverview, used corev1.ResourceList, want string) error {
	return errors.Join(verify.Equal("recounted", meta.FindStatusCondition(overview.Conditions, aaq.ConditionEffective) != nil, true),
		verify.Equal("in doubt", counted(overview) == nil, false), verify.Equal("use", spelled(used), want))
}

// countsByReceipts checks figures that only the receipts can give. No sidecar evaluator answers yet, the GPUs that were
// priced have been replaced by larger ones, and the status of the machine "grown" has 2 of its 4 CPUs.
func (w *world) countsByReceipts() {
	for namespace, want := range map[string]string{
		"batch":    "cpu=1 secrets=0",
		"gpus":     "gpu.deviceclass.resource.k8s.io/devices=2 gpu.devices.berth.dev/memory=80Gi",
		"licensed": "example.com/seats=2",
		"machines": "cpu/vmi=6",
	} {
		until(w, teamOf(namespace), func(q *quota) error { return recounted(q.Status.QuotaOverview, q.Status.Used, want) })
	}
	// Two of these CPUs are for a pod whose create is in flight.
	research := until(w, &clusterQuota{ObjectMeta: in("", "research")}, func(q *clusterQuota) error {
		return recounted(q.Status.QuotaOverview, q.Status.Total.Used, "cpu=3")
	})
	for _, namespace := range []string{"gpus", "licensed"} {
		until(w, viewOf(research, namespace), func(v *appliedView) error { return recounted(v.Status.QuotaOverview, v.Status.Total.Used, "cpu=3") })
	}
}

func (w *world) fencesOff(lastTerm int32) {
	w.Eventually(func() error {
		return denial(w.Client.Patch(w.Context(), podOf("batch", "running"), merge(`{"metadata":{"labels":{"late":"write"}}}`),
			client.FieldOwner(fmt.Sprint(contract.TermPrefix, lastTerm)), client.DryRunAll), "deposed leader")
	})
}

// keeps checks that each object is still the same one, and that no pod has another receipt or has lost its gate.
func (w *world) keeps(objects []*unstructured.Unstructured) {
	// Once the sidecar evaluator answers, this release writes the same price under another spelling of its key.
	receipt := func(object client.Object) string {
		return strings.ReplaceAll(object.GetAnnotations()[contract.ReceiptAnnotation], "requests.example.com/", "example.com/")
	}
	for _, was := range objects {
		now, name := was.DeepCopy(), was.GetKind()+" "+client.ObjectKeyFromObject(was).String()
		if name == "ResourceQuota licensed/team"+aaq.ManagedQuotaSuffix {
			w.gone(was) // its only key is one that Berth now enforces by itself
			continue
		}
		w.Must(w.Client.Get(w.Context(), client.ObjectKeyFromObject(was), now))
		w.Must(verify.Equal("UID of "+name, now.GetUID(), was.GetUID()))
		w.Must(verify.Equal("receipt of "+name, receipt(now), receipt(was)))
		if _, gated, _ := unstructured.NestedSlice(was.Object, "spec", "schedulingGates"); gated {
			w.stillGated(podOf(was.GetNamespace(), was.GetName()))
		}
	}
}

// The last leader's release of the pod "released" takes the 2 CPUs that are free, though a later pod has a higher priority.
func (w *world) releasesInOrderAfterTheInheritedRelease() {
	running, released := podOf("batch", "running"), podOf("batch", "released")
	urgent, older, newer := podOf("batch", "urgent"), podOf("batch", "older"), podOf("batch", "newer")
	w.uses(teamOf("batch"), "cpu=3 secrets=0")
	lastLeader, err := install.NewClient(w.berth)
	w.Must(err)
	w.Must(lastLeader.Patch(w.Context(), released, merge(`{"spec":{"schedulingGates":null}}`)))
	w.running(released)
	until(w, &aaq.AAQJobQueueConfig{ObjectMeta: in("batch", aaq.JobQueueName)}, func(queue *aaq.AAQJobQueueConfig) error {
		return verify.Equal("queue", strings.Join(queue.Status.PodsInJobQueue, " "), "urgent older newer")
	})

	w.remove(running)
	w.running(urgent)
	w.stillGated(older)
	w.remove(urgent)
	w.running(older)
	now, err := stored(w, newer)
	w.Must(err)
	w.waits(now, "requested: cpu=1, used: cpu=3") // in the event that the last release made
	w.remove(older)
	w.running(newer)
}

func (w *world) holdsRoomForTheInheritedCreate() {
	report, err := stored(w, podOf("licensed", "report"))
	w.Must(err)
	w.waits(report, "exceeded quota: research", "requested: cpu=2, used: cpu=3")
	w.remove(podOf("licensed", "viewer"))
	w.running(report)
}

// The last CPU may go to a hot-plug of the machine "migrating", until another change to that machine rules it out.
func (w *world) startsMachineAfterTheInheritedHotPlug() {
	var launchers corev1.PodList
	w.Must(w.Client.List(w.Context(), &launchers, client.InNamespace("machines")))
	next := &launchers.Items[slices.IndexFunc(launchers.Items, func(p corev1.Pod) bool { return p.Annotations[kubevirtv1.DomainAnnotation] == "next" })]
	w.uses(teamOf("machines"), "cpu/vmi=7")
	w.stillGated(next)
	w.Must(w.kubeVirt.Patch(w.Context(), &kubevirtv1.VirtualMachineInstance{ObjectMeta: in("machines", "migrating")}, merge(`{"metadata":{"labels":{"changed":"yes"}}}`)))
	w.running(next)
}

// releasesByReceipts frees the room of a pod with a sidecar's price, and that of one with an allocated claim.
func (w *world) releasesByReceipts() {
	w.remove(podOf("licensed", "editor"))
	w.running(podOf("licensed", "second-editor"))
	w.remove(podOf("gpus", "training"))
	w.running(podOf("gpus", "queued"))
	w.uses(teamOf("gpus"), "gpu.deviceclass.resource.k8s.io/devices=2 gpu.devices.berth.dev/memory=120Gi")
}
