package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/install"
)

// ErrNoAgent refuses a setting that would have no effect.
var ErrNoAgent = errors.New("--agent-kubelet-dir is for the agent, which takes --agent")

var agentDaemonSet = install.Ref{Kind: appsv1.SchemeGroupVersion.WithKind("DaemonSet"), Namespace: install.AgentNamespace, Name: install.Agent}

// agent returns nil if there is no DaemonSet.
func (c *Cluster) agent(ctx context.Context) (*appsv1.DaemonSet, error) {
	agent := &appsv1.DaemonSet{}
	if err := c.client.Get(ctx, client.ObjectKey{Namespace: install.AgentNamespace, Name: install.Agent}, agent); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return agent, nil
}

// agentStep plans what an install does to the agent that is there, which may be nil.
func (c *Cluster) agentStep(ctx context.Context, agent *appsv1.DaemonSet, w install.Workload, options InstallOptions) ([]step, error) {
	if !ptr.Deref(options.Agent, agent != nil) {
		switch {
		case options.KubeletDir != "":
			return nil, ErrNoAgent
		case options.Agent == nil:
			return nil, nil
		}
		return []step{c.agentRemoval()}, c.agentIdle(ctx)
	}
	if _, err := c.client.RESTMapper().KindFor(device.Slices); install.Absent(err) {
		return nil, fmt.Errorf("the agent is a DRA driver, and this cluster does not serve %s; turn on dynamic resource allocation, or install with --agent=false", resourceapi.SchemeGroupVersion)
	} else if err != nil {
		return nil, err
	}
	_, installedDir := install.AgentOf(agent)
	dir := cmp.Or(options.KubeletDir, installedDir, install.DefaultKubeletDir)
	return []step{{fmt.Sprintf("Start the agent in namespace %s, for kubelets in %s", install.AgentNamespace, dir), func(ctx context.Context) error {
		if err := install.Apply(ctx, c.client, w.AgentObjects(dir)...); err != nil {
			return err
		}
		return c.await(ctx, c.agentsReady)
	}}}, nil
}

// An inUse names the claims that hold the agent's devices.
type inUse []string

func (claims inUse) Error() string {
	const most = 3
	names := strings.Join(claims[:min(most, len(claims))], ", ")
	if len(claims) > most {
		names += fmt.Sprintf(" and %d more", len(claims)-most)
	}
	return fmt.Sprintf("devices of %s are allocated to claims (%s), whose pods the kubelet cannot end without the agent", berth.DriverName, names)
}

// devicesFree returns an inUse if any of the driver's devices is allocated.
func (c *Cluster) devicesFree(ctx context.Context) error {
	var claims resourceapi.ResourceClaimList
	if err := c.client.List(ctx, &claims); err != nil && !install.Absent(err) {
		return err
	}
	var holders inUse
	for _, claim := range claims.Items {
		if allocation := claim.Status.Allocation; allocation != nil &&
			slices.ContainsFunc(allocation.Devices.Results, func(r resourceapi.DeviceRequestAllocationResult) bool { return r.Driver == berth.DriverName }) {
			holders = append(holders, claim.Namespace+"/"+claim.Name)
		}
	}
	if len(holders) > 0 {
		return holders
	}
	return nil
}

// agentIdle returns why the agent must stay, if there is one.
func (c *Cluster) agentIdle(ctx context.Context) error {
	if agent, err := c.agent(ctx); err != nil || agent == nil {
		return err
	}
	err := c.devicesFree(ctx)
	if errors.As(err, &inUse{}) {
		return fmt.Errorf("%w. To remove it, first delete those pods", err)
	}
	return err
}

// agentRemoval takes the rights last, so they show that one was cut off.
func (c *Cluster) agentRemoval() step {
	return step{"Remove the agent, its ResourceSlices, the DeviceReports and its rights", func(ctx context.Context) error {
		// The steps before this one may have taken minutes.
		if err := c.agentIdle(ctx); err != nil {
			return err
		}
		if err := install.Delete(ctx, c.client, agentDaemonSet); err != nil {
			return err
		}
		if err := c.await(ctx, func(ctx context.Context) error { return c.stopped(ctx, install.AgentNamespace, install.AgentLabels) }); err != nil {
			return err
		}
		if err := c.client.DeleteAllOf(ctx, &resourceapi.ResourceSlice{}, client.MatchingFields{resourceapi.ResourceSliceSelectorDriver: berth.DriverName}); err != nil && !install.Absent(err) {
			return err
		}
		if err := c.client.DeleteAllOf(ctx, &berth.DeviceReport{}); err != nil && !install.Absent(err) {
			return err
		}
		rights := refsOf(install.AgentRights())
		slices.Reverse(rights)
		if err := install.Delete(ctx, c.client, rights...); err != nil {
			return err
		}
		// The scheduler could allocate until the slices were gone.
		err := c.devicesFree(ctx)
		if !errors.As(err, &inUse{}) {
			return err
		}
		c.say("      warning: %s. berth install --agent brings it back.", err)
		return nil
	}}
}
