package review

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// shown has the resources of which an answer tells.
var shown = []schema.GroupVersionResource{
	contract.Pods, contract.Quotas, aaq.SchemeGroupVersion.WithResource("applicationawareappliedclusterresourcequotas"),
}

// A caller is a user who asks about one namespace or, if that is empty, about all.
type caller struct {
	user      authenticationv1.UserInfo
	namespace string
}

// missingRight says which right a caller lacks to see the queue that it asks about.
func (r *reviewer) missingRight(ctx context.Context, asker caller) (string, error) {
	for _, resource := range shown {
		allowed, err := r.mayList(ctx, asker.user, resource, asker.namespace)
		switch {
		case err != nil:
			return "", err
		case allowed:
		case asker.namespace == metav1.NamespaceAll:
			return fmt.Sprintf("user %q may not list %s in all namespaces", asker.user.Username, resource.GroupResource()), nil
		default:
			return fmt.Sprintf("user %q may not list %s in namespace %s", asker.user.Username, resource.GroupResource(), asker.namespace), nil
		}
	}
	return "", nil
}

// visibleUnder returns the namespace whose workloads may be named to a caller under a quota, or nothing if those of all may.
func (r *reviewer) visibleUnder(ctx context.Context, asker caller, quota ledger.QuotaID) (string, error) {
	if !quota.IsCluster() {
		return asker.namespace, nil
	}
	everywhere, err := r.mayList(ctx, asker.user, contract.Pods, metav1.NamespaceAll)
	if everywhere {
		return metav1.NamespaceAll, nil
	}
	return asker.namespace, err
}

func (r *reviewer) mayList(ctx context.Context, user authenticationv1.UserInfo, resource schema.GroupVersionResource, namespace string) (bool, error) {
	spec := authorizationv1.SubjectAccessReviewSpec{User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{}}
	for name, values := range user.Extra {
		spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: "list", Group: resource.Group, Version: resource.Version, Resource: resource.Resource,
	}
	review, err := r.env.Kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("cannot check the caller's rights: %w", err)
	}
	return review.Status.Allowed, nil
}
