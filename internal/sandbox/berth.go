package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	rbacconfig "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/specs"
)

const installationName = "aaq"

// InstallBerth applies Berth's CRDs and roles and an AAQ object with nothing set, and returns
// how the controller connects. Start does this, and runs the controller, unless the sandbox is bare.
func (s *Sandbox) InstallBerth(ctx context.Context) (*rest.Config, error) {
	// Here a cluster quota can count anything.
	countAll := rbacconfig.ClusterRole("berth-sandbox-count-all").WithRules(
		rbacconfig.PolicyRule().WithAPIGroups(rbacv1.APIGroupAll).WithResources(rbacv1.ResourceAll).WithVerbs("list", "watch"))
	if err := errors.Join(
		install.ApplyCRDs(ctx, s.Client),
		install.Apply(ctx, s.Client, slices.Concat([]runtime.ApplyConfiguration{install.OwnNamespace(), countAll, install.BindToController(*countAll.Name)}, install.Rights())...),
		// A folder that has been used holds the webhooks and the term of a controller which is gone. So is
		// its API server, so no write of that controller can land.
		install.Delete(ctx, s.Client, install.Reign()...),
	); err != nil {
		return nil, fmt.Errorf("install Berth: %w", err)
	}
	if err := await(ctx, "the AAQ object", func() error {
		var existing aaq.AAQList
		if err := s.Client.List(ctx, &existing); err != nil || len(existing.Items) > 0 {
			return err
		}
		return s.Client.Create(ctx, &aaq.AAQ{ObjectMeta: metav1.ObjectMeta{Name: installationName}})
	}); err != nil {
		return nil, err
	}
	return s.configOf(ctx, install.Namespace, install.ServiceAccount, nil)
}

func (s *Sandbox) startBerth(ctx context.Context) (err error) {
	if s.Gating, err = install.ChooseGating(s.options.Gating, s.Client.RESTMapper()); err != nil {
		return err
	}
	config, err := s.InstallBerth(ctx)
	if err != nil {
		return err
	}
	kubeconfig := s.path("credentials", Berth+".kubeconfig")
	if err := writeKubeconfig(kubeconfig, config); err != nil {
		return err
	}
	metrics, err := ReserveAddress(s.life)
	if err != nil {
		return err
	}
	s.MetricsURL = "https://" + metrics + "/metrics"
	return s.spawn(Berth, "--kubeconfig="+kubeconfig, "--gating="+string(s.Gating), "--address="+loopback+":0", "--metrics-address="+metrics, "--sockets-dir="+s.SocketsDir())
}

// AwaitBerth returns once the API server has taken up Berth's roles and admission configuration. It
// loads those some time after they are stored, so the only proof is to try them.
func (s *Sandbox) AwaitBerth(ctx context.Context) error {
	if err := await(ctx, "the tenants' roles", func() error {
		var admin rbacv1.ClusterRole
		if err := s.Client.Get(ctx, client.ObjectKey{Name: "admin"}, &admin); err != nil {
			return err
		}
		return expect(slices.ContainsFunc(admin.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.APIGroups, aaq.GroupName) }), "not aggregated")
	}); err != nil {
		return err
	}
	if err := await(ctx, "Berth's answers about queues", func() error {
		// Only the leader refuses this.
		review := &berth.QueueReview{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: "probe"}}
		review.Spec.NewPod = &berth.NewPod{Requests: map[string]string{"cpu": "none"}}
		return expectDenial(s.Client.Create(ctx, review, client.DryRunAll), "spec.newPod")
	}); err != nil {
		return err
	}
	if err := await(ctx, "Berth's webhooks", func() error {
		quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, GenerateName: "probe-"}}
		quota.Spec.Hard = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("-1")}
		return expectDenial(s.Client.Create(ctx, quota, client.DryRunAll), "spec.hard[pods]")
	}); err != nil {
		return err
	}

	labels, err := s.gatedLabels(ctx)
	if err != nil || labels == nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "sandbox-probe-", Labels: labels}}
	if err := s.Client.Create(ctx, namespace); err != nil {
		return err
	}
	return errors.Join(s.probeGate(ctx, namespace.Name), s.Client.Delete(ctx, namespace))
}

func (s *Sandbox) probeGate(ctx context.Context, namespace string) error {
	return await(ctx, "the gate", func() error {
		// A second gate keeps the pod from being released or scheduled.
		pod := NewPod(namespace, "", nil)
		pod.GenerateName, pod.Spec.SchedulingGates = "probe-", []corev1.PodSchedulingGate{{Name: "berth.dev/probe"}}
		if err := s.Client.Create(ctx, pod); err != nil {
			return err
		}
		ungate := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`))
		return errors.Join(
			expect(charge.HasGate(pod.Spec.SchedulingGates), "a new pod got no gate"),
			expectDenial(s.Client.Patch(ctx, pod, ungate, client.DryRunAll), "only Berth may remove"),
			s.Client.Delete(ctx, pod))
	})
}

// gatedLabels returns labels that get a new namespace gated, or nil if the selector allows none.
func (s *Sandbox) gatedLabels(ctx context.Context) (map[string]string, error) {
	var installations aaq.AAQList
	if err := s.Client.List(ctx, &installations); err != nil {
		return nil, err
	}
	settings, err := specs.NewSettings(specs.InForce(installations.Items).Spec, install.Namespace)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{}
	for _, e := range settings.GatedNamespaces.MatchExpressions {
		switch e.Operator {
		case metav1.LabelSelectorOpExists:
			labels[e.Key] = "true"
		case metav1.LabelSelectorOpIn:
			labels[e.Key] = e.Values[0]
		}
	}
	maps.Copy(labels, settings.GatedNamespaces.MatchLabels)
	if _, byName := labels[corev1.LabelMetadataName]; byName || !settings.Gated(&metav1.ObjectMeta{Labels: labels}) {
		return nil, nil
	}
	return labels, nil
}

func expect(condition bool, otherwise string) error {
	if !condition {
		return errors.New(otherwise)
	}
	return nil
}

func expectDenial(err error, naming string) error {
	return expect(err != nil && strings.Contains(err.Error(), naming), fmt.Sprintf("expected a denial with %q, got: %v", naming, err))
}
