package specs

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// NodeLabel returns the label of a quota's nodeSelector, or nothing. Of several, which admission refuses, it returns the first.
func NodeLabel(selector map[string]string) ledger.NodeLabels {
	if len(selector) == 0 {
		return ""
	}
	key := slices.Min(slices.Collect(maps.Keys(selector)))
	return ledger.NewNodeLabels(key + "=" + selector[key])
}

func validateNodeSelector(selector map[string]string, hard corev1.ResourceList, hardPath *field.Path) field.ErrorList {
	path := specPath.Child("nodeSelector")
	switch {
	case len(selector) == 0:
		return nil
	case len(selector) > 1:
		return field.ErrorList{field.Forbidden(path, "may have only one label, since a waiting pod can be kept away from nodes with one label, "+
			"but not from those with two together; give those nodes a label of their own")}
	}
	errs := metavalidation.ValidateLabels(selector, path)
	for key := range hard {
		if !charge.IsPodKey(key) {
			errs = append(errs, field.Forbidden(hardPath.Key(string(key)), "a quota with a nodeSelector limits only what pods use; put this key in another quota"))
		}
	}
	return errs
}
