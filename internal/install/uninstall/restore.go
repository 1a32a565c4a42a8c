package uninstall

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/quota/contract"
)

// restorePods is for the pods that the controller was about to evict when it stopped. Their Jobs would not count them otherwise.
func (c uninstaller) restorePods(ctx context.Context) error {
	var pods []*metav1.PartialObjectMetadata
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	if err := lookup.Each(ctx, c.Client, list, func(pod *metav1.PartialObjectMetadata) {
		if pod.Annotations[aaq.EvictingAnnotation] == string(pod.UID) && pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}); err != nil {
		return err
	}
	for _, pod := range pods {
		owner := metav1.GetControllerOf(pod)
		ofJob := owner != nil && owner.Kind == "Job" && owner.APIVersion == batchv1.SchemeGroupVersion.String()
		patch := contract.EvictingPod{ResourceVersion: pod.ResourceVersion, OfJob: ofJob}.Restore()
		if err := c.Client.Patch(ctx, &corev1.Pod{ObjectMeta: pod.ObjectMeta}, client.RawPatch(types.StrategicMergePatchType, patch)); err == nil {
			c.Say("      restored: pod %s/%s", pod.Namespace, pod.Name)
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("restore pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return nil
}
