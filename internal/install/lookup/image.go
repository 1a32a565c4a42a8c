package lookup

import (
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
)

// InstalledImage returns the controller's image, or nothing unless an installation has run to its end. It also
// returns the name of the client certificate that the webhooks require, or nothing.
// It takes one round trip: its three requests go together, and need no discovery.
func InstalledImage(ctx context.Context, kube kubernetes.Interface) (image, clientName string, _ error) {
	var (
		deployment *appsv1.Deployment
		agent      *appsv1.DaemonSet
		objects    aaq.AAQList
		reads      errgroup.Group
	)
	reads.Go(func() (err error) {
		deployment, err = kube.AppsV1().Deployments(install.Namespace).Get(ctx, install.Controller, metav1.GetOptions{})
		return err
	})
	reads.Go(func() error {
		data, err := kube.Discovery().RESTClient().Get().AbsPath("/apis", aaq.SchemeGroupVersion.String(), "aaqs").DoRaw(ctx)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, &objects)
	})
	reads.Go(func() error {
		found, err := kube.AppsV1().DaemonSets(install.AgentNamespace).Get(ctx, install.Agent, metav1.GetOptions{})
		if err == nil {
			agent = found
		}
		return client.IgnoreNotFound(err)
	})
	if err := reads.Wait(); apierrors.IsNotFound(err) {
		return "", "", nil
	} else if err != nil {
		return "", "", err
	}
	workload := install.WorkloadOf(deployment)
	clientName = workload.Network.ClientName
	// The object is made last, and gets its status from the leader.
	if !slices.ContainsFunc(objects.Items, func(object aaq.AAQ) bool { return object.Status.Phase != "" }) {
		return "", clientName, nil
	}
	// An agent is upgraded after the controller.
	if w, _ := install.AgentOf(agent); agent != nil && w.Image != workload.Image {
		return "", clientName, nil
	}
	return workload.Image, clientName, nil
}
