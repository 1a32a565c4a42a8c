package inspect

import (
	"math"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/quota/gang/framework"
)

// A planSize says how many pods an object makes at once, and whether they are a gang.
type planSize struct {
	pods int
	// gangSize is zero unless they are in a gang. gangName is set if other objects may add pods to it.
	gangSize int
	gangName string
	// maySplit is that of ledger.Gang, and mistake that of framework.Member.
	maySplit bool
	mistake  string
	// deadline, if not zero, is after how many seconds their Job fails.
	deadline int64
}

// sizeOf counts one pod for a DaemonSet, a claim and a workload that is scaled to zero.
func sizeOf(object runtime.Object) planSize {
	switch o := object.(type) {
	case *corev1.Pod:
		return statedSize(framework.MemberOf(o), 1)
	case *batchv1.Job:
		return sizeOfJob(&o.Spec)
	case *batchv1.CronJob:
		return sizeOfJob(&o.Spec.JobTemplate.Spec)
	case *appsv1.Deployment:
		return sizeOfTemplate(&o.Spec.Template, ptr.Deref(o.Spec.Replicas, 1))
	case *appsv1.StatefulSet:
		return sizeOfTemplate(&o.Spec.Template, ptr.Deref(o.Spec.Replicas, 1))
	case *appsv1.ReplicaSet:
		return sizeOfTemplate(&o.Spec.Template, ptr.Deref(o.Spec.Replicas, 1))
	default:
		return planSize{pods: 1}
	}
}

func sizeOfJob(spec *batchv1.JobSpec) planSize {
	size := sizeOfTemplate(&spec.Template, min(ptr.Deref(spec.Parallelism, 1), ptr.Deref(spec.Completions, math.MaxInt32)))
	size.deadline = min(ptr.Deref(spec.ActiveDeadlineSeconds, 0), math.MaxInt32)
	job := framework.ReadJob(&batchv1.Job{Spec: *spec})
	switch {
	case len(job.Roles) == 0:
	case size.pods <= framework.MaxSize:
		size.gangSize, size.maySplit = size.pods, job.MayBeSweep
	case !job.MayBeSweep:
		size.mistake = "its gang needs more pods than a gang may have"
	}
	return size
}

func sizeOfTemplate(template *corev1.PodTemplateSpec, pods int32) planSize {
	const controller = "controller"
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: controller, Name: controller, Controller: new(true)}}
	size := statedSize(framework.MemberOf(pod), max(int(pods), 1))
	if size.gangName == controller+"/"+controller {
		size.gangName = "" // the gang is named after the object, so it has only these pods
	}
	return size
}

// statedSize leaves out a gang whose size is in another object, such as a PodGroup. The member may be nil.
func statedSize(member *framework.Member, pods int) planSize {
	switch {
	case member == nil:
		return planSize{pods: pods}
	case member.Mistake != "":
		return planSize{pods: pods, mistake: member.Mistake}
	case member.Size <= 1:
		return planSize{pods: pods}
	case member.SizedByFirst:
		pods = max(pods, member.Size)
	}
	return planSize{pods: pods, gangSize: member.Size, gangName: member.Object.Name}
}
