// Package setup has what an administrator does to a cluster: install, check and uninstall Berth, take
// over from AAQ, and release a pod by force. Each can be interrupted and run again.
package setup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/controller/election"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/terms"
)

// A Cluster is one that is being worked on. Make one with Connect.
type Cluster struct {
	client   client.Client
	kube     kubernetes.Interface
	progress io.Writer
}

// Connect makes no request. What is done to the cluster is told to progress.
func Connect(config *rest.Config, progress io.Writer) (c *Cluster, err error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	c = &Cluster{progress: progress}
	if c.client, err = install.NewClient(config); err != nil {
		return nil, err
	}
	c.kube, err = kubernetes.NewForConfig(config)
	return c, err
}

func (c *Cluster) say(format string, args ...any) {
	fmt.Fprintln(c.progress, printers.EscapeTerminal(fmt.Sprintf(format, args...)))
}

// A step is one line of a plan. It is safe to repeat.
type step struct {
	title string
	do    func(context.Context) error
}

func (c *Cluster) show(plan []step) {
	c.say("Plan:")
	for i, s := range plan {
		c.say("%3d. %s", i+1, s.title)
	}
}

func (c *Cluster) run(ctx context.Context, plan []step) error {
	for i, s := range plan {
		c.say("[%d/%d] %s", i+1, len(plan), s.title)
		if err := s.do(ctx); err != nil {
			if ctx.Err() != nil {
				err = fmt.Errorf("%w: %w", context.Cause(ctx), err)
			}
			return fmt.Errorf("step %d: %w\nIt is safe to run the command again, which goes on from here", i+1, err)
		}
	}
	return nil
}

// await repeats a check until it passes. It tells of a failure that lasts, and ends with the last one.
func (c *Cluster) await(ctx context.Context, check func(context.Context) error) error {
	var (
		last  error
		since time.Time
		told  string
	)
	if err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if err == nil || ctx.Err() != nil {
			return err == nil, err
		}
		if last == nil || last.Error() != err.Error() {
			last, since = err, time.Now()
		}
		if err.Error() != told && time.Since(since) > 5*time.Second {
			told = err.Error()
			c.say("      waiting: %s", told)
		}
		return false, nil
	}); err != nil {
		return cmp.Or(last, err)
	}
	return nil
}

// installed goes by the controller's role, which comes before its Deployment and goes after it.
func (c *Cluster) installed(ctx context.Context) (bool, error) {
	roles, err := install.Existing(ctx, c.client, []install.Ref{{Kind: rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), Name: install.Controller}})
	return len(roles) > 0, err
}

// installations returns the AAQ objects, of which there are none without the CRD.
func (c *Cluster) installations(ctx context.Context) ([]aaq.AAQ, error) {
	var list aaq.AAQList
	if err := c.client.List(ctx, &list); err != nil && !install.Absent(err) {
		return nil, err
	}
	return list.Items, nil
}

func (c *Cluster) settings(ctx context.Context) (terms.Settings, error) {
	objects, err := c.installations(ctx)
	if err != nil {
		return terms.Settings{}, err
	}
	return terms.NewSettings(terms.InForce(objects).Spec, install.Namespace)
}

// deployment returns nil if there is none.
func (c *Cluster) deployment(ctx context.Context, namespace, name string) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{}
	if err := c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, d); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return d, nil
}

var scaleToZero = client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":0}}`))

// running returns the pods whose containers may still run. One whose grace period has passed is on a node
// that does not answer.
func (c *Cluster) running(ctx context.Context, namespace string, labels map[string]string) (pods []corev1.Pod, err error) {
	var list corev1.PodList
	err = c.client.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels(labels))
	for _, pod := range list.Items {
		if !podutil.IsPodTerminal(&pod) && (pod.DeletionTimestamp == nil || time.Until(pod.DeletionTimestamp.Time) > -install.Propagation) {
			pods = append(pods, pod)
		}
	}
	return pods, err
}

func (c *Cluster) stopped(ctx context.Context, namespace string, labels map[string]string) error {
	pods, err := c.running(ctx, namespace, labels)
	if len(pods) > 0 {
		return fmt.Errorf("pod %s/%s has not stopped", namespace, pods[0].Name)
	}
	return err
}

// leader returns the holder of the lease, unless it has expired.
func (c *Cluster) leader(ctx context.Context) (string, error) {
	var lease coordinationv1.Lease
	err := c.client.Get(ctx, client.ObjectKey{Namespace: install.Namespace, Name: install.Controller}, &lease)
	if renewed := lease.Spec.RenewTime; renewed == nil || time.Since(renewed.Time) > election.LeaseDuration {
		return "", client.IgnoreNotFound(err)
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}

func refsOf(objects []runtime.ApplyConfiguration) (refs []install.Ref) {
	for _, object := range objects {
		refs = append(refs, install.RefOf(object))
	}
	return refs
}

func (c *Cluster) may(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
	err := c.client.Create(ctx, review)
	return review.Status.Allowed, err
}

// allAdmissionObjects has those of both ways of gating.
func allAdmissionObjects() []install.Ref {
	return install.AdmissionObjects(install.GatingPolicy, install.GatingWebhook)
}
