// Package team has a component that gives a team its place on a cluster: a gated namespace, with its
// quota, its claim templates and access for its members.
package team

import (
	"fmt"
	"maps"
	"slices"

	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	rbacv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/rbac/v1"
	resourcev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/resource/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	aaq "github.com/berth-dev/berth/sdk/pulumi/aaq/v1alpha1"
)

const (
	gatingLabel      = "application-aware-quota/enable-gating"
	weightAnnotation = "berth.dev/weight"
	quotaName        = "team"
)

// Args describe a team. Only Quota or Guaranteed is required.
type Args struct {
	// Namespace is the name of the team's namespace. The default is the component's name.
	Namespace pulumi.StringInput
	// Labels go on the namespace, beside the one that gates it. Cluster quotas select by them.
	Labels pulumi.StringMap
	// Annotations go on the namespace.
	Annotations pulumi.StringMap

	// Quota has the limits and scopes of the namespace's quota, which is named "team".
	Quota aaq.ApplicationAwareResourceQuotaSpecInput
	// Guaranteed is what the team can always get of the cluster quotas that select it. Its keys are added to those of
	// Quota's own guarantee, and take their place where both have one.
	Guaranteed pulumi.StringMapInput
	// Weight is how much the team may use, compared with others under a cluster quota, before it is their turn. The default is 1.
	Weight pulumi.Float64Input
	// QuotaAnnotations go on the quota, such as berth.dev/order.
	QuotaAnnotations pulumi.StringMap

	// ClaimTemplates has the devices that the team's pods can claim, by the name of their template.
	ClaimTemplates map[string]resourcev1.ResourceClaimSpecInput

	// Admins get Kubernetes' admin role in the namespace. No role here can change the quota or the gating.
	Admins rbacv1.SubjectArrayInput
	// Editors get the edit role.
	Editors rbacv1.SubjectArrayInput
	// Viewers get the view role.
	Viewers rbacv1.SubjectArrayInput
}

// A Team is a gated namespace with its quota, claim templates and access.
type Team struct {
	pulumi.ResourceState

	// NamespaceName is known once the quota is enforced, so work that is put there by this name cannot
	// start ahead of the quota.
	NamespaceName pulumi.StringOutput

	Namespace *corev1.Namespace
	Quota     *aaq.ApplicationAwareResourceQuota
	// ClaimTemplates has them by name.
	ClaimTemplates map[string]*resourcev1.ResourceClaimTemplate
	// RoleBindings has one under admin, edit and view, for each of Admins, Editors and Viewers that is given.
	RoleBindings map[string]*rbacv1.RoleBinding
}

// New registers a Team. Its members get access only once the quota is enforced.
func New(ctx *pulumi.Context, name string, args *Args, opts ...pulumi.ResourceOption) (*Team, error) {
	if args == nil || args.Quota == nil && args.Guaranteed == nil {
		return nil, fmt.Errorf("team %q: Quota is required, unless Guaranteed is set", name)
	}
	t := &Team{ClaimTemplates: map[string]*resourcev1.ResourceClaimTemplate{}, RoleBindings: map[string]*rbacv1.RoleBinding{}}
	if err := ctx.RegisterComponentResource("berth:index:Team", name, t, opts...); err != nil {
		return nil, err
	}
	for _, add := range []func(*pulumi.Context, string, *Args) error{t.addNamespace, t.addQuota, t.addClaimTemplates, t.addAccess} {
		if err := add(ctx, name, args); err != nil {
			return nil, fmt.Errorf("team %q: %w", name, err)
		}
	}
	return t, ctx.RegisterResourceOutputs(t, pulumi.Map{"namespaceName": t.NamespaceName})
}

func (t *Team) addNamespace(ctx *pulumi.Context, name string, args *Args) (err error) {
	namespace := args.Namespace
	if namespace == nil {
		namespace = pulumi.String(name)
	}
	labels := pulumi.StringMap{gatingLabel: pulumi.String("true")}
	maps.Copy(labels, args.Labels)
	t.Namespace, err = corev1.NewNamespace(ctx, name, &corev1.NamespaceArgs{
		Metadata: metav1.ObjectMetaArgs{Name: namespace, Labels: labels, Annotations: args.Annotations},
	}, pulumi.Parent(t))
	return err
}

func (t *Team) addQuota(ctx *pulumi.Context, name string, args *Args) (err error) {
	annotations := pulumi.StringMap{"pulumi.com/waitFor": pulumi.String("condition=Enforced")}
	maps.Copy(annotations, args.QuotaAnnotations)
	if args.Weight != nil {
		annotations[weightAnnotation] = pulumi.Sprintf("%g", args.Weight)
	}
	t.Quota, err = aaq.NewApplicationAwareResourceQuota(ctx, name, &aaq.ApplicationAwareResourceQuotaArgs{
		Metadata: metav1.ObjectMetaArgs{Name: pulumi.String(quotaName), Namespace: t.Namespace.Metadata.Name(), Annotations: annotations},
		Spec:     quotaSpec(args),
	}, pulumi.Parent(t))
	if err != nil {
		return err
	}
	t.NamespaceName = t.Quota.Metadata.Namespace().Elem()
	return nil
}

func quotaSpec(args *Args) aaq.ApplicationAwareResourceQuotaSpecInput {
	switch {
	case args.Guaranteed == nil:
		return args.Quota
	case args.Quota == nil:
		return aaq.ApplicationAwareResourceQuotaSpecArgs{Guaranteed: args.Guaranteed}
	}
	parts := pulumi.All(args.Quota.ToApplicationAwareResourceQuotaSpecOutput(), args.Guaranteed.ToStringMapOutput())
	return parts.ApplyT(func(values []any) aaq.ApplicationAwareResourceQuotaSpec {
		spec, guaranteed := values[0].(aaq.ApplicationAwareResourceQuotaSpec), map[string]string{}
		maps.Copy(guaranteed, spec.Guaranteed)
		maps.Copy(guaranteed, values[1].(map[string]string))
		spec.Guaranteed = guaranteed
		return spec
	}).(aaq.ApplicationAwareResourceQuotaSpecOutput)
}

func (t *Team) addClaimTemplates(ctx *pulumi.Context, name string, args *Args) error {
	for _, template := range slices.Sorted(maps.Keys(args.ClaimTemplates)) {
		claim := args.ClaimTemplates[template]
		if claim == nil {
			return fmt.Errorf("claim template %q has no spec", template)
		}
		// No namespace has a slash in its name, so the templates of two teams cannot get one URN.
		// A template's spec cannot change, which the provider does not know.
		registered, err := resourcev1.NewResourceClaimTemplate(ctx, name+"/"+template, &resourcev1.ResourceClaimTemplateArgs{
			Metadata: metav1.ObjectMetaArgs{Name: pulumi.String(template), Namespace: t.NamespaceName},
			Spec:     resourcev1.ResourceClaimTemplateSpecArgs{Spec: claim},
		}, pulumi.Parent(t), pulumi.ReplaceOnChanges([]string{"spec"}), pulumi.DeleteBeforeReplace(true))
		if err != nil {
			return err
		}
		t.ClaimTemplates[template] = registered
	}
	return nil
}

func (t *Team) addAccess(ctx *pulumi.Context, name string, args *Args) error {
	members := map[string]rbacv1.SubjectArrayInput{"admin": args.Admins, "edit": args.Editors, "view": args.Viewers}
	for _, role := range slices.Sorted(maps.Keys(members)) {
		if members[role] == nil {
			continue
		}
		binding, err := rbacv1.NewRoleBinding(ctx, name+"/"+role, &rbacv1.RoleBindingArgs{
			Metadata: metav1.ObjectMetaArgs{Name: pulumi.String("team-" + role), Namespace: t.NamespaceName},
			RoleRef:  rbacv1.RoleRefArgs{ApiGroup: pulumi.String("rbac.authorization.k8s.io"), Kind: pulumi.String("ClusterRole"), Name: pulumi.String(role)},
			Subjects: members[role],
		}, pulumi.Parent(t))
		if err != nil {
			return err
		}
		t.RoleBindings[role] = binding
	}
	return nil
}
