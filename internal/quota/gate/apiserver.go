package gate

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// apiServer implements engine.API.
type apiServer struct{ Options }

// fieldManager goes with each write that a deposed leader must not make.
func (s apiServer) fieldManager() string { return fmt.Sprint(contract.TermPrefix, s.Term) }

func (s apiServer) Version(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (ledger.Version, error) {
	objects := s.Metadata.Resource(resource).Namespace(namespace)
	switch resource {
	case contract.Namespaces, contract.AAQs, contract.Quotas, contract.ClusterQuotas, vm.Instances:
		stored, err := objects.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return ledger.Version{}, client.IgnoreNotFound(err)
		}
		return charge.Version(stored), nil
	default:
		// Berth may list what it counts, but has no right to get it.
		stored, err := objects.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()})
		if err != nil || len(stored.Items) == 0 {
			return ledger.Version{}, client.IgnoreNotFound(err)
		}
		return charge.Version(&stored.Items[0]), nil
	}
}

func (s apiServer) Generations(ctx context.Context, resource schema.GroupVersionResource) (map[types.UID]int64, error) {
	stored, err := s.Metadata.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	generations := map[types.UID]int64{}
	for _, object := range stored.Items {
		generations[object.UID] = object.Generation
	}
	return generations, nil
}

func (s apiServer) PatchPod(ctx context.Context, id ledger.ID, patch []byte, dryRun bool) error {
	request := s.Releases.Patch(types.MergePatchType).
		Namespace(id.Namespace).Resource(charge.Pods).Name(id.Name).Param("fieldManager", s.fieldManager()).Body(patch).
		MaxRetries(0) // a hidden retry would hide an attempt whose outcome is unknown
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return request.Do(ctx).Error()
}

func (s apiServer) PatchPodMetadata(ctx context.Context, id ledger.ID, patch []byte) error {
	_, err := s.Metadata.Resource(contract.Pods).Namespace(id.Namespace).
		Patch(ctx, id.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: s.fieldManager()})
	return err
}

func (s apiServer) EvictPod(ctx context.Context, id ledger.ID, version ledger.Version, dryRun bool) error {
	eviction := &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name}, DeleteOptions: &metav1.DeleteOptions{Preconditions: preconditions(version)},
	}
	request := s.Kube.PolicyV1().RESTClient().Post().AbsPath("/api/v1").
		Namespace(id.Namespace).Resource(charge.Pods).Name(id.Name).SubResource("eviction").Param("fieldManager", s.fieldManager()).Body(eviction).
		MaxRetries(0) // a disruption budget refuses with the code that has a client try again
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return request.Do(ctx).Error()
}

func preconditions(version ledger.Version) *metav1.Preconditions {
	wanted := metav1.NewUIDPreconditions(version.UID)
	if version.Revision > 0 {
		wanted.ResourceVersion = new(strconv.FormatUint(version.Revision, 10))
	}
	return wanted
}

func (s apiServer) CreateEvent(ctx context.Context, event *corev1.Event) error {
	_, err := s.Kube.CoreV1().Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
	return err
}

func (s apiServer) DeletePod(ctx context.Context, id ledger.ID, version ledger.Version) error {
	return s.Kube.CoreV1().Pods(id.Namespace).Delete(ctx, id.Name, metav1.DeleteOptions{Preconditions: preconditions(version)})
}

func (s apiServer) Patch(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, patch []byte) error {
	options := metav1.PatchOptions{FieldManager: s.fieldManager()}
	_, err := s.Metadata.Resource(resource).Namespace(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	return err
}

func (s apiServer) ListPods(ctx context.Context, namespace string, visit func(*corev1.Pod)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return s.Kube.CoreV1().Pods(namespace).List(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(pod runtime.Object) error {
		visit(pod.(*corev1.Pod))
		return nil
	})
}
