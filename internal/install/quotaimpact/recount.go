package quotaimpact

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// A recount is the use of some quotas as this program's controller would work it out.
type recount struct {
	ledger *ledger.Ledger
	// gated has the gated namespaces, and withMachines those that have a virtual machine, running or not.
	gated, withMachines sets.Set[string]

	instances map[types.UID]*vm.Instance
	rules     vm.Rules
	catalog   *device.Catalog
	// claims has the price of each allocated ResourceClaim.
	claims map[types.NamespacedName]ledger.Price
}

// recountUsage reads all that the quotas count.
func recountUsage(ctx context.Context, c client.Client, quotas []lookup.Quota, settings specs.Settings) (*recount, error) {
	r := &recount{
		ledger: ledger.New(), gated: sets.New[string](), withMachines: sets.New[string](),
		instances: map[types.UID]*vm.Instance{}, rules: vm.Rules{Mode: settings.VMMode}, claims: map[types.NamespacedName]ledger.Price{},
	}
	clusterQuotas := slices.DeleteFunc(slices.Clone(quotas), func(q lookup.Quota) bool { return !q.ID.IsCluster() })
	for _, quota := range quotas {
		r.ledger.SetQuota(quota.Quota)
	}
	if err := lookup.Each(ctx, c, &corev1.NamespaceList{}, func(namespace *corev1.Namespace) {
		var memberOf []string
		for _, quota := range clusterQuotas {
			if quota.Selects(namespace) {
				memberOf = append(memberOf, quota.ID.Name)
			}
		}
		r.ledger.SetNamespace(namespace.Name, settings.Gated(namespace), memberOf)
		if settings.Gated(namespace) {
			r.gated.Insert(namespace.Name)
		}
	}); err != nil {
		return nil, err
	}
	for _, read := range []func(context.Context, client.Client) error{r.readMachines, r.readClaims, r.readPods} {
		if err := read(ctx, c); err != nil {
			return nil, err
		}
	}
	return r, r.readCounted(ctx, c, clusterQuotas)
}

func (r *recount) readMachines(ctx context.Context, c client.Client) error {
	if r.rules.Mode == aaq.IgnoreVmiCalculator {
		return nil
	}
	for kind, visit := range map[string]func(*unstructured.Unstructured){
		"VirtualMachine": func(machine *unstructured.Unstructured) { r.withMachines.Insert(machine.GetNamespace()) },
		"VirtualMachineInstance": func(object *unstructured.Unstructured) {
			r.withMachines.Insert(object.GetNamespace())
			if instance := vm.ReadInstance(object); instance.Problem == "" {
				r.instances[object.GetUID()] = instance
			}
		},
		"KubeVirt": func(object *unstructured.Unstructured) {
			r.rules.Platform, _ = vm.ReadPlatform(object) // The controller too goes by what it can read.
		},
	} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(vm.Instances.GroupVersion().WithKind(kind + "List"))
		if err := lookup.Each(ctx, c, list, visit); err != nil {
			return err
		}
	}
	return nil
}

func (r *recount) readClaims(ctx context.Context, c client.Client) error {
	var published device.Published
	if err := lookup.Each(ctx, c, &resourceapi.DeviceClassList{}, func(class *resourceapi.DeviceClass) {
		published.Classes = append(published.Classes, class)
	}); err != nil {
		return err
	}
	if err := lookup.Each(ctx, c, &resourceapi.ResourceSliceList{}, func(slice *resourceapi.ResourceSlice) {
		published.Slices = append(published.Slices, slice)
	}); err != nil {
		return err
	}
	r.catalog = device.NewCatalog(published, nil)
	return lookup.Each(ctx, c, &resourceapi.ResourceClaimList{}, func(stored *resourceapi.ResourceClaim) {
		if claim := device.ReadClaim(stored); claim.Allocated {
			r.claims[client.ObjectKeyFromObject(stored)], _ = r.catalog.PriceAllocation(claim)
		}
	})
}

func (r *recount) readPods(ctx context.Context, c client.Client) error {
	launchers := map[types.UID][]*corev1.Pod{}
	err := lookup.Each(ctx, c, &corev1.PodList{}, func(pod *corev1.Pod) {
		if len(pod.Spec.SchedulingGates) > 0 || !r.ledger.Limited(pod.Namespace) {
			return
		}
		if launcher := vm.LauncherOf(pod); launcher != nil && r.instances[launcher.UID] != nil {
			pod.ManagedFields = nil
			launchers[launcher.UID] = append(launchers[launcher.UID], pod)
		} else {
			r.observe([]*corev1.Pod{pod}, nil)
		}
	})
	for uid, pods := range launchers {
		r.observe(pods, r.instances[uid])
	}
	return err
}

// observe charges some pods, and the devices that have been allocated to them.
func (r *recount) observe(pods []*corev1.Pod, instance *vm.Instance) {
	for i, object := range price.Stored(pods, instance, r.rules) {
		if wants := device.WantsOf(pods[i]); wants != nil && !charge.Finished(pods[i]) {
			prices := map[string]ledger.Price{}
			for _, use := range wants.Uses {
				price, allocated := r.claims[types.NamespacedName{Namespace: pods[i].Namespace, Name: use.Claim}]
				if allocated {
					prices[use.Claim] = price
				}
				if use.Name == device.ExtendedUse {
					object.Cost.Price = object.Cost.Price.Minus(r.catalog.Covered(wants, price))
				}
			}
			for _, name := range slices.Sorted(maps.Keys(prices)) {
				object.Cost.Claims = append(object.Cost.Claims, ledger.Claim{Name: name, Price: prices[name]})
			}
		}
		r.ledger.Observe(object)
	}
}

// readCounted charges the objects, other than pods, that the cluster quotas count.
func (r *recount) readCounted(ctx context.Context, c client.Client, clusterQuotas []lookup.Quota) error {
	counted := sets.New[schema.GroupResource]()
	for _, quota := range clusterQuotas {
		for key := range quota.Spec.Hard {
			if resource, found := charge.CountedResource(key); found {
				counted.Insert(resource)
			}
		}
	}
	for resource := range counted {
		var list client.ObjectList
		switch resource {
		case charge.Services:
			list = &corev1.ServiceList{}
		case charge.VolumeClaims:
			list = &corev1.PersistentVolumeClaimList{}
		default:
			kind, err := c.RESTMapper().KindFor(resource.WithVersion(""))
			if install.Absent(err) {
				continue
			} else if err != nil {
				return err
			}
			list = &metav1.PartialObjectMetadataList{}
			list.GetObjectKind().SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		}
		if err := lookup.Each(ctx, c, list, func(object charge.Stored) { r.ledger.Observe(charge.Object(resource, object)) }); err != nil {
			return err
		}
	}
	return nil
}
