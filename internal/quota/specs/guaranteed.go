package specs

import (
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/apis/core"
	corevalidation "k8s.io/kubernetes/pkg/apis/core/validation"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// guaranteedAmounts has each guaranteed key under all of its names, since a cluster quota may limit it under any.
func guaranteedAmounts(guaranteed corev1.ResourceList) ledger.Amounts {
	all := ledger.Amounts{}
	for key, quantity := range guaranteed {
		if charge.IsPodKey(key) {
			for _, alias := range Aliases(key) {
				all.Raise(alias, charge.Amount(quantity))
			}
		}
	}
	return all
}

// Counted returns a list with every key whose use a quota counts. It must not be changed.
func Counted(hard, guaranteed corev1.ResourceList) corev1.ResourceList {
	if len(guaranteed) == 0 {
		return hard
	}
	all := maps.Clone(guaranteed)
	maps.Copy(all, hard)
	return all
}

// IsDevice reports whether a key counts GPUs or other devices, through a device plugin or through DRA.
func IsDevice(key corev1.ResourceName) bool {
	resource, extended := charge.ExtendedResource(key)
	return charge.IsDeviceKey(key) || extended && !vm.IsGuestKey(key) && !strings.HasPrefix(string(resource), corev1.ResourceHugePagesPrefix)
}

// Aliases returns every name of a key, its own included.
func Aliases(key corev1.ResourceName) (names []ledger.Key) {
	amounts := ledger.Amounts{ledger.Key(key): ledger.Units(1)}
	for _, spelling := range vm.Spellings(key) {
		amounts[ledger.Key(spelling)] = ledger.Units(1)
	}
	for _, alias := range charge.AllAliases(amounts) {
		names = append(names, alias.Key)
	}
	return names
}

func validateGuaranteed(guaranteed corev1.ResourceList, limits corev1.ResourceQuotaSpec) (errs field.ErrorList) {
	hard := charge.Amounts(limits.Hard)
	for key, quantity := range guaranteed {
		path := specPath.Child("guaranteed").Key(string(key))
		errs = append(errs, corevalidation.ValidateResourceQuotaResourceName(core.ResourceName(key), path)...)
		errs = append(errs, corevalidation.ValidateResourceQuantityValue(core.ResourceName(key), quantity, path)...)
		if !charge.IsPodKey(key) {
			errs = append(errs, field.Invalid(path, key, "only what makes pods wait can be guaranteed, since Berth deletes no other objects to make room"))
		}
		for _, alias := range Aliases(key) {
			if limit, limited := hard[alias]; limited && charge.Amount(quantity).Exceeds(limit) {
				errs = append(errs, field.Invalid(path, quantity.String(), fmt.Sprintf("must be at most the quota's own hard limit of %s", charge.Format(alias, limit))))
				break
			}
		}
	}
	return errs
}
