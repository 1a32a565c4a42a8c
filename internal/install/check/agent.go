package check

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/readiness"
)

func (c checker) checkAgent(ctx context.Context, agent *appsv1.DaemonSet) (string, error) {
	rights := install.RefsOf(install.AgentRights())
	present, err := install.Existing(ctx, c.Client, rights)
	if err != nil {
		return "", err
	}
	missing := slices.DeleteFunc(rights, func(ref install.Ref) bool { return slices.Contains(present, ref) })
	if len(missing) > 0 {
		return "", fmt.Errorf("%s is missing; install Berth again", missing[0])
	}
	status, err := readiness.AgentStatusOf(ctx, c.Client, agent)
	if err != nil {
		return "", err
	}
	if err := readiness.AgentProblem(ctx, c.Client, agent, status); err != nil {
		return "", err
	}
	d, err := lookup.Deployment(ctx, c.Client, install.Namespace, install.Controller)
	if err != nil {
		return "", err
	}
	w, _ := install.AgentOf(agent)
	switch image := install.WorkloadOf(d).Image; {
	case image != "" && image != w.Image:
		return warn("it has the image %s, and the controller has %s; install Berth again", w.Image, image)
	case status.Down > 0:
		return warn("ready on %d of %d nodes, and the others are down", status.Ready, status.Ready+status.Down)
	}
	return fmt.Sprintf("%d of %s, one on each node", status.Ready, w.Image), nil
}
