package gate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A simOwner is the Job, SparkApplication or StatefulSet of a gang.
type simOwner struct {
	metav1.ObjectMeta
	gang      *simGang
	suspended bool
	// managers has the field managers of spec.suspend.
	managers  []string
	succeeded int
	failed    bool
}

const (
	simUser, simBerth = "kubectl", contract.TermPrefix + "1"
	simBackoffLimit   = 2
)

func (o *simOwner) meta() metav1.ObjectMeta {
	meta := o.ObjectMeta
	for _, manager := range o.managers {
		meta.ManagedFields = append(meta.ManagedFields, metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:suspend":{}}}`)})
	}
	return meta
}

func (o *simOwner) job() *batchv1.Job {
	g, job := o.gang, &batchv1.Job{ObjectMeta: o.meta()}
	job.Spec = batchv1.JobSpec{
		Parallelism: new(int32(g.pods)), Completions: new(int32(g.pods)), CompletionMode: new(batchv1.IndexedCompletion), Suspend: new(o.suspended),
	}
	if g.kind == simJob {
		job.Spec.Template.Spec.Subdomain = g.name
	}
	if g.kind == simTasks {
		job.Spec.CompletionMode = nil
	}
	job.Status.Succeeded = int32(o.succeeded)
	if o.failed {
		job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}
	} else if o.succeeded == g.pods {
		job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
	}
	return job
}

func (o *simOwner) sparkApplication() *unstructured.Unstructured {
	g := o.gang
	meta, err := runtime.DefaultUnstructuredConverter.ToUnstructured(new(o.meta()))
	if err != nil {
		panic(err)
	}
	executor := map[string]any{"cores": g.cpus, "instances": int64(g.size - 1)}
	if kind := g.nodeSelector[simKind]; kind != "" {
		executor["nodeSelector"] = map[string]any{simKind: kind}
	}
	if g.devices == simOwnDevices {
		claims := []any{map[string]any{"name": simUseName, "resourceClaimTemplateName": simTemplate}}
		executor["template"] = map[string]any{"spec": map[string]any{"resourceClaims": claims}}
	}
	return &unstructured.Unstructured{Object: map[string]any{"metadata": meta, "spec": map[string]any{"suspend": o.suspended, "executor": executor}}}
}

// ownerOf returns nil for bare pods, and for an owner that has been deleted.
func (s *simulation) ownerOf(g *simGang) *simOwner {
	o, _ := s.owners.named(g.namespace, g.name)
	return o
}

func (s *simulation) changeOwner(g *simGang, change func(*simOwner)) {
	changed := *s.ownerOf(g)
	change(&changed)
	s.commit(0, func() { s.owners.put(&changed) })
}

// newMember returns the pod with an index as its controller makes it. A Spark driver has the index 0.
func (s *simulation) newMember(g *simGang, index int) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: g.namespace, GenerateName: fmt.Sprint(g.name, "-", index, "-")}}
	pod.Labels = map[string]string{simGangLabel: g.name, simIndexLabel: strconv.Itoa(index)}
	pod.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Priority: new(g.priority), Containers: []corev1.Container{{Name: "main"}}}
	owner := metav1.OwnerReference{Name: g.name, UID: g.uid, Controller: new(true)}
	switch g.kind {
	case simJob, simSweep, simTasks:
		owner.APIVersion, owner.Kind, pod.Finalizers = "batch/v1", "Job", []string{batchv1.JobTrackingFinalizer}
		if g.kind != simTasks {
			pod.Annotations = map[string]string{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(index)}
		}
	case simSpark:
		owner.APIVersion, owner.Kind = "sparkoperator.k8s.io/v1beta2", "SparkApplication"
		pod.Labels["sparkoperator.k8s.io/app-name"], pod.Labels["spark-role"] = g.name, "driver"
		if index > 0 {
			driver := s.memberAt(g, 0)
			owner.APIVersion, owner.Kind, owner.Name, owner.UID, pod.Labels["spark-role"] = "v1", "Pod", driver.Name, driver.UID, "executor"
		}
	case simParallelSet, simOrderedSet:
		owner.APIVersion, owner.Kind = "apps/v1", "StatefulSet"
		pod.Name, pod.GenerateName, pod.Spec.RestartPolicy = fmt.Sprint(g.name, "-", index), "", corev1.RestartPolicyAlways
		pod.Annotations = map[string]string{aaq.GangSizeAnnotation: strconv.Itoa(g.size)}
	case simBarePods:
		// An owner that is no controller keeps the rest of the model from resizing the pod.
		owner.APIVersion, owner.Kind, owner.Controller = "v1", "ConfigMap", nil
		pod.Labels[aaq.GangLabel], pod.Annotations = g.name, map[string]string{aaq.GangSizeAnnotation: strconv.Itoa(g.size)}
	}
	if g.preemptibleLabel != "" {
		pod.Labels[aaq.PreemptibleLabel] = g.preemptibleLabel
	}
	pod.OwnerReferences, pod.Spec.NodeSelector = []metav1.OwnerReference{owner}, g.nodeSelector
	return withCPUs(pod, g.cpus)
}

func (s *simulation) wantsPods(g *simGang) bool {
	o := s.ownerOf(g)
	return !g.deleted && (o == nil || !o.suspended && !o.failed)
}

// missingIndexes returns those for which a gang's controller would make pods now.
func (s *simulation) missingIndexes(g *simGang) (missing []int) {
	if !s.wantsPods(g) {
		return nil
	}
	for index := range g.pods {
		pod := s.memberAt(g, index)
		if pod == nil && !g.done[index] && !s.nameIsTaken(g, index) {
			missing = append(missing, index)
		}
		runs := pod != nil && pod.Spec.NodeName != ""
		if g.kind == simOrderedSet && !runs || g.kind == simSpark && index == 0 && (!runs || g.alone) {
			break
		}
	}
	return missing
}

func (s *simulation) nameIsTaken(g *simGang, index int) bool {
	if !g.isService() {
		return false
	}
	_, taken := s.pods.named(g.namespace, fmt.Sprint(g.name, "-", index))
	return taken
}

// unwanted returns the pods that a gang's controller, or the garbage collector, would delete now.
func (s *simulation) unwanted(g *simGang) []*corev1.Pod {
	if g.orphaned {
		return nil
	}
	members := s.membersOf(g)
	if !s.wantsPods(g) {
		return members
	}
	return slices.DeleteFunc(members, func(pod *corev1.Pod) bool {
		owner := pod.OwnerReferences[0]
		return owner.Kind != "Pod" || s.memberAt(g, 0) != nil && s.memberAt(g, 0).UID == owner.UID
	})
}

func (s *simulation) statusIsStale(g *simGang) bool {
	o := s.ownerOf(g)
	return o != nil && g.isJob() && (o.succeeded != len(g.done) || o.failed != (g.failures > simBackoffLimit))
}

// keepMembers is a gang's controller. Like that of Jobs, it creates pods in batches that double, and pauses after a failure.
// The pods that it deletes itself do not count as failed.
func (s *simulation) keepMembers(g *simGang, batch int) {
	s.when(func() bool { return s.statusIsStale(g) || len(s.unwanted(g))+len(s.missingIndexes(g)) > 0 }, func() {
		if s.statusIsStale(g) {
			s.changeOwner(g, func(o *simOwner) { o.succeeded, o.failed = len(g.done), g.failures > simBackoffLimit })
		}
		for _, pod := range s.unwanted(g) {
			s.removePod(pod)
		}
		missing := s.missingIndexes(g)
		if len(missing) == 0 || time.Now().Before(g.pausedUntil) {
			s.after(min(max(time.Until(g.pausedUntil), 0), 10*time.Second), func() { s.keepMembers(g, 1) })
			return
		}
		missing = missing[:min(batch, len(missing))]
		left := len(missing)
		created := func(stored *corev1.Pod) {
			if stored == nil {
				g.pausedUntil = time.Now().Add(time.Second)
			}
			left--
			if left == 0 {
				s.keepMembers(g, 2*len(missing))
			}
		}
		for _, index := range missing {
			// Each create is a step of its own, since it may wake one of the gate's goroutines.
			pod := s.newMember(g, index)
			s.after(0, func() { s.createMember(g, pod, created) })
		}
	})
}

// createMember also takes the steps of the scheduler.
func (s *simulation) createMember(g *simGang, pod *corev1.Pod, done func(*corev1.Pod)) {
	index := indexOf(pod)
	if g.devices != simNoDevices && (g.kind != simSpark || index > 0) {
		s.createDevicePod(pod, g.devices == simSharedDevices, done)
		return
	}
	s.createPod(pod, false, func(stored *corev1.Pod) {
		if stored != nil && s.simNodes != nil {
			s.findNode(stored, 0)
		} else if stored != nil {
			gone := func() bool { return s.pods.now(stored) == nil }
			s.when(func() bool { return gone() || holds(s.pods.now(stored)) && !g.isStuck(index) }, func() {
				s.changePod(stored, func(pod *corev1.Pod) { pod.Spec.NodeName = "node" })
			})
		}
		done(stored)
	})
}

// removePod deletes a pod as the API server does: at once, unless it has a node.
func (s *simulation) removePod(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" {
		s.deletePod(pod)
	} else {
		s.terminatePod(pod)
	}
}

// loseMember is the deletion of a pod by anything but its controller.
func (s *simulation) loseMember(g *simGang, pod *corev1.Pod) {
	if g.isJob() && s.wantsPods(g) {
		g.pausedUntil = time.Now().Add(10 * time.Second << min(g.failures, simBackoffLimit))
		g.failures++
	}
	s.removePod(pod)
}

// deleteMember serves the gate's deletion of a pod.
func (s *simulation) deleteMember(id ledger.ID, version ledger.Version) error {
	pod, found := s.pods.named(id.Namespace, id.Name)
	if !found {
		return apierrors.NewNotFound(simPodResource.GroupResource(), id.Name)
	}
	if s.pods.version(id.Namespace, id.Name) != version {
		return apierrors.NewConflict(simPodResource.GroupResource(), id.Name, errors.New("it has changed"))
	}
	s.note("Berth deletes %s", simLabel{pod})
	switch g := s.gangOf(pod); {
	case g != nil && g.isJob():
		s.fail("Berth has deleted %s, which counts against the backoffLimit of its Job", simLabel{pod})
	case g == nil || !g.isService():
		s.fail("Berth has deleted %s, which nothing makes again", simLabel{pod})
	default:
		s.reached[gotMemberDeleted]++
		s.lastDeletion = time.Now()
		s.noteSendingBack(g)
		s.loseMember(g, pod)
	}
	return nil
}

// patchOwner serves the gate's patch that suspends or resumes an owner.
func (s *simulation) patchOwner(namespace, name string, data []byte) error {
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Suspend *bool `json:"suspend"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(data, &patch); err != nil {
		panic(err)
	}
	old, found := s.owners.named(namespace, name)
	if !found {
		return apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	if version := patch.Metadata.ResourceVersion; version != "" && version != old.ResourceVersion {
		return apierrors.NewConflict(schema.GroupResource{}, name, errors.New("it has changed"))
	}
	suspend := *cmp.Or(patch.Spec.Suspend, &old.suspended)
	switch g := old.gang; {
	case patch.Spec.Suspend == nil:
	case suspend && strings.Contains(patch.Metadata.Annotations[aaq.RequeuedAnnotation], `"evicted"`):
		s.reached[gotEvictedGang]++
		s.noteEviction(g, slices.DeleteFunc(s.membersOf(g), isGated))
	case g.kind == simSweep && (suspend || s.sharing == nil):
		s.fail("Berth has patched %s, though a sweep is never sent back", simLabel{old})
	case suspend:
		s.reached[gotSuspended]++
		s.noteSendingBack(g)
	case g.suspendedByUser:
		s.fail("Berth has resumed %s, which a user has suspended", simLabel{old})
	case g.sentBackBy != s.leader:
		s.reached[gotResumedByNext]++
	}
	s.changeOwner(old.gang, func(o *simOwner) {
		o.Annotations = maps.Collect(maps.All(o.Annotations))
		maps.Copy(o.Annotations, patch.Metadata.Annotations)
		if o.suspended != suspend {
			o.suspended, o.managers = suspend, []string{simBerth}
		}
	})
	return nil
}

// suspendAsUser sets spec.suspend by server-side apply, which shares the field if it has that value already.
func (s *simulation) suspendAsUser(g *simGang, suspend bool) {
	if g.deleted || !g.isJob() && g.kind != simSpark {
		return
	}
	if g.suspendedByUser && !suspend {
		g.resumedByUser = time.Now()
	}
	g.suspendedByUser = suspend
	s.changeOwner(g, func(o *simOwner) {
		if o.suspended != suspend {
			o.managers = nil
		} else if suspend && slices.Equal(o.managers, []string{simBerth}) {
			s.reached[gotSuspendedTwice]++
		}
		o.suspended, o.managers = suspend, append(slices.Clone(o.managers), simUser)
	})
}

// deleteGang deletes a gang's owner. If the garbage collector is slow, the pods outlive it by a minute.
func (s *simulation) deleteGang(g *simGang, slowly bool) {
	if g.deleted {
		return
	}
	g.deleted, g.orphaned = true, slowly
	s.commit(0, func() {
		if o := s.ownerOf(g); o != nil {
			s.owners.drop(o)
		}
	})
	if slowly {
		s.after(time.Minute, func() { s.commit(0, func() { g.orphaned = false }) })
	}
}
