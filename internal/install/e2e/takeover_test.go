package e2e_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

var replaceAAQ = []string{"install", "--image", berth, "--timeout=3m", "--replace-aaq"}

func TestTakeOverWithPolicy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.startAAQ(nil)
	before := w.stateOfAAQ()

	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth), "AAQ is installed", "aaq/aaq-operator", "--replace-aaq"))
	w.Must(verify.Contains(w.run(berth, "check"), "berth install --replace-aaq"))
	for _, manager := range []struct{ object, label, value, says string }{
		{"aaq/aaq", "app.kubernetes.io/managed-by", "hco-operator", "HyperConverged"},
		{"deployment/aaq-operator", "olm.owner", "bundle.v1", "ClusterServiceVersion bundle.v1"},
	} {
		w.run("kubectl", "-n", aaqNamespace, "label", manager.object, manager.label+"="+manager.value)
		w.Must(verify.Contains(w.fails(berth, replaceAAQ...), manager.says, "First"))
		w.run("kubectl", "-n", aaqNamespace, "label", manager.object, manager.label+"-")
	}
	w.Must(verify.Contains(w.install("--replace-aaq", "--dry-run"), "Plan:", "Stop AAQ's operator"))
	w.Must(verify.Equal("AAQ", w.stateOfAAQ(), before))
	w.Must(verify.Contains(w.fails("kubectl", "get", "namespace", install.Namespace), "not found"))

	bad := w.installUntil(func(line string) bool { return strings.Contains(line, "ended with code 3") }, "--image", "crashes")
	w.Must(verify.Contains(bad, "standing by"))
	w.Must(verify.Equal("AAQ", w.stateOfAAQ(), before))

	w.takeOverInABurst(*servers == "", func() {})
	if checked := w.run(berth, "check"); *servers == "" { // another release may have no such policies
		w.Must(verify.Contains(checked, "gates by policy"))
	}
}

// AAQ gates every namespace here, Berth's own and kube-system too.
func TestTakeOverWithWebhook(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.34")
	w.startAAQ(&metav1.LabelSelector{})
	var system *corev1.Pod
	w.takeOverInABurst(false, func() {
		system = w.pod(metav1.NamespaceSystem, "system")
		w.Must(verify.Equal("gated by AAQ", charge.HasGate(system.Spec.SchedulingGates), true))
		// Nobody is left to release their successors.
		for _, replica := range w.replicas() {
			w.remove(&replica)
		}
	})
	w.released(system)
	w.Must(verify.Contains(w.run(berth, "check"), "gates by webhook"))
}

// takeOverInABurst kills the takeover at every step. It calls paused once, when neither side releases pods.
func (w *world) takeOverInABurst(byPolicy bool, paused func()) {
	quota := w.team("full", 1)
	first := w.pod("full", "first")
	w.released(first)
	second := w.pod("full", "second")
	b := w.startBurstOf("busy", false)
	verdict := w.witness(b.namespace, second, byPolicy)

	plan := regexp.MustCompile(`(?m)^ +\d+\. (.*)$`).FindAllStringSubmatch(w.install("--replace-aaq", "--dry-run"), -1)
	begun := w.installInFits(func(title string) {
		if strings.HasPrefix(title, "Guard the gate") {
			paused()
		}
	})
	w.Must(verify.Equal("steps", len(plan), 9))
	for _, step := range plan {
		w.Must(verify.Contains(begun, step[1]))
	}
	w.Must(errors.Join(append(b.stop(), verdict())...))

	w.waits(second)
	w.remove(first)
	w.released(second)
	w.Must(w.Client.Create(w.Context(), pinned(aaqNamespace, "pinned"), client.DryRunAll))
	w.Eventually(func() error { return verify.Equal("Berth's status fields", get(w, quota).Status.Summary != "", true) })
	w.Must(verify.Equal("finalizers", len(get(w, theAAQ()).Finalizers), 0))
	w.Must(verify.Equal("the mode", get(w, theAAQ()).Spec.Configuration.VmiCalculatorConfiguration.ConfigName, "DedicatedVirtualResources"))
	w.Must(verify.Equal("AAQ's pods", w.run("kubectl", "-n", aaqNamespace, "get", "pods", "-o", "name"), ""))
	w.healthy()

	// In the foreground the object goes only after all that it owns.
	w.run("kubectl", "delete", "aaq", "aaq", "--cascade=foreground", "--timeout="+verify.Patience.String())
	w.Must(verify.Contains(w.fails("kubectl", "-n", aaqNamespace, "get", "deployment", aaqServer), "not found"))
	var crds apiextensionsv1.CustomResourceDefinitionList
	w.Must(w.Client.List(w.Context(), &crds))
	w.Must(verify.Equal("CRDs", len(slices.DeleteFunc(crds.Items, func(crd apiextensionsv1.CustomResourceDefinition) bool { return crd.DeletionTimestamp != nil })), 8))
	w.Must(verify.Equal("the quota's UID", get(w, quota).UID, quota.UID))
	w.healthy()
}

// stateOfAAQ has all that a takeover changes.
func (w *world) stateOfAAQ() string {
	return w.run("kubectl", "-n", aaqNamespace, "get", "aaq,crd,deployments,mutatingwebhookconfigurations,validatingwebhookconfigurations", "-o",
		"custom-columns=NAME:.metadata.name,GENERATION:.metadata.generation,OWNERS:.metadata.ownerReferences[*].name,FINALIZERS:.metadata.finalizers")
}

// installUntil kills the takeover at a line of its output, unless it succeeds first, and returns all of that.
func (w *world) installUntil(enough func(line string) bool, args ...string) (output string) {
	w.Helper()
	cmd := w.command(berth, slices.Concat(replaceAAQ, args)...)
	pipe, err := cmd.StdoutPipe()
	w.Must(err)
	cmd.Stderr = cmd.Stdout
	w.Must(cmd.Start())
	killed := false
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		output += lines.Text() + "\n"
		if !killed && enough(lines.Text()) {
			w.Must(cmd.Process.Kill())
			killed = true
		}
	}
	if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
		w.Fatalf("%v\n%s", err, output)
	}
	return output
}

// installInFits kills the takeover twice in each step, as it begins and a little later, and runs it again
// until it ends. It calls between after the first of the two, and returns the steps that began.
func (w *world) installInFits(between func(title string)) (begun []string) {
	w.Helper()
	step := regexp.MustCompile(`(?m)^\[\d+/\d+\] (.*)$`)
	kills := map[string]int{}
	for output := ""; !strings.Contains(output, "Berth is ready"); {
		var title string
		output = w.installUntil(func(line string) bool {
			match := step.FindStringSubmatch(line)
			if match == nil || kills[match[1]] == 2 {
				return false
			}
			title = match[1]
			time.Sleep(time.Duration(kills[title]) * 300 * time.Millisecond)
			kills[title]++
			return true
		})
		for _, match := range step.FindAllStringSubmatch(output, -1) {
			begun = append(begun, match[1])
		}
		if kills[title] == 1 {
			between(title)
		}
	}
	w.Log("Killed at:", kills)
	return begun
}

// witness follows a takeover from before its start. Its verdict names each promise that was broken.
func (w *world) witness(namespace string, held *corev1.Pod, byPolicy bool) (verdict func() error) {
	ctx, cancel := context.WithCancel(w.Context())
	var (
		workers sync.WaitGroup
		mu      sync.Mutex
		broken  = map[string]error{}
		// The sandbox has one etcd, so revisions order the writes to all kinds.
		aaqEnded, berthLed, firstUngated int
	)
	w.Cleanup(workers.Wait)
	report := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil && ctx.Err() == nil {
			broken[err.Error()] = err
		}
	}
	note := func(revision *int, object client.Object, first bool) {
		n, err := strconv.Atoi(object.GetResourceVersion())
		report(err)
		mu.Lock()
		defer mu.Unlock()
		if !first || *revision == 0 {
			*revision = n
		}
	}
	follow := func(api rest.Interface, resource, namespace string, kind client.Object, handler cache.ResourceEventHandler) {
		_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(api, resource, namespace, fields.Everything()), ObjectType: kind, Handler: handler,
		})
		workers.Go(func() { informer.RunWithContext(ctx) })
		cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	}
	follow(w.Kube.CoreV1().RESTClient(), "pods", namespace, &corev1.Pod{}, cache.ResourceEventHandlerDetailedFuncs{AddFunc: func(object any, listed bool) {
		if pod := object.(*corev1.Pod); !listed && !charge.HasGate(pod.Spec.SchedulingGates) {
			note(&firstUngated, pod, true)
		}
	}})
	follow(w.Kube.CoreV1().RESTClient(), "pods", aaqNamespace, &corev1.Pod{}, cache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
		if pod := object.(*corev1.Pod); pod.Spec.ServiceAccountName == aaqController {
			note(&aaqEnded, pod, false)
		}
	}})
	leased := func(object any) {
		if lease := object.(*coordinationv1.Lease); ptr.Deref(lease.Spec.HolderIdentity, "") != "" {
			note(&berthLed, lease, true)
		}
	}
	follow(w.Kube.CoordinationV1().RESTClient(), "leases", install.Namespace, &coordinationv1.Lease{},
		cache.ResourceEventHandlerFuncs{AddFunc: leased, UpdateFunc: func(_, lease any) { leased(lease) }})

	// A burst makes no pods while its backlog is full, which is just when the gate changes hands.
	workers.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			report(w.wouldGate(ctx, namespace))
			err := w.Client.Patch(ctx, held.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`)), client.DryRunAll)
			report(verify.Equal(fmt.Sprintf("the removal of a gate is forbidden (%v)", err), apierrors.IsForbidden(err), true))
		}, burstPace)
	})
	return func() error {
		cancel()
		workers.Wait()
		failures := slices.Collect(maps.Values(broken))
		if aaqEnded == 0 || berthLed <= aaqEnded {
			failures = append(failures, fmt.Errorf("AAQ's controller ended at revision %d, and Berth led from %d", aaqEnded, berthLed))
		}
		// Only Berth's webhook may leave the gate off, for a pod that fits. The burst checks that it does fit.
		if firstUngated != 0 && (byPolicy || firstUngated < berthLed) {
			failures = append(failures, fmt.Errorf("a pod was created without the gate at revision %d, and Berth led from %d", firstUngated, berthLed))
		}
		return errors.Join(failures...)
	}
}
