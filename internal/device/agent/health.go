//go:build linux

package agent

import (
	"context"
	"time"

	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// WatchHealthStatus tells the kubelet how the prepared devices are, which it shows in their pods' status.
func (a *agent) WatchHealthStatus(ctx context.Context, reports chan<- kubeletplugin.DeviceHealthReport) error {
	for tick := time.Tick(interval); ; <-tick {
		select {
		case <-ctx.Done():
			return nil
		case reports <- a.health():
		}
	}
}

func (a *agent) health() (report kubeletplugin.DeviceHealthReport) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for c, g := range a.grants() {
		health := kubeletplugin.DeviceHealth{PoolName: a.Node, DeviceName: g.Share, Health: kubeletplugin.HealthStatusHealthy, LastUpdated: time.Now()}
		if status := a.statusOf(c, g); status.reason == berth.ReasonVanished {
			health.Health, health.Message = kubeletplugin.HealthStatusUnhealthy, status.message
		}
		report.Devices = append(report.Devices, health)
	}
	return report
}
