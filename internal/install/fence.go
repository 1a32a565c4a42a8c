package install

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	admission "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
)

const termAnnotation = "berth.dev/term"

// ErrDeposed says that the fence has a later term.
var ErrDeposed = errors.New("a later leader has taken over")

// FenceTerm returns the earliest term whose writes are admitted, or zero if there is no fence.
func FenceTerm(ctx context.Context, c client.Client) (int32, error) {
	term, _, err := readFence(ctx, c)
	return term, err
}

func readFence(ctx context.Context, c client.Client) (term int32, resourceVersion string, err error) {
	var stored admissionv1.ValidatingAdmissionPolicy
	if err := c.Get(ctx, client.ObjectKey{Name: fenceName}, &stored); err != nil {
		return 0, "", client.IgnoreNotFound(err)
	}
	parsed, _ := strconv.ParseInt(stored.Annotations[termAnnotation], 10, 32) // one that was edited away is put back
	return int32(parsed), stored.ResourceVersion, nil
}

// RaiseFence has admission refuse the writes of every term before the given one. It never lowers the
// fence, however late it is called. Later terms pass, so a new leader need not wait for its own.
func RaiseFence(ctx context.Context, c client.Client, term int32) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, resourceVersion, err := readFence(ctx, c)
		if err != nil {
			return err
		}
		if stored > term {
			return ErrDeposed
		}
		const manager = `request.options.?fieldManager.orValue("")`
		objects := policy(fenceName, admission.ValidatingAdmissionPolicySpec().
			WithMatchConstraints(admission.MatchResources().
				WithResourceRules(coreRule(admissionv1.Update, charge.Pods), coreRule(admissionv1.Create, evictions)).WithResourceRules(updatesOfOwners()...)).
			WithValidations(forbid(fmt.Sprintf("!%[1]s.startsWith(%[2]q) || int(%[1]s.substring(%[3]d)) >= %[4]d", manager, contract.TermPrefix, len(contract.TermPrefix), term),
				"this write comes from a deposed leader of Berth")))
		fence := objects[0].(*admission.ValidatingAdmissionPolicyApplyConfiguration).WithAnnotations(map[string]string{termAnnotation: fmt.Sprint(term)})
		if resourceVersion != "" {
			fence.WithResourceVersion(resourceVersion)
		}
		return enforce(ctx, c, objects...)
	})
}
