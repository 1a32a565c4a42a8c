package inspect

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// OverNativeQuota is the reason of a planned pod that a native ResourceQuota would refuse to have created.
const OverNativeQuota ledger.Kind = "OverNativeQuota"

// judgeByNativeQuotas adds to the verdict on a planned pod what the native ResourceQuotas of its namespace
// would do to it. One that has room for this pod is named too, since it may refuse the next of a workload.
func (c *Cluster) judgeByNativeQuotas(ctx context.Context, planned *corev1.Pod, verdict *Pod) error {
	natives, err := c.kube.CoreV1().ResourceQuotas(planned.Namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return nil // Berth's own quotas can be explained without them.
	} else if err != nil {
		return err
	}
	cost := charge.Pod(planned).Cost
	for _, native := range natives.Items {
		if covers := charge.Covers(native.Spec); covers != nil && !covers(cost.Scope) {
			continue
		}
		var asked []corev1.ResourceName
		for _, name := range specs.NativePodKeys(&native) {
			key, hard := ledger.Key(name), charge.Amount(native.Spec.Hard[name])
			ask, free := cost.Price.Of(key), hard.Minus(charge.Amount(native.Status.Used[name]))
			if !ask.IsZero() || charge.IsDeviceKey(name) && len(planned.Spec.ResourceClaims) > 0 {
				asked = append(asked, name)
			}
			if ask.Exceeds(free) && verdict.Reason != OverNativeQuota {
				verdict.Reason, verdict.Message = OverNativeQuota, fmt.Sprintf("ResourceQuota %s: asks %s %s, %s of %s free",
					native.Name, charge.Format(key, ask), key, charge.Format(key, free), charge.Format(key, hard))
			}
		}
		if len(asked) > 0 {
			verdict.Warnings = append(verdict.Warnings, specs.NativeConflict(&native, asked))
		}
	}
	return nil
}
