package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/terms"
)

// rolledOut returns what keeps the replicas from being ready.
func (c *Cluster) rolledOut(ctx context.Context) error {
	d, err := c.deployment(ctx, install.Namespace, install.Controller)
	if err != nil || d == nil {
		return cmp.Or(err, errors.New("there is no Deployment "+install.Controller))
	}
	progress, complete := install.Rollout(d)
	if complete {
		return nil
	}
	pods, err := c.running(ctx, install.Namespace, install.ControllerLabels)
	if err != nil {
		return err
	}
	trouble := podTrouble(pods)
	if i := slices.IndexFunc(pods, lacksSandbox); trouble == "" && i >= 0 {
		// A pod's status does not tell why it gets no network.
		if trouble, err = c.lastEvent(ctx, &pods[i], "FailedCreatePodSandBox", "pod "+pods[i].Name+" waits: %s"); err != nil {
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

// awaitReady makes the AAQ object if there is none, and waits until the leader is seen to work.
func (c *Cluster) awaitReady(ctx context.Context) error {
	return c.await(ctx, func(ctx context.Context) error {
		if err := c.probeLeader(ctx); err != nil {
			return err
		}
		if err := c.probeGate(ctx); err != nil && !errors.Is(err, errInconclusive) {
			return err
		}
		objects, err := c.installations(ctx)
		if err != nil {
			return err
		}
		if len(objects) == 0 {
			if err := c.client.Create(ctx, &aaq.AAQ{ObjectMeta: metav1.ObjectMeta{Name: "aaq"}}); err != nil {
				return err
			}
		}
		return deployed(terms.InForce(objects).Status)
	})
}

// deployed returns what the status of the AAQ object says is wrong.
func deployed(status aaq.AAQStatus) error {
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
