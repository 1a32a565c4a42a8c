package readiness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/lookup"
)

// Replicas returns what keeps the replicas from being ready.
func Replicas(ctx context.Context, c client.Client) error {
	d, err := lookup.Deployment(ctx, c, install.Namespace, install.Controller)
	if err != nil || d == nil {
		return cmp.Or(err, errors.New("there is no Deployment "+install.Controller))
	}
	progress, complete := install.Rollout(d)
	if complete {
		return nil
	}
	pods, err := lookup.RunningPods(ctx, c, install.Namespace, install.ControllerLabels)
	if err != nil {
		return err
	}
	trouble := podTrouble(pods)
	if i := slices.IndexFunc(pods, lacksSandbox); trouble == "" && i >= 0 {
		// A pod's status does not tell why it gets no network.
		trouble, err = lastEvent(ctx, c, &pods[i], "FailedCreatePodSandBox", "pod "+pods[i].Name+" waits: %s")
		if err != nil {
			return err
		}
	}
	if trouble != "" {
		// Each try has another ID, which would make it a new failure.
		progress += "; " + sandboxID.ReplaceAllString(trouble, "")
	}
	return errors.New(progress)
}

var sandboxID = regexp.MustCompile(` "[0-9a-f]{64}"`)

func lacksSandbox(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending && pod.Spec.NodeName != "" && pod.Status.PodIP == ""
}

func podTrouble(pods []corev1.Pod) string {
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				return fmt.Sprintf("pod %s has no node: %s", pod.Name, condition.Message)
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			cause := ""
			if last := container.LastTerminationState.Terminated; last != nil {
				cause = fmt.Sprintf("ended with code %d (%s) %s", last.ExitCode, last.Reason, last.Message)
			} else if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
				cause = "waits: " + waiting.Message
			}
			if cause != "" && !container.Ready {
				return fmt.Sprintf("container %s of pod %s %s", container.Name, pod.Name, strings.TrimSpace(cause))
			}
		}
	}
	return ""
}

// Deployed returns what the status of the AAQ object says is wrong.
func Deployed(status aaq.AAQStatus) error {
	for _, condition := range status.Conditions {
		if (condition.Type == aaq.ConditionAvailable) != (condition.Status == corev1.ConditionTrue) {
			return fmt.Errorf("the AAQ object is in phase %s: %s", status.Phase, condition.Message)
		}
	}
	if status.Phase != aaq.PhaseDeployed {
		return errors.New("the leader has not written the status of the AAQ object")
	}
	return nil
}

// lastEvent formats the message of an object's last event with a reason, if it has one.
func lastEvent(ctx context.Context, c client.Client, object client.Object, reason, format string) (string, error) {
	var events corev1.EventList
	err := c.List(ctx, &events, client.InNamespace(object.GetNamespace()),
		client.MatchingFields{"involvedObject.uid": string(object.GetUID()), "reason": reason})
	if err != nil || len(events.Items) == 0 {
		return "", err
	}
	last := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return fmt.Sprintf(format, last.Message), nil
}
