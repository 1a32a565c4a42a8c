package gate_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// A fleet is a test with a label and a resource of its own on the nodes. The first node is an H100, and the second an A100.
type fleet struct {
	*world
	ns, label, gpu string
}

const h100Node, a100Node = "simulated-1", "simulated-2"

func (w *world) newFleet(h100s, a100s int) *fleet {
	f := &fleet{world: w, ns: w.namespace(), label: w.unique("model") + ".example.com/product", gpu: w.unique("plugin") + ".example.com/gpu"}
	for node, kind := range map[string]struct {
		model string
		gpus  int
	}{h100Node: {"H100", h100s}, a100Node: {"A100", a100s}} {
		f.setModel(node, kind.model)
		w.Must(w.Client.Status().Patch(w.Context(), &corev1.Node{ObjectMeta: in("", node)},
			merge(`{"status":{"capacity":{%[1]q:"%[2]d"},"allocatable":{%[1]q:"%[2]d"}}}`, f.gpu, kind.gpus)))
	}
	return f
}

func (f *fleet) setModel(node, model string) {
	f.patch(&corev1.Node{ObjectMeta: in("", node)}, `{"metadata":{"labels":{%q:%q}}}`, f.label, model)
}

func (f *fleet) gpus(n int) string { return fmt.Sprintf("requests.%s=%d", f.gpu, n) }

func (f *fleet) budget(name, model, hard string) *quota {
	f.Helper()
	q := newQuota(f.ns, name, hard)
	q.Spec.NodeSelector = map[string]string{f.label: model}
	f.create(q)
	return until(f.world, q, func(q *quota) error { return enforced(q.Status.QuotaOverview, metav1.ConditionTrue) })
}

// spec returns that of a pod with some GPUs, of any model if that is empty.
func (f *fleet) spec(gpus int, model string) corev1.PodSpec {
	spec := newPod("", "", "").Spec
	list := amounts(fmt.Sprintf("%s=%d", f.gpu, gpus))
	spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: list, Limits: list}
	if model != "" {
		spec.NodeSelector = map[string]string{f.label: model}
	}
	return spec
}

func (f *fleet) start(name string, gpus int, model string, options ...podOption) *corev1.Pod {
	f.Helper()
	pod := &corev1.Pod{ObjectMeta: in(f.ns, name), Spec: f.spec(gpus, model)}
	for _, option := range options {
		option(pod)
	}
	f.create(pod)
	return pod
}

// landsOn also checks what Berth has added to the pod's node affinity.
func (w *world) landsOn(pod *corev1.Pod, node, narrowed string) {
	w.Helper()
	now := w.running(pod)
	var added string
	if now.Spec.Affinity != nil {
		last := now.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions
		added = fmt.Sprint(last[len(last)-1].Operator, last[len(last)-1].Values)
	}
	w.Must(verify.Equal("the node and the affinity of "+pod.Name, now.Spec.NodeName+" "+added, node+" "+narrowed))
}

func TestAPodOverTheBudgetOfOneModelGoesToAnotherThatHasRoom(t *testing.T) {
	inBothModes(t, func(w *world) {
		f := w.newFleet(4, 2)
		h100 := f.budget("h100", "H100", f.gpus(1))
		first := f.start("first", 1, "H100")
		w.landsOn(first, h100Node, "")
		second := f.start("second", 1, "H100")
		w.waits(second, "exceeded quota: h100", "on nodes with "+f.label+"=H100")
		elsewhere := f.start("elsewhere", 1, "A100")
		w.landsOn(elsewhere, a100Node, "")

		withOwnAffinity := func(pod *corev1.Pod) {
			onLinux := corev1.NodeSelectorRequirement{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpExists}
			pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onLinux}}, {}},
			}}}
		}
		third, fourth := f.start("third", 1, "", withOwnAffinity), f.start("fourth", 1, "")
		w.landsOn(third, a100Node, "NotIn[H100]")
		w.answers(fourth, "quota h100 on nodes with", "no other kind of node has both quota and room")
		w.uses(h100, f.gpus(1))
		w.remove(elsewhere)
		w.landsOn(fourth, a100Node, "NotIn[H100]")

		large, tooLarge := f.start("large", 2, ""), f.start("too-large", 3, "")
		w.answers(large, "asks more requests."+f.gpu+" than it may ever have there", "no other kind of node")
		w.answers(tooLarge, "can never fit in quota h100")
		w.remove(third)
		w.remove(fourth)
		w.landsOn(large, a100Node, "NotIn[H100]")
		w.remove(first)
		w.landsOn(second, h100Node, "")
	})
}

func TestAnswersLookAtTheBudgetsOfAllModels(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		f := w.newFleet(4, 4)
		f.budget("h100", "H100", f.gpus(1))
		f.budget("a100", "A100", f.gpus(2))
		w.answers(f.start("large", 3, ""), "can never fit in quota", "quota h100", "quota a100")

		asService := func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways }
		w.running(f.start("service", 1, "H100", asService))
		batch := w.running(f.start("batch", 2, "A100"))
		early := f.start("early", 1, "")
		w.waits(early)
		w.meetsObstacle(f.ns, early.Name, "")

		w.remove(early)
		w.remove(batch)
		w.running(f.start("other-service", 2, "A100", asService))
		w.waits(f.start("late", 1, ""))
		w.meetsObstacle(f.ns, "late", berth.ObstacleServices)
	})
}

func TestAPodHoldsRoomOnEveryModelUntilItIsBound(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		f := w.newFleet(4, 4)
		h100, a100 := f.budget("h100", "H100", f.gpus(1)), f.budget("a100", "A100", f.gpus(2))
		bind := func(pod *corev1.Pod, node string) error {
			return w.Kube.CoreV1().Pods(f.ns).Bind(w.Context(), &corev1.Binding{ObjectMeta: in(f.ns, pod.Name), Target: corev1.ObjectReference{Name: node}}, metav1.CreateOptions{})
		}
		either := f.start("either", 1, "", unscheduled)
		w.uses(h100, f.gpus(1))
		w.uses(a100, f.gpus(1))
		w.released(either)
		w.Must(bind(either, a100Node))
		w.uses(h100, f.gpus(0))

		// A binding by hand heeds no selector.
		stray, other := f.start("stray", 1, "A100", unscheduled), f.start("other", 1, "H100")
		w.released(stray)
		w.landsOn(other, h100Node, "")
		w.uses(h100, f.gpus(1))
		w.restartBerth()
		w.denied(bind(stray, h100Node), "exceeded quota: h100")
		w.denied(w.Client.Create(w.Context(), &corev1.Binding{ObjectMeta: in(f.ns, stray.Name), Target: corev1.ObjectReference{Name: h100Node}}), "exceeded quota: h100")
		named := &corev1.Pod{ObjectMeta: in(f.ns, "named"), Spec: f.spec(1, "")}
		named.Spec.NodeName = h100Node
		w.denied(w.Client.Create(w.Context(), named), "exceeded quota: h100")
		w.remove(other)
		w.uses(h100, f.gpus(0))
		w.Must(bind(stray, h100Node))
		w.uses(h100, f.gpus(1))
		w.uses(a100, f.gpus(1))

		f.setModel(a100Node, "H100")
		w.uses(h100, f.gpus(2))
		w.uses(a100, f.gpus(0))
		until(w, a100, func(q *quota) error {
			return verify.Contains(fmt.Sprint(q.Status.Conditions), aaq.ReasonNoNodeSelected, "No node has the label "+f.label+"=A100")
		})
	})
}

func TestATaintKeepsAPodOutOfABudgetUntilItIsBound(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		f := w.newFleet(4, 4)
		node := &corev1.Node{ObjectMeta: in("", h100Node)}
		w.patch(node, `{"spec":{"taints":[{"key":%q,"effect":"NoSchedule"}]}}`, f.label)
		defer w.patch(node, `{"spec":{"taints":null}}`)
		h100 := f.budget("h100", "H100", f.gpus(1))
		w.landsOn(f.start("tolerant", 1, "H100", func(pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: f.label, Operator: corev1.TolerationOpExists}}
		}), h100Node, "")
		pod := f.start("intolerant", 1, "", unscheduled)
		w.released(pod)
		pod = until(w, pod, func(*corev1.Pod) error { return nil })
		w.Must(verify.Equal("affinity", pod.Spec.Affinity, nil))
		// The receipt is spelled out because every later release must read it.
		w.Must(verify.Contains(pod.Annotations["berth.dev/receipt"], `"nodes":{"avoids":"`+f.label+`=H100"}`))

		w.patch(node, `{"spec":{"taints":null}}`)
		w.restartBerth()
		w.denied(w.Client.Create(w.Context(), &corev1.Binding{ObjectMeta: in(f.ns, pod.Name), Target: corev1.ObjectReference{Name: h100Node}}), "exceeded quota: h100")
		w.uses(h100, f.gpus(1))
	})
}

func TestAGangGoesToOneModel(t *testing.T) {
	inBothModes(t, func(w *world) {
		f := w.newFleet(4, 3)
		f.budget("h100", "H100", f.gpus(4))
		train := func(name string, pods int32, node, narrowed string) {
			job := newTraining(f.ns, name, pods)
			job.Spec.Template.Spec = f.spec(1, "")
			job.Spec.Template.Spec.Subdomain = name
			w.create(job)
			released, _ := w.splits(job, int(pods), 0)
			for _, pod := range released {
				w.landsOn(&pod, node, narrowed)
			}
			w.remove(&released[0])
			w.Eventually(func() error {
				now, _ := w.activePodsOf(job)
				return verify.Equal("replaced", len(now) == int(pods) && !slices.ContainsFunc(now, func(p corev1.Pod) bool { return p.UID == released[0].UID }), true)
			})
			released, _ = w.splits(job, int(pods), 0)
			for _, pod := range released {
				w.landsOn(&pod, node, narrowed)
			}
		}
		train("small", 2, a100Node, "In[A100]")
		train("large", 3, h100Node, "In[H100]")
	})
}

func TestAPodIsNotSentAwayFromItsVolume(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		f := w.newFleet(4, 4)
		f.budget("h100", "H100", f.gpus(1))
		first := f.start("first", 1, "H100")
		w.landsOn(first, h100Node, "")
		size, modes := amounts("storage=1Gi"), []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{h100Node}}
		volume := &corev1.PersistentVolume{ObjectMeta: in("", w.unique("local")), Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: f.ns, Name: "data"},
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
			}},
		}}
		w.create(volume, &corev1.PersistentVolumeClaim{ObjectMeta: in(f.ns, "data"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
		}})
		w.landsOn(f.start("without-data", 1, ""), a100Node, "NotIn[H100]")

		pod := f.start("with-data", 1, "", func(pod *corev1.Pod) {
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		})
		w.answers(pod, "quota h100")
		w.answers(f.start("unbound", 1, "", func(unbound *corev1.Pod) {
			unbound.Spec.Volumes = pod.DeepCopy().Spec.Volumes[:1]
			unbound.Spec.Volumes[0].PersistentVolumeClaim.ClaimName = "later"
		}), "quota h100")
		w.remove(first)
		w.released(pod)
		until(w, pod, func(now *corev1.Pod) error { return verify.Equal("affinity", now.Spec.Affinity, nil) })
	})
}

func TestABudgetForAModelHoldsDRADevices(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		f, r := w.newFleet(0, 0), w.newRig("count=100")
		f.ns = r.ns
		w.create(r.slice(1, "80Gi", "80Gi", "80Gi"), r.slice(2, "40Gi", "40Gi"), r.template("one", 1))
		h100 := f.budget("h100", "H100", r.keys("count=1"))
		w.landsOn(r.from("first", "one", func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{f.label: "H100"} }), h100Node, "")

		f.gpu = r.driver + "/gpu"
		second, third := r.from("second", "one"), f.start("third", 1, "")
		w.landsOn(second, a100Node, "NotIn[H100]")
		w.landsOn(third, a100Node, "NotIn[H100]")
		fourth := r.from("fourth", "one")
		w.answers(fourth, "quota h100", "no other kind of node")
		w.remove(second)
		w.landsOn(fourth, a100Node, "NotIn[H100]")
		w.uses(h100, r.keys("count=1"))

		// The other nodes have no devices that this claim could have.
		w.create(r.template("large", 2, r.sized("80Gi")))
		w.answers(r.from("large", "large"), "can never fit in quota h100")
	})
}

func TestAGuaranteeOfOneModelIsRestored(t *testing.T) {
	inBothModes(t, func(w *world) {
		f := w.newFleet(2, 2)
		label := "pool=" + w.unique("gpus")
		for name, model := range map[string]string{"h100": "H100", "a100": "A100"} {
			shared := selecting(label, f.gpus(2))
			shared.Name, shared.Annotations, shared.Spec.NodeSelector = w.unique(name), pairs(aaq.MinimumRunAnnotation+"=1s"), map[string]string{f.label: model}
			w.create(shared)
		}
		// Both namespaces join after the quotas exist.
		borrower := w.namespace(label)
		f.ns = w.namespace(label)
		own := newQuota(f.ns, "h100", f.gpus(2))
		own.Spec.Guaranteed, own.Spec.NodeSelector = amounts(f.gpus(1)), map[string]string{f.label: "H100"}
		w.create(own)
		until(w, own, func(q *quota) error { return enforced(q.Status.QuotaOverview, metav1.ConditionTrue) })

		tasks := newTasks(borrower, "tasks", 4)
		tasks.Spec.Template.Spec = f.spec(1, "")
		w.create(tasks)
		borrowed, _ := w.splits(tasks, 4, 0)
		var onA100 []corev1.Pod
		for _, pod := range borrowed {
			if now := w.running(&pod); now.Spec.NodeName == a100Node {
				onA100 = append(onA100, *now)
			}
		}
		w.landsOn(f.start("taker", 1, ""), h100Node, "NotIn[A100]")
		w.splits(tasks, 3, 1)
		w.stillRun(2, onA100...)
	})
}

func TestAnswersAboutAFileKnowTheBudgetsOfModels(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		f := w.newFleet(4, 2)
		f.budget("h100", "H100", f.gpus(1))
		for _, c := range []struct {
			gpus        int
			model, want string
		}{{2, "H100", "NeverFits 0/1: quota h100 on nodes with"}, {2, "A100", "NotWaiting 1/1"}, {2, "", "NotWaiting 1/1"}, {3, "", "NeverFits 0/1"}} {
			w.wouldBecome(w.asking(""), c.want, &corev1.Pod{TypeMeta: metav1.TypeMeta{Kind: "Pod"}, ObjectMeta: in(f.ns, "new"), Spec: f.spec(c.gpus, c.model)})
		}
	})
}

func TestAQuotaOnNodesRequiresRequestsOnlyThere(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		f := w.newFleet(0, 0)
		q := newQuota(f.ns, "h100", "requests.cpu=1", aaq.RequireRequestsAnnotation+"=true")
		q.Spec.NodeSelector = map[string]string{f.label: "H100"}
		w.create(q)
		w.answers(f.start("there", 0, "H100"), "requires requests")
		w.landsOn(f.start("elsewhere", 0, "A100"), a100Node, "")
	})
}

func TestMistakesInANodeSelectorAreNamed(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		q := newQuota(w.namespace(), "spot", "cpu=1")
		q.Spec.NodeSelector = pairs("a=1 b=2")
		w.denied(w.Client.Create(w.Context(), q), "spec.nodeSelector", "only one label")
		q.Spec.NodeSelector = map[string]string{"product": "NVIDIA H100"}
		w.denied(w.Client.Create(w.Context(), q), "spec.nodeSelector", "NVIDIA H100")
		q.Spec.NodeSelector, q.Spec.Hard = pairs("product=H10"), amounts("services=1")
		w.denied(w.Client.Create(w.Context(), q), "spec.hard[services]", "only what pods use")
		q.Spec.Hard = amounts("cpu=1")
		w.Must(verify.Contains(w.warningsOnSaving(q), "No node has the label product=H10"))
	})
}
