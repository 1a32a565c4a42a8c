package inspect

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/inventory"
)

const nodesResource = "nodes"

// errNoDRA is the answer of a cluster that has no DRA.
var errNoDRA = errors.New("this cluster does not serve resource.k8s.io/v1, so it has no DRA devices")

// visibleDevices is as much of a cluster's devices as the caller may see.
type visibleDevices struct {
	published device.Published
	claims    []*resourceapi.ResourceClaim
	nodes     []*corev1.Node

	mu sync.Mutex
	// withheld has the resources that the caller may not list.
	withheld []string
}

// listVisible lists one resource into a slice.
func listVisible[T runtime.Object, L runtime.Object](ctx context.Context, s *visibleDevices, resource string, list func(context.Context, metav1.ListOptions) (L, error), into *[]T) error {
	listed, err := list(ctx, metav1.ListOptions{})
	switch {
	case apierrors.IsForbidden(err):
		s.mu.Lock()
		defer s.mu.Unlock()
		s.withheld = append(s.withheld, resource)
		slices.Sort(s.withheld)
		return nil
	case apierrors.IsNotFound(err) && resource == device.TaintRules.Resource:
		return nil
	case apierrors.IsNotFound(err):
		return errNoDRA
	case err != nil:
		return err
	}
	return meta.EachListItem(listed, func(item runtime.Object) error {
		*into = append(*into, item.(T))
		return nil
	})
}

func (s *visibleDevices) mayList(resources ...string) bool {
	return !slices.ContainsFunc(resources, func(resource string) bool { return slices.Contains(s.withheld, resource) })
}

// catalog returns nil if the caller may not know it.
func (s *visibleDevices) catalog() *device.Catalog {
	if !s.mayList(device.Classes.Resource, device.Slices.Resource) {
		return nil
	}
	return device.NewCatalog(s.published, nil)
}

func (s *visibleDevices) role() string {
	if len(s.withheld) == 0 {
		return ""
	}
	return device.ViewRole
}

func (c *Cluster) listClasses(ctx context.Context) (*visibleDevices, error) {
	s := &visibleDevices{}
	return s, listVisible(ctx, s, device.Classes.Resource, c.kube.ResourceV1().DeviceClasses().List, &s.published.Classes)
}

// listDevices adds all but the classes.
func (c *Cluster) listDevices(ctx context.Context, s *visibleDevices, withNodes bool) error {
	api := c.kube.ResourceV1()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return listVisible(ctx, s, device.Slices.Resource, api.ResourceSlices().List, &s.published.Slices)
	})
	group.Go(func() error {
		return listVisible(ctx, s, device.TaintRules.Resource, api.DeviceTaintRules().List, &s.published.Rules)
	})
	group.Go(func() error {
		return listVisible(ctx, s, device.Claims.Resource, api.ResourceClaims(metav1.NamespaceAll).List, &s.claims)
	})
	if withNodes {
		group.Go(func() error { return listVisible(ctx, s, nodesResource, c.kube.CoreV1().Nodes().List, &s.nodes) })
	}
	return group.Wait()
}

// Devices lists what is published. A caller who may not see all claims gets the holders in one namespace.
func (c *Cluster) Devices(ctx context.Context, namespace string, filter inventory.Filter) (listed inventory.Inventory, err error) {
	s, err := c.listClasses(ctx)
	if err == nil {
		err = c.listDevices(ctx, s, false)
	}
	if err == nil && !s.mayList(device.Claims.Resource) {
		err = listVisible(ctx, &visibleDevices{}, device.Claims.Resource, c.kube.ResourceV1().ResourceClaims(namespace).List, &s.claims)
	}
	if err != nil {
		return listed, err
	}
	catalog := s.catalog()
	if catalog == nil {
		return listed, errors.New("you may not list DeviceClasses and ResourceSlices; ask for the ClusterRole " + device.ViewRole)
	}
	listed = inventory.List(catalog, s.claims, filter)
	if filter.Class != "" && len(listed.Classes) == 0 {
		return listed, errors.New(device.Missing("DeviceClass", filter.Class))
	}
	// A node that is gone may have left devices or holds behind, which are still worth showing.
	if filter.Node != "" && len(listed.Devices)+len(listed.Unpublished) == 0 {
		if err := checkExists(ctx, "node", filter.Node, c.kube.CoreV1().Nodes()); err != nil {
			return listed, err
		}
	}
	listed.Withheld, listed.Role = s.withheld, s.role()
	return listed, nil
}
