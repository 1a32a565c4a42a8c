package inspect

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/diagnosis"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// A deviceView answers for the devices of pods, as if some objects existed beside the cluster's.
type deviceView struct {
	*Cluster
	extra []runtime.Object

	// visible is set once the classes are listed, and catalog, if the caller may know it, once all is.
	visible *visibleDevices
	whole   bool
	catalog *device.Catalog
}

// diagnose returns nil for a pod that needs no DRA devices.
func (v *deviceView) diagnose(ctx context.Context, pod *corev1.Pod) (*diagnosis.Result, error) {
	wants := device.WantsOf(pod)
	if wants == nil {
		return nil, nil
	}
	needs, err := v.needs(ctx, pod, wants)
	if err == nil {
		err = v.addFailedCreations(ctx, pod, needs)
	}
	if err == nil && len(needs) > 0 && !v.whole {
		err = v.listDevices(ctx, v.visible, true)
		published := &v.visible.published
		published.Slices, published.Rules = overlay(published.Slices, v.extra), overlay(published.Rules, v.extra)
		v.whole, v.catalog = true, v.visible.catalog()
	}
	if errors.Is(err, errNoDRA) || err == nil && len(needs) == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s := v.visible
	result := diagnosis.Diagnose(ctx, v.catalog, diagnosis.Input{
		Pod: pod, Claims: needs, AllClaims: s.claims, KnowsClaims: s.mayList(device.Claims.Resource),
		Nodes: s.nodes, KnowsNodes: s.mayList(nodesResource),
	})
	result.Withheld, result.Role = s.withheld, s.role()
	return result, nil
}

// overlay returns some objects that have no namespace, with those of their kind among the extra ones.
func overlay[T metav1.Object](objects []T, extra []runtime.Object) []T {
	now := metav1.Now()
	for _, object := range extra {
		typed, same := object.(T)
		if !same {
			continue
		}
		// Of two classes that back one extended resource, the newer counts.
		if i := slices.IndexFunc(objects, func(o T) bool { return o.GetName() == typed.GetName() }); i >= 0 {
			typed.SetCreationTimestamp(objects[i].GetCreationTimestamp())
			objects[i] = typed
		} else {
			typed.SetCreationTimestamp(now)
			objects = append(objects, typed)
		}
	}
	return objects
}

func (v *deviceView) needs(ctx context.Context, pod *corev1.Pod, wants *device.Wants) (needs []diagnosis.Claim, err error) {
	if v.visible == nil {
		s, err := v.listClasses(ctx)
		if err != nil {
			return nil, err
		}
		v.visible, s.published.Classes = s, overlay(s.published.Classes, v.extra)
	}
	for _, use := range wants.Uses {
		need, err := v.need(ctx, pod.Namespace, use)
		if err != nil {
			return nil, err
		}
		if use.Name == device.ExtendedUse && (need.Object == nil || need.Object.Status.Allocation == nil) {
			requests := device.NewCatalog(device.Published{Classes: v.visible.published.Classes}, nil).Backed(wants)
			// Every launcher asks for KubeVirt's own extended resources, which no class backs.
			if len(requests) == 0 && (v.visible.mayList(device.Classes.Resource) || vm.LauncherOf(pod) != nil) {
				continue
			}
			need = diagnosis.Claim{Name: use.Name, Object: &resourceapi.ResourceClaim{Spec: resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{Requests: requests}}}}
		}
		needs = append(needs, need)
	}
	return needs, nil
}

// need finds the claim of a use or, until it is made, the template. It has neither an object nor a
// problem if the caller may not read them.
func (v *deviceView) need(ctx context.Context, namespace string, use device.Use) (need diagnosis.Claim, err error) {
	api := v.kube.ResourceV1()
	need = diagnosis.Claim{Name: use.Name, Claim: use.Claim, Template: use.Template}
	missing := device.Missing("ResourceClaim", use.Claim)
	if use.Claim != "" {
		need.Object, err = v.claim(ctx, namespace, use.Claim)
	} else if use.Template == "" && use.Name != device.ExtendedUse {
		need.Problem = "it names neither a ResourceClaim nor a ResourceClaimTemplate"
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

// claim prefers the cluster's claim to an extra one with the same spec, as it may have its devices already.
func (v *deviceView) claim(ctx context.Context, namespace, name string) (*resourceapi.ResourceClaim, error) {
	get := v.kube.ResourceV1().ResourceClaims(namespace).Get
	claim, err := fetch(ctx, v.extra, namespace, name, get)
	if !slices.Contains(v.extra, runtime.Object(claim)) {
		return claim, err
	}
	if stored, err := get(ctx, name, metav1.GetOptions{}); err == nil && equality.Semantic.DeepEqual(stored.Spec, claim.Spec) {
		return stored, nil
	}
	return &resourceapi.ResourceClaim{ObjectMeta: claim.ObjectMeta, Spec: claim.Spec}, nil // a status is not created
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
