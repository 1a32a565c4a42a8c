package e2e_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/check"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func (w *world) deployment() *appsv1.Deployment {
	w.Helper()
	return get(w, &appsv1.Deployment{ObjectMeta: own(install.Controller)})
}

// failedChecks returns the names of those that berth check fails.
func (w *world) failedChecks() (names []string) {
	w.Helper()
	output, _ := w.command(berth, "check", "-o", "json").Output() // it exits with 1
	var report check.Report
	w.Must(json.Unmarshal(output, &report))
	for _, finding := range report.Items {
		if finding.State == check.Failed {
			names = append(names, finding.Check)
		}
	}
	return names
}

// interruptAt kills berth once it has printed some words.
func (w *world) interruptAt(words string, args ...string) {
	w.Helper()
	cmd := w.command(berth, append(args, "--timeout=3m")...)
	output, err := cmd.StdoutPipe()
	w.Must(errors.Join(err, cmd.Start()))
	var said string
	for lines := bufio.NewScanner(output); verify.Contains(said, words) != nil && lines.Scan(); {
		said += lines.Text() + "\n"
	}
	_, _ = cmd.Process.Kill(), cmd.Wait() // it may have ended, and the output tells
	w.Must(verify.Contains(said, words))
}

func TestInstallUpgradeAndUninstall(t *testing.T) {
	t.Parallel()
	w := newWorldWith(t, "", controller.Timers{WriteTimeout: shortWriteTimeout})
	w.Must(verify.Contains(w.run(berth, "check"), "The cluster is fit. Berth is not installed."))
	w.Must(verify.Contains(w.fails(berth, "install"), "go run ./tools/image --push"))
	w.Must(verify.Contains(w.fails(berth, "install", "--image", "Not An Image"), "--image"))
	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth, "--monitoring"), "Prometheus operator"))
	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth, "--as=tenant"), "cluster administrator"))
	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth, "--agent-kubelet-dir="+otherKubeletDir), "takes --agent"))
	for dir, mistake := range map[string]string{"kubelet": "absolute path", "/var/lib/kubelet/": "write it as /var/lib/kubelet", "/$(HOME)": "may not have a $"} {
		w.Must(verify.Contains(w.fails(berth, "install", "--image", berth, "--agent", "--agent-kubelet-dir="+dir), mistake))
	}
	w.Must(verify.Contains(w.install("--dry-run"), "Plan:"))
	w.Must(verify.Contains(w.run(berth, "uninstall"), "Berth was not installed"))
	w.Must(verify.Contains(w.run(berth, "check"), "not installed."))
	w.interruptAt("ended with code 3", "install", "--image", "crashes")
	w.Must(verify.Contains(w.fails(berth, "install", "--timeout=8s"), "gave up after 8s"))

	w.addDownNode()
	w.Must(verify.Contains(w.install("--gating=webhook", "--agent", "--agent-kubelet-dir="+otherKubeletDir), "Berth is ready"))
	w.Must(verify.Contains(w.run(berth, "check"), "gates by webhook", "Berth is healthy."))
	before := w.deployment().Generation
	w.run(berth, "install")
	w.Must(verify.Equal("generation after a second install", w.deployment().Generation, before))

	// The upgrade also changes the way of gating, where there is a choice.
	b := w.startBurst("upgrading")
	w.Must(verify.Contains(w.fails(nextBerth, "install"), "--image must name the image of v1.1.0"))
	w.run(nextBerth, "install", "--image", nextBerth, "--gating=")
	b.flows()
	w.Must(errors.Join(b.stop()...))
	w.agentsRun(nextBerth)
	status := get(w, theAAQ()).Status
	w.Must(verify.Equal("versions", fmt.Sprint(status.Phase, " ", status.OperatorVersion, status.TargetVersion, status.ObservedVersion), "Deployed v1.1.0v1.1.0v1.1.0"))
	w.Must(verify.Contains(w.events(metav1.NamespaceDefault, "aaq"), "UpgradeStarted", "DeployCompleted"))
	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth), "--allow-downgrade"))

	quota := w.team("team", 1)
	w.run("kubectl", "-n", "team", "patch", "arq", "team", "--type=merge", "-p", `{"spec":{"hard":{"secrets":1}}}`)
	w.released(w.pod("team", "first"))
	w.emergency(quota)

	waiting := w.waits(w.pod("team", "waiting"))
	behind := sandbox.NewPod("team", "behind", cpus(1))
	behind.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/other"}}
	w.Must(w.Client.Create(w.Context(), behind))
	w.Must(verify.Contains(w.fails(berth, "release", "-n", "team", "behind"), "other scheduling gates (example.com/other)"))
	w.leaveDevice()
	holder := w.holdDevice()
	w.Must(verify.Contains(w.fails(nextBerth, "install", "--agent=false"), "default/holder", "first delete those pods"))
	w.Must(verify.Contains(w.fails(nextBerth, "uninstall", "--purge"), "default/holder", "first delete those pods"))
	w.Must(verify.Equal("gated after the refusals", w.gated(waiting), true))
	w.Must(verify.Contains(w.run(nextBerth, "uninstall"), "The agent stays", "default/holder"))
	w.agentsRun(nextBerth)
	w.Must(verify.Equal("gated after uninstall", w.gated(waiting) || w.gated(w.pod("team", "later")), false))
	w.Must(verify.Equal("gates left", fmt.Sprint(get(w, behind).Spec.SchedulingGates), "[{example.com/other}]"))
	w.Must(verify.Equal("enforced", meta.FindStatusCondition(get(w, quota).Status.Conditions, aaq.ConditionEnforced).Reason, aaq.ReasonUninstalled))
	w.Must(verify.Contains(w.run(berth, "check"), "The cluster is fit. Berth is not installed."))
	w.uninstallUndoesWhatBerthHasBegun()

	w.run(nextBerth, "install")
	w.waits(w.pod("team", "again"))
	w.remove(holder)
	w.run(nextBerth, "uninstall", "--purge")
	w.agentIsGone()
	w.Must(verify.Equal("classes", w.run("kubectl", "get", "deviceclasses", "-o", "jsonpath={.items[*].metadata.name}"), sandbox.GPUClass+" "+sandbox.MIGClass+" "+sandbox.VFIOClass))
	w.Must(verify.Equal("what is left", w.run("kubectl", "get", "-A", "-o", "name", "crd,resourcequota,validatingadmissionpolicy,validatingwebhookconfiguration,mutatingwebhookconfiguration"), ""))
}

// uninstallUndoesWhatBerthHasBegun has a Job and a pod as a controller leaves them that stops halfway, and a Job that a user has suspended.
func (w *world) uninstallUndoesWhatBerthHasBegun() {
	suspendedBy := func(manager string) *batchv1.Job {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: manager}}
		job.Annotations = map[string]string{aaq.RequeuedAnnotation: `{"count":1,"notBefore":"2020-01-01T00:00:00Z"}`}
		job.Spec.Suspend, job.Spec.Parallelism, job.Spec.Template.Spec = new(true), new(int32(0)), sandbox.NewPod("", "", cpus(1)).Spec
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		w.Must(w.Client.Create(w.Context(), job, client.FieldOwner(manager)))
		return job
	}
	byBerth, byUser := suspendedBy(contract.TermPrefix+"1"), suspendedBy("kubectl")
	victim := sandbox.NewPod(metav1.NamespaceDefault, "victim", cpus(1))
	w.Must(w.Client.Create(w.Context(), victim))
	w.run("kubectl", "annotate", "-n", victim.Namespace, "pod", victim.Name, aaq.EvictingAnnotation+"="+string(victim.UID))
	w.Must(verify.Contains(w.run(nextBerth, "uninstall"), "resumed: Job default/"+byBerth.Name, "restored: pod default/victim"))
	w.Must(verify.Equal("the annotation", get(w, victim).Annotations[aaq.EvictingAnnotation], ""))
	w.Must(verify.Equal("suspended by Berth", *get(w, byBerth).Spec.Suspend, false))
	w.Must(verify.Equal("suspended by a user", *get(w, byUser).Spec.Suspend, true))
}

// emergency releases pods of a full quota by force, with Berth up and then down.
func (w *world) emergency(quota *aaq.ApplicationAwareResourceQuota) {
	up, down := w.waits(w.pod("team", "up")), w.waits(w.pod("team", "down"))
	w.run("kubectl", "-n", "team", "create", "role", "all", "--verb=*", "--resource=*.*")
	w.run("kubectl", "-n", "team", "create", "rolebinding", "all", "--role=all", "--user=tenant")
	w.Must(verify.Contains(w.fails(berth, "release", "-n", "team", "up", "--as=tenant"), "tenant may not release"))
	w.Must(verify.Contains(w.fails("kubectl", "-n", "team", "--as=tenant", "patch", "pod", "up", "--type=merge", "-p",
		`{"metadata":{"annotations":{"berth.dev/released-by":"tenant"}},"spec":{"schedulingGates":null}}`), "only Berth may remove"))
	w.run(berth, "release", "-n", "team", "up", "--reason", "an outage")
	w.Must(verify.Contains(w.events("team", up.Name), "ReleasedByAdministrator: admin released this pod", "an outage"))
	w.Must(verify.Contains(w.fails(berth, "release", "-n", "team", "up"), "does not wait"))
	w.uses(quota, 2)

	policy := verify.Contains(w.run(berth, "check"), "gates by policy") == nil
	w.scale(0)
	w.Must(verify.Equal("accepted while Berth is down", w.Client.Create(w.Context(), sandbox.NewPod("team", "meanwhile", cpus(1))) == nil, policy))
	w.Must(verify.Equal("pinned pod accepted", w.Client.Create(w.Context(), pinned("team", "pinned")) == nil, false))
	if failed := w.failedChecks(); !slices.Contains(failed, "replicas") || !slices.Contains(failed, "leader") {
		w.Fatalf("with no replica, the checks that fail are %v", failed)
	}
	w.run(berth, "release", "-n", "team", "pod/down")
	w.Must(verify.Equal("gated", w.gated(down), false))
	w.run(nextBerth, "install")
	w.uses(quota, 3)
}
