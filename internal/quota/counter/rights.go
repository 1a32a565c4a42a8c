package counter

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/quota/engine"
)

// CheckRights refuses resources that Berth has no right to watch, since it could never admit one of their objects.
// The service account is Berth's own. If the API server gives no answer, the error is engine.ErrTryAgain.
func (c *Counters) CheckRights(ctx context.Context, resources []schema.GroupResource, serviceAccount types.NamespacedName) error {
	for _, resource := range resources {
		for _, verb := range []string{"list", "watch"} {
			review, err := c.env.Kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{
					ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: resource.Group, Resource: resource.Resource},
				},
			}, metav1.CreateOptions{})
			if err != nil {
				return fmt.Errorf("cannot tell whether Berth may count %s; %w: %w", resource, engine.ErrTryAgain, err)
			}
			if !review.Status.Allowed {
				return c.missingRight(resource, serviceAccount)
			}
		}
	}
	return nil
}

func (c *Counters) missingRight(resource schema.GroupResource, account types.NamespacedName) error {
	if _, err := c.env.Served(resource); meta.IsNoMatchError(err) {
		return fmt.Errorf("spec.quota.hard: the cluster has no resource %s in its namespaces. "+
			"A key names the plural and the group, as count/deployments.apps does. "+
			"If its CRD is still to come, first let the service account %s list and watch it", resource, account)
	}
	return fmt.Errorf("spec.quota.hard: Berth has no right to count %[1]s. %[4]s To give it that right: "+
		"kubectl create clusterrole berth-count-%[1]s --verb=list,watch --resource=%[1]s && "+
		"kubectl create clusterrolebinding berth-count-%[1]s --clusterrole=berth-count-%[1]s --serviceaccount=%[2]s:%[3]s",
		resource, account.Namespace, account.Name, meaningOfGrant(resource))
}

// meaningOfGrant says what an administrator gives away with the right to count a resource.
func meaningOfGrant(resource schema.GroupResource) string {
	const instead = "A quota in each namespace can count them with no such right."
	if resource == corev1.Resource("secrets") {
		return "The right to list them lets Berth's account, and whoever gets its token, read every Secret in the cluster, " +
			"with the passwords, keys and service account tokens in them. That can amount to being a cluster administrator. " + instead
	}
	return "The right to list them lets Berth's account read all of them in full, in every namespace. " + instead
}
