// Package nodeagent has the steps that start and remove the node agent's DaemonSet. The agent itself is in device/agent.
package nodeagent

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
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/readiness"
)

// ErrNoAgent refuses a setting that would have no effect.
var ErrNoAgent = errors.New("--agent-kubelet-dir is for the agent, which takes --agent")

// Options says what an install does to the agent. What is left empty stays as it is installed.
type Options struct {
	Enabled *bool
	// KubeletDir must pass install.ValidateKubeletDir.
	KubeletDir string
}

// Plan returns the step, if any, that an install takes for the agent. agent is the DaemonSet that is there, or nil.
func Plan(ctx context.Context, c *connection.Conn, agent *appsv1.DaemonSet, w install.Workload, options Options,
) ([]connection.Step, error) {
	if !ptr.Deref(options.Enabled, agent != nil) {
		switch {
		case options.KubeletDir != "":
			return nil, ErrNoAgent
		case options.Enabled == nil:
			return nil, nil
		}
		return []connection.Step{Removal(c)}, CheckUnused(ctx, c.Client)
	}
	if _, err := c.Client.RESTMapper().KindFor(device.Slices); install.Absent(err) {
		return nil, fmt.Errorf("the agent is a DRA driver, and this cluster does not serve %s; "+
			"turn on dynamic resource allocation, or install with --agent=false", resourceapi.SchemeGroupVersion)
	} else if err != nil {
		return nil, err
	}
	_, installedDir := install.AgentOf(agent)
	dir := cmp.Or(options.KubeletDir, installedDir, install.DefaultKubeletDir)
	return []connection.Step{{
		Title: fmt.Sprintf("Start the agent in namespace %s, for kubelets in %s", install.AgentNamespace, dir),
		Do: func(ctx context.Context) error {
			if err := install.Apply(ctx, c.Client, w.AgentObjects(dir)...); err != nil {
				return err
			}
			return c.Await(ctx, func(ctx context.Context) error { return readiness.Agents(ctx, c.Client) })
		},
	}}, nil
}

// An InUseError names the claims that hold the agent's devices.
type InUseError []string

func (claims InUseError) Error() string {
	const most = 3
	names := strings.Join(claims[:min(most, len(claims))], ", ")
	if len(claims) > most {
		names += fmt.Sprintf(" and %d more", len(claims)-most)
	}
	return fmt.Sprintf("devices of %s are allocated to claims (%s), whose pods the kubelet cannot end without the agent",
		berth.DriverName, names)
}

// devicesFree returns an InUseError if any of the driver's devices is allocated.
func devicesFree(ctx context.Context, c client.Client) error {
	var claims resourceapi.ResourceClaimList
	if err := c.List(ctx, &claims); err != nil && !install.Absent(err) {
		return err
	}
	isOurs := func(r resourceapi.DeviceRequestAllocationResult) bool { return r.Driver == berth.DriverName }
	var holders InUseError
	for _, claim := range claims.Items {
		if allocation := claim.Status.Allocation; allocation != nil && slices.ContainsFunc(allocation.Devices.Results, isOurs) {
			holders = append(holders, claim.Namespace+"/"+claim.Name)
		}
	}
	if len(holders) > 0 {
		return holders
	}
	return nil
}

// CheckUnused returns an error that wraps an InUseError if there is an agent, and claims hold its devices.
func CheckUnused(ctx context.Context, c client.Client) error {
	if agent, err := lookup.Agent(ctx, c); err != nil || agent == nil {
		return err
	}
	err := devicesFree(ctx, c)
	if errors.As(err, &InUseError{}) {
		return fmt.Errorf("%w. To remove it, first delete those pods", err)
	}
	return err
}

// Removal returns the step that removes the agent. Its rights go last, so they show that a removal was cut off.
func Removal(c *connection.Conn) connection.Step {
	return connection.Step{
		Title: "Remove the agent, its ResourceSlices, the DeviceReports and its rights",
		Do: func(ctx context.Context) error {
			// The steps before this one may have taken minutes.
			if err := CheckUnused(ctx, c.Client); err != nil {
				return err
			}
			if err := install.Delete(ctx, c.Client, install.AgentDaemonSet); err != nil {
				return err
			}
			if err := c.Await(ctx, func(ctx context.Context) error {
				return lookup.PodsStopped(ctx, c.Client, install.AgentNamespace, install.AgentLabels)
			}); err != nil {
				return err
			}
			ours := client.MatchingFields{resourceapi.ResourceSliceSelectorDriver: berth.DriverName}
			if err := c.Client.DeleteAllOf(ctx, &resourceapi.ResourceSlice{}, ours); err != nil && !install.Absent(err) {
				return err
			}
			if err := c.Client.DeleteAllOf(ctx, &berth.DeviceReport{}); err != nil && !install.Absent(err) {
				return err
			}
			rights := install.RefsOf(install.AgentRights())
			slices.Reverse(rights)
			if err := install.Delete(ctx, c.Client, rights...); err != nil {
				return err
			}
			// The scheduler could allocate until the slices were gone.
			err := devicesFree(ctx, c.Client)
			if !errors.As(err, &InUseError{}) {
				return err
			}
			c.Say("      warning: %s. berth install --agent brings it back.", err)
			return nil
		},
	}
}
