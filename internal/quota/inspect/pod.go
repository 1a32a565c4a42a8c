package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/diagnosis"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// A Pod says whether a pod waits, and why.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Kind is set for a pod that does not exist: it is that of the object in the file.
	Kind string `json:"kind,omitempty"`
	// Planned is set with Kind, for all the pods of that object or of its gang.
	Planned *Planned `json:"planned,omitempty"`
	// Workload is set for a pod that has an owner or is in a gang.
	Workload *berth.Workload `json:"workload,omitempty"`
	// VM is the virtual machine that the pod is a launcher of. Migration is set if the pod waits to
	// take that machine over from another.
	VM        string      `json:"vm,omitempty"`
	Migration bool        `json:"migration,omitempty"`
	Priority  int32       `json:"priority"`
	Created   metav1.Time `json:"created"`
	// Position counts from 1 among the queued pods that were asked about.
	Position int `json:"position,omitempty"`
	// Reason is a ledger.Kind, one that package explain adds, NotWaiting, Undecided, ClaimOverQuota or OverNativeQuota.
	Reason  ledger.Kind `json:"reason"`
	Message string      `json:"message"`
	Asks    []Ask       `json:"asks,omitempty"`
	// GangPods is set if the pod waits with a gang of so many pods. Asks then has what the whole gang adds.
	GangPods int `json:"gangPods,omitempty"`
	// Guarantee is the quota whose guarantee a waiting pod is within. Room is being freed for it, unless Blocked says why not.
	Guarantee *berth.QuotaReference `json:"guarantee,omitempty"`
	Blocked   ledger.Blocked        `json:"blocked,omitempty"`
	// Preemption is set in the explanation of one pod, under a cluster quota with guarantees in it.
	Preemption *berth.Preemption `json:"preemption,omitempty"`
	// Outlook is set in the explanation of one pod that waits for room or for its turn.
	Outlook *berth.Outlook `json:"outlook,omitempty"`
	// Warnings names the native ResourceQuotas that may refuse a planned pod before it can wait. For a pod that waits, it says
	// that the answer is not the leader's.
	Warnings []string `json:"warnings,omitempty"`
	// Devices is set in the explanation of one pod, if it needs DRA devices and has no node yet.
	Devices *diagnosis.Result `json:"devices,omitempty"`
	// WorstCase is set with Devices if the pod would ask less of a limit that it does not fit, were it to accept only smaller devices.
	WorstCase string `json:"worstCase,omitempty"`
	// DeviceRules has those that offer too few devices for one of its requests.
	DeviceRules []DeviceRule `json:"deviceRules,omitempty"`
}

// Early reports whether the answer may only mean that the leader has not got to the pod yet.
func (p Pod) Early() bool {
	return p.Reason == ledger.Unjudged || p.Reason == ledger.Unpriced && time.Since(p.Created.Time) < pricingTime
}

// pricingTime is the age under which it is no news that a pod has no price yet.
const pricingTime = 3 * time.Second

// The reasons of pods that are not in the queue.
const (
	NotWaiting ledger.Kind = "NotWaiting"
	// Undecided is for a pod on which the leader has said nothing, or a part of whose price the caller's rights do not show.
	Undecided ledger.Kind = "Undecided"
	// ClaimOverQuota is for a released pod whose claim, or the allocation of it, a quota has refused.
	ClaimOverQuota ledger.Kind = "ClaimOverQuota"
)

// An Ask is what a pod would add to one limit.
type Ask struct {
	Quota   string `json:"quota"`
	Cluster bool   `json:"cluster"`
	Usage
	Ask  resource.Quantity `json:"ask"`
	Fits bool              `json:"fits"`
}

// Why explains one pod.
func (c *Cluster) Why(ctx context.Context, namespace, name string) (Pod, error) {
	queue, queueErr := c.queue(ctx, namespace, name)
	if queueErr != nil && !errors.Is(queueErr, errNotInstalled) {
		return Pod{}, queueErr
	}
	stored, err := c.kube.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Pod{}, cmp.Or(queueErr, fmt.Errorf("in namespace %s: %w%s", namespace, err, c.namesakes(ctx, namespace, name)))
	}
	pod := outsideQueue(stored)
	if i := slices.IndexFunc(queue.Items, func(p Pod) bool { return p.Name == name }); i >= 0 {
		pod = queue.Items[i]
		if queue.Warning != "" {
			pod.Warnings = []string{queue.Warning}
		}
	} else if queue.Warning == "" && holdsRoom(stored) {
		pod.Preemption = c.preemption(ctx, stored)
	}
	err = c.addDevices(ctx, &pod, stored)
	if pod.Devices == nil {
		return pod, cmp.Or(err, queueErr)
	}
	return pod, nil // devices can be explained where Berth is not installed
}

func holdsRoom(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) == 0 && !charge.Ended(pod) }

// preemption asks whether a pod may be evicted. The rest of an explanation holds without the leader, so an error is no answer.
func (c *Cluster) preemption(ctx context.Context, pod *corev1.Pod) *berth.Preemption {
	status, _ := c.review(ctx, pod.Namespace, berth.QueueReviewSpec{PodName: pod.Name})
	return status.Preemption
}

// addDevices explains the devices of a pod that needs some and has no node yet.
func (c *Cluster) addDevices(ctx context.Context, pod *Pod, stored *corev1.Pod) (err error) {
	if stored.Spec.NodeName != "" || charge.Ended(stored) {
		return nil
	}
	view := &deviceView{Cluster: c}
	limited, cancel := context.WithTimeoutCause(ctx, planTime, tooSlow("Pod", stored.Name))
	defer cancel()
	pod.Devices, err = within(limited, func() (*diagnosis.Result, error) { return view.diagnose(limited, stored) })
	pod.explainClaims(stored)
	pod.dropDevicesWithoutSignOfDRA()
	if pod.Devices != nil {
		pod.DeviceRules, pod.WorstCase = view.shortRules(ctx, pod.Devices), view.worstCase(limited, pod, stored)
	}
	return err
}

// namesakes ends the error for a name that may be a Job's or a Deployment's, whose pods' names begin with it.
func (c *Cluster) namesakes(ctx context.Context, namespace, name string) string {
	queue, _ := c.Queue(ctx, namespace) // without it there is only no hint
	var names []string
	for _, pod := range queue.Items {
		if w := pod.Workload; w != nil && w.Name == name {
			return "; did you mean " + KindAndName(w.Kind, name) + "?"
		}
		if strings.HasPrefix(pod.Name, name+"-") {
			names = append(names, pod.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; of the pods that wait, did you mean " + device.Some(names) + "?"
}

// NamespaceNames returns the names of all namespaces.
func (c *Cluster) NamespaceNames(ctx context.Context) (names []string, err error) {
	namespaces, err := c.kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces.Items {
		names = append(names, namespace.Name)
	}
	return names, nil
}

func newPod(pod *corev1.Pod, reason ledger.Kind, message string) Pod {
	p := Pod{Namespace: pod.Namespace, Name: pod.Name, Priority: ptr.Deref(pod.Spec.Priority, 0), Created: pod.CreationTimestamp, Reason: reason, Message: message}
	p.Workload = workloadOf(pod)
	if launcher := vm.LauncherOf(pod); launcher != nil {
		p.VM, p.Migration = launcher.Name, launcher.Migration != "" && len(pod.Spec.SchedulingGates) > 0
	}
	return p
}

func outsideQueue(pod *corev1.Pod) Pod {
	others := charge.OtherGates(pod.Spec.SchedulingGates)
	switch {
	case pod.DeletionTimestamp != nil:
		return newPod(pod, NotWaiting, "it is being deleted")
	case charge.Ended(pod):
		return newPod(pod, NotWaiting, "it has finished: "+string(pod.Status.Phase))
	case len(others) > 0:
		return newPod(pod, explain.OtherGates, explain.HeldByOtherGates(strings.Join(others, ", ")))
	case len(pod.Spec.SchedulingGates) > 0:
		return newPod(pod, ledger.Unjudged, "it has only just arrived")
	case pod.Spec.NodeName != "":
		return newPod(pod, NotWaiting, fmt.Sprintf("it is %s on node %s", pod.Status.Phase, pod.Spec.NodeName))
	}
	message := "it is with the scheduler"
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason != corev1.PodReasonSchedulingGated && condition.Message != "" {
			message += ", which says: " + condition.Message
		}
	}
	return newPod(pod, NotWaiting, message)
}
