package rollout

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/quota/charge"
)

// NetworkOptions changes how the API server reaches the replicas. What is nil stays as it is installed.
type NetworkOptions struct {
	Host                     *bool
	WebhookPort, MetricsPort *int32
	ClientCA                 *[]byte
	ClientName               *string
}

// Over returns the given network with these changes, or why that cannot work.
func (o NetworkOptions) Over(n install.Network) (install.Network, error) {
	if o.Host != nil && *o.Host != n.Host {
		n.Host, n.WebhookPort = *o.Host, 0 // each network has its own default
	}
	if o.WebhookPort != nil {
		n.WebhookPort = *o.WebhookPort
	}
	if o.MetricsPort != nil {
		n.MetricsPort = *o.MetricsPort
	}
	if o.ClientCA != nil {
		n.ClientCA = *o.ClientCA
		if len(n.ClientCA) == 0 {
			n.ClientName = ""
		}
	}
	if o.ClientName != nil {
		n.ClientName = *o.ClientName
	}
	return n, n.Validate()
}

// applyWorkload applies the namespace, the rights and the workload, and then the settings. A new
// Deployment gets its replicas only after that, or its first pods would be replaced at once.
func (c installer) applyWorkload(ctx context.Context, w install.Workload) error {
	rights, err := c.neededRights(ctx)
	if err != nil {
		return err
	}
	installed, err := lookup.Deployment(ctx, c.Client, install.Namespace, install.Controller)
	if err != nil {
		return err
	}
	first := w
	first.Stopped = installed == nil
	objects := slices.Concat([]runtime.ApplyConfiguration{w.Namespace()}, rights, first.Objects())
	if err := install.Apply(ctx, c.Client, objects...); err != nil {
		return err
	}
	if err := c.applySettings(ctx); err != nil || !first.Stopped {
		return err
	}
	return install.Apply(ctx, c.Client, w.Objects()...)
}

// neededRights lets the controller read ConfigMaps only if a cluster quota counts them.
func (c installer) neededRights(ctx context.Context) ([]runtime.ApplyConfiguration, error) {
	var quotas aaq.ApplicationAwareClusterResourceQuotaList
	if err := c.Client.List(ctx, &quotas); err != nil && !install.Absent(err) {
		return nil, err
	}
	if slices.ContainsFunc(quotas.Items, countsConfigMaps) {
		c.Say("      A cluster quota counts ConfigMaps, so Berth may read all of them.")
		return install.RightsWithConfigMaps(), nil
	}
	return install.Rights(), nil
}

func countsConfigMaps(quota aaq.ApplicationAwareClusterResourceQuota) bool {
	for key := range quota.Spec.Quota.Hard {
		if resource, counted := charge.CountedResource(key); counted && resource == corev1.Resource("configmaps") {
			return true
		}
	}
	return false
}
