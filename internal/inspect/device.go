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
	"github.com/berth-dev/berth/internal/vm"
)

const nodesResource = "nodes"

// errNoDRA is the answer of a cluster that has no DRA.
var errNoDRA = errors.New("this cluster does not serve resource.k8s.io/v1, so it has no DRA devices")

// A sight is as much of a cluster's devices as the caller may see.
type sight struct {
	published device.Published
	claims    []*resourceapi.ResourceClaim
	nodes     []*corev1.Node

	mu sync.Mutex
	// withheld has the resources that the caller may not list.
	withheld []string
}

// see lists one resource into a slice.
func see[T runtime.Object, L runtime.Object](ctx context.Context, s *sight, resource string, list func(context.Context, metav1.ListOptions) (L, error), into *[]T) error {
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

func (s *sight) sees(resources ...string) bool {
	return !slices.ContainsFunc(resources, func(resource string) bool { return slices.Contains(s.withheld, resource) })
}

// catalog returns nil if the caller may not know it.
func (s *sight) catalog() *device.Catalog {
	if !s.sees(device.Classes.Resource, device.Slices.Resource) {
		return nil
	}
	return device.NewCatalog(s.published, nil)
}

func (s *sight) role() string {
	if len(s.withheld) == 0 {
		return ""
	}
	return device.ViewRole
}

func (c *Cluster) seeClasses(ctx context.Context) (*sight, error) {
	s := &sight{}
	return s, see(ctx, s, device.Classes.Resource, c.kube.ResourceV1().DeviceClasses().List, &s.published.Classes)
}

// seeDevices adds all but the classes.
func (c *Cluster) seeDevices(ctx context.Context, s *sight, withNodes bool) error {
	api := c.kube.ResourceV1()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return see(ctx, s, device.Slices.Resource, api.ResourceSlices().List, &s.published.Slices)
	})
	group.Go(func() error {
		return see(ctx, s, device.TaintRules.Resource, api.DeviceTaintRules().List, &s.published.Rules)
	})
	group.Go(func() error {
		return see(ctx, s, device.Claims.Resource, api.ResourceClaims(metav1.NamespaceAll).List, &s.claims)
	})
	if withNodes {
		group.Go(func() error { return see(ctx, s, nodesResource, c.kube.CoreV1().Nodes().List, &s.nodes) })
	}
	return group.Wait()
}

// Devices lists what is published. A caller who may not see all claims gets the holders in one namespace.
func (c *Cluster) Devices(ctx context.Context, namespace string, filter device.Filter) (inventory device.Inventory, err error) {
	s, err := c.seeClasses(ctx)
	if err == nil {
		err = c.seeDevices(ctx, s, false)
	}
	if err == nil && !s.sees(device.Claims.Resource) {
		err = see(ctx, &sight{}, device.Claims.Resource, c.kube.ResourceV1().ResourceClaims(namespace).List, &s.claims)
	}
	if err != nil {
		return inventory, err
	}
	catalog := s.catalog()
	if catalog == nil {
		return inventory, errors.New("you may not list DeviceClasses and ResourceSlices; ask for the ClusterRole " + device.ViewRole)
	}
	if inventory = catalog.Inventory(s.claims, filter); filter.Class != "" && len(inventory.Classes) == 0 {
		return inventory, errors.New(device.Missing("DeviceClass", filter.Class))
	}
	inventory.Withheld, inventory.Role = s.withheld, s.role()
	return inventory, nil
}

// A deviceView answers for the devices of pods, as if some objects existed beside the cluster's.
type deviceView struct {
	*Cluster
	extra []runtime.Object

	// sight is set once the classes are listed, and catalog, if the caller may know it, once all is.
	sight   *sight
	whole   bool
	catalog *device.Catalog
}

// diagnose returns nil for a pod that needs no DRA devices.
func (v *deviceView) diagnose(ctx context.Context, pod *corev1.Pod) (*device.Diagnosis, error) {
	wants := device.WantsOf(pod)
	if wants == nil {
		return nil, nil
	}
	needs, err := v.needs(ctx, pod, wants)
	if err == nil && len(needs) > 0 && !v.whole {
		err = v.seeDevices(ctx, v.sight, true)
		v.sight.published.Slices = overlay(v.sight.published.Slices, v.extra)
		v.whole, v.catalog = true, v.sight.catalog()
	}
	if errors.Is(err, errNoDRA) || err == nil && len(needs) == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s := v.sight
	diagnosis := v.catalog.Diagnose(ctx, device.Question{
		Pod: pod, Needs: needs, Claims: s.claims, KnowsClaims: s.sees(device.Claims.Resource), Nodes: s.nodes, KnowsNodes: s.sees(nodesResource),
	})
	diagnosis.Withheld, diagnosis.Role = s.withheld, s.role()
	return diagnosis, nil
}

// overlay returns some objects that have no namespace, with those of their kind among the extra ones.
func overlay[T metav1.Object](objects []T, extra []runtime.Object) []T {
	for _, object := range extra {
		if typed, same := object.(T); same {
			objects = append(slices.DeleteFunc(objects, func(o T) bool { return o.GetName() == typed.GetName() }), typed)
		}
	}
	return objects
}

func (v *deviceView) needs(ctx context.Context, pod *corev1.Pod, wants *device.Wants) (needs []device.Need, err error) {
	if v.sight == nil {
		s, err := v.seeClasses(ctx)
		if err != nil {
			return nil, err
		}
		v.sight, s.published.Classes = s, overlay(s.published.Classes, v.extra)
	}
	for _, use := range wants.Uses {
		need, err := v.need(ctx, pod.Namespace, use)
		if err != nil {
			return nil, err
		}
		if use.Name == device.ExtendedUse && (need.Object == nil || need.Object.Status.Allocation == nil) {
			requests := device.NewCatalog(device.Published{Classes: v.sight.published.Classes}, nil).Backed(wants)
			// Every launcher asks for KubeVirt's own extended resources, which no class backs.
			if len(requests) == 0 && (v.sight.sees(device.Classes.Resource) || vm.LauncherOf(pod) != nil) {
				continue
			}
			need = device.Need{Name: use.Name, Object: &resourceapi.ResourceClaim{Spec: resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{Requests: requests}}}}
		}
		needs = append(needs, need)
	}
	return needs, nil
}

// need finds the claim of a use or, until it is made, the template. It has neither an object nor a
// problem if the caller may not read them.
func (v *deviceView) need(ctx context.Context, namespace string, use device.Use) (need device.Need, err error) {
	api := v.kube.ResourceV1()
	need = device.Need{Name: use.Name, Claim: use.Claim, Template: use.Template}
	missing := device.Missing("ResourceClaim", use.Claim)
	if use.Claim != "" {
		need.Object, err = fetch(ctx, v.extra, namespace, use.Claim, api.ResourceClaims(namespace).Get)
	}
	if use.Template != "" && (use.Claim == "" || apierrors.IsNotFound(err)) {
		var template *resourceapi.ResourceClaimTemplate
		need.Claim, missing = "", device.Missing("ResourceClaimTemplate", use.Template)
		if template, err = fetch(ctx, v.extra, namespace, use.Template, api.ResourceClaimTemplates(namespace).Get); err == nil {
			need.Object = &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: use.Name}, Spec: template.Spec.Spec}
		}
	}
	if apierrors.IsNotFound(err) {
		need.Problem = missing
	} else if !apierrors.IsForbidden(err) {
		return need, err
	}
	return need, nil
}

// fetch returns an extra object of a name, or else the cluster's. After an error it returns nil.
func fetch[T metav1.Object](ctx context.Context, extra []runtime.Object, namespace, name string, get func(context.Context, string, metav1.GetOptions) (T, error)) (found T, _ error) {
	for _, object := range extra {
		if typed, same := object.(T); same && typed.GetNamespace() == namespace && typed.GetName() == name {
			return typed, nil
		}
	}
	stored, err := get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return found, err
	}
	return stored, nil
}
