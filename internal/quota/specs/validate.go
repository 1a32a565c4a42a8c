package specs

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"
	corevalidation "k8s.io/kubernetes/pkg/apis/core/validation"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

var specPath = field.NewPath("spec")

// MaxKeys keeps a quota, with its status, under the size that etcd takes even if every key is as long as a key can be.
const MaxKeys = 256

// ParseNamespaceQuota decodes a namespace quota from JSON, and refuses what native quota would. If the
// quota replaces one that has more than MaxKeys, which is given as old, it may have as many.
func ParseNamespaceQuota(data, old []byte) (*aaq.ApplicationAwareResourceQuota, error) {
	object := &aaq.ApplicationAwareResourceQuota{}
	if err := decodeQuota(data, old, object); err != nil {
		return nil, err
	}
	return object, summarize(slices.Concat(
		validateQuota(object.Annotations, object.Spec.ResourceQuotaSpec, specPath),
		validateGuaranteed(object.Spec.Guaranteed, object.Spec.ResourceQuotaSpec),
		validateNodeSelector(object.Spec.NodeSelector, object.Spec.Hard, specPath.Child("hard")),
	))
}

// ParseClusterQuota is ParseNamespaceQuota for a cluster quota, whose selector it checks too.
func ParseClusterQuota(data, old []byte) (*aaq.ApplicationAwareClusterResourceQuota, error) {
	object := &aaq.ApplicationAwareClusterResourceQuota{}
	if err := decodeQuota(data, old, object); err != nil {
		return nil, err
	}
	selector, path := object.Spec.Selector, specPath.Child("selector")
	return object, summarize(slices.Concat(
		validateQuota(object.Annotations, object.Spec.Quota, specPath.Child("quota")),
		validateGuaranteed(object.Spec.Guaranteed, object.Spec.Quota),
		validateNodeSelector(object.Spec.NodeSelector, object.Spec.Quota.Hard, specPath.Child("quota", "hard")),
		metavalidation.ValidateLabelSelector(selector.LabelSelector, metavalidation.LabelSelectorValidationOptions{}, path.Child("labels")),
		apivalidation.ValidateAnnotations(selector.AnnotationSelector, path.Child("annotations")),
	))
}

func validateQuota(annotations map[string]string, spec corev1.ResourceQuotaSpec, path *field.Path) field.ErrorList {
	errs := validateAnnotations(annotations)
	var native core.ResourceQuotaSpec
	if err := coreconversion.Convert_v1_ResourceQuotaSpec_To_core_ResourceQuotaSpec(&spec, &native, nil); err != nil {
		return append(errs, field.InternalError(path, err))
	}
	return append(errs, corevalidation.ValidateResourceQuotaSpec(&native, path)...)
}

type limitsText struct {
	Hard map[string]charge.Text `json:"hard"`
}

// quotaText has the limits of either kind of quota.
type quotaText struct {
	Spec struct {
		limitsText
		Quota      limitsText             `json:"quota"`
		Guaranteed map[string]charge.Text `json:"guaranteed"`
	} `json:"spec"`
}

// decodeQuota reads the limits as text first, because a failure to decode one would not name it.
func decodeQuota(data, old []byte, into charge.Stored) error {
	var text, before quotaText
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	_ = json.Unmarshal(old, &before) // a new quota has none
	if err := summarize(slices.Concat(
		validateLimits(text.Spec.Hard, before.Spec.Hard, specPath.Child("hard")),
		validateLimits(text.Spec.Quota.Hard, before.Spec.Quota.Hard, specPath.Child("quota", "hard")),
		validateLimits(text.Spec.Guaranteed, nil, specPath.Child("guaranteed")),
	)); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func validateLimits(hard, before map[string]charge.Text, path *field.Path) (errs field.ErrorList) {
	if len(hard) > max(MaxKeys, len(before)) {
		return field.ErrorList{field.TooMany(path, len(hard), MaxKeys)}
	}
	for key, text := range hard {
		if len(text) > charge.MaxTextLength {
			errs = append(errs, field.TooLong(path.Key(key), text, charge.MaxTextLength))
		} else if quantity, err := text.Parse(); err != nil {
			errs = append(errs, field.Invalid(path.Key(key), text, err.Error()))
		} else if charge.Amount(quantity).Exceeds(ledger.Units(charge.MaxUnits)) {
			errs = append(errs, field.Invalid(path.Key(key), text, "must be less than 8Ei"))
		}
	}
	return errs
}

func summarize(errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return cmp.Compare(a.Field, b.Field) })
	return errs.ToAggregate()
}
