package gang

import (
	"fmt"
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/gang/suspension"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/preemptible/rule"
	"github.com/berth-dev/berth/internal/quota/price"
)

// An objectKey names an object of one of the frameworks' kinds. Without a kind, it names a service as replica.ServiceOf does.
type objectKey struct {
	kind            *framework.Kind
	namespace, name string
}

func (k objectKey) String() string {
	if k.kind == nil {
		return k.name
	}
	return k.kind.Name + " " + k.name
}

// keyOf returns the key of a controller, or the zero one if it is of none of the frameworks' kinds.
func keyOf(namespace string, controller price.Controller) objectKey {
	wanted := schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind)
	for _, kind := range framework.Kinds {
		if kind.Name == wanted.Kind && kind.Resource.GroupVersion() == wanted.GroupVersion() {
			return objectKey{kind, namespace, controller.Name}
		}
	}
	return objectKey{}
}

// jobOf returns the key of the Job that has made a pod, or the zero one.
func jobOf(r *price.Record) objectKey {
	if r.IsOfJob() {
		return objectKey{framework.Job, r.Namespace, r.Controller().Name}
	}
	return objectKey{}
}

// An Object is what is kept of a Job, a JobSet or another object that describes gangs.
type Object struct {
	key     objectKey
	version ledger.Version
	// controller is the zero key unless the object's controller is of one of the frameworks' kinds.
	controller    objectKey
	controllerUID types.UID

	// spec has no templates. later has the record of a pod made from each, by the name of its role.
	spec  framework.Spec
	later map[string]*price.Record
	// mistake says why the object cannot be read.
	mistake string
	// optedOut is set if its own label says that its pods are not preemptible.
	optedOut bool

	requeued suspension.Requeued
	// suspendedByBerth is set if Berth, and nobody else, has set the field that suspends the object.
	suspendedByBerth bool
	job              jobState
}

// jobState is what only a Job has.
type jobState struct {
	// deadline, if not zero, is when it fails, in seconds since 1970.
	deadline int64
	failed   bool
	// failsOnEviction is that of package framework.
	failsOnEviction bool
	// draining is set for a Job without completions of which a pod has succeeded. It replaces no more pods.
	draining bool
	// parallelism is how many pods it runs at once.
	parallelism int
	// left is how many more of its pods must succeed, once one has. Until then, and without completions, it has no bound.
	left int
}

// ReadJob returns what is kept of a Job. It needs no lock.
func (o *Objects) ReadJob(job *batchv1.Job) *Object {
	object := o.read(framework.Job, job, framework.ReadJob(job))
	if seconds := job.Spec.ActiveDeadlineSeconds; seconds != nil && job.Status.StartTime != nil && !object.spec.Suspended {
		object.job.deadline = job.Status.StartTime.Unix() + min(*seconds, math.MaxInt32)
	}
	object.job.failed = slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobFailed && c.Status == corev1.ConditionTrue
	})
	object.job.parallelism = int(min(ptr.Deref(job.Spec.Parallelism, 1), ptr.Deref(job.Spec.Completions, math.MaxInt32)))
	object.job.draining = job.Spec.Completions == nil && job.Status.Succeeded > 0
	object.job.failsOnEviction = framework.FailsOnEviction(job)
	if job.Spec.Completions != nil && job.Status.Succeeded > 0 {
		object.job.left = int(*job.Spec.Completions - job.Status.Succeeded)
	}
	return object
}

// Read returns what is kept of an object of any other kind. It needs no lock.
func (o *Objects) Read(kind *framework.Kind, full *unstructured.Unstructured) *Object {
	spec, err := kind.Read(full)
	object := o.read(kind, full, spec)
	if err != nil {
		object.mistake = fmt.Sprintf("%s cannot be read: %.300v", object.key, err)
	}
	return object
}

func (o *Objects) read(kind *framework.Kind, full metav1.Object, spec framework.Spec) *Object {
	object := &Object{key: objectKey{kind, full.GetNamespace(), full.GetName()}, version: charge.Version(full), spec: spec, job: jobState{left: math.MaxInt}}
	object.optedOut = rule.LabelIn(full.GetLabels()) == rule.OptedOut
	object.spec.Finished = spec.Finished || full.GetDeletionTimestamp() != nil
	if owner := metav1.GetControllerOfNoCopy(full); owner != nil {
		object.controller = keyOf(full.GetNamespace(), price.Controller{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name})
		object.controllerUID = owner.UID
	}
	for _, roles := range [][]framework.Role{spec.Roles, spec.ExtraRoles} {
		for i, role := range roles {
			if role.Later == nil {
				continue
			}
			if object.later == nil {
				object.later = map[string]*price.Record{}
			}
			object.later[role.Name], roles[i].Later = o.futurePod(full.GetNamespace(), role.Later), nil
		}
	}
	object.requeued, object.suspendedByBerth = suspension.Read(full), spec.Suspended && suspension.IsByBerth(kind, full)
	return object
}

// futurePod returns the record that a waiting pod from a template would have.
func (o *Objects) futurePod(namespace string, template *corev1.PodTemplateSpec) *price.Record {
	future := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: *template.Spec.DeepCopy()}
	if value, set := template.Labels[aaq.PreemptibleLabel]; set {
		future.Labels = map[string]string{aaq.PreemptibleLabel: value}
	}
	future.Spec.NodeName, future.Spec.SchedulingGates = "", []corev1.PodSchedulingGate{{Name: aaq.SchedulingGate}}
	coredefaults.SetObjectDefaults_Pod(future)
	return o.engine.NewRecord(future)
}

// stageOf returns the stage of a role, and whether the pods of that stage are a gang. A role that the object does not list is
// in the first.
func (object *Object) stageOf(role string) (stage int, isGang bool) {
	if i := slices.IndexFunc(object.spec.Roles, func(r framework.Role) bool { return r.Name == role }); i >= 0 {
		stage = object.spec.Roles[i].Stage
	}
	size := 0
	for _, r := range object.spec.Roles {
		if r.Stage == stage {
			size += r.Min
		}
	}
	// A sweep that is too large for a gang runs pod by pod.
	return stage, object.mistake != "" || size > 1 && (size <= framework.MaxSize || !object.spec.MayBeSweep)
}

// sortsPodsAlike reports whether each pod would be in the same gang, and have the same deadline, age and opt-out, under two versions of an object.
func (object *Object) sortsPodsAlike(other *Object) bool {
	if object.version.UID != other.version.UID || object.controller != other.controller || object.mistake != other.mistake ||
		object.spec.Finished != other.spec.Finished || object.job.deadline != other.job.deadline || object.job.failed != other.job.failed ||
		object.optedOut != other.optedOut || !object.requeued.Evicted.Equal(&other.requeued.Evicted) {
		return false
	}
	return slices.EqualFunc(object.spec.Roles, other.spec.Roles, func(a, b framework.Role) bool {
		return a.Name == b.Name && a.Stage == b.Stage && a.Min == b.Min
	})
}
