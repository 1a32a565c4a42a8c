package charge

import (
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	requestsPrefix = corev1.DefaultResourceRequestsPrefix
	limitsPrefix   = "limits."
	// storageClassDomain stands between a storage class and what is counted of it.
	storageClassDomain = ".storageclass.storage.k8s.io/"
)

// ExtendedResource returns the extended resource or the size of huge pages that a key names. Kubernetes
// does not overcommit these, so a pod's request is also its limit. The bare name, the name after
// "requests." and the name after "limits." are therefore three spellings of one key.
func ExtendedResource(key corev1.ResourceName) (resource corev1.ResourceName, found bool) {
	name, isRequest := strings.CutPrefix(string(key), requestsPrefix)
	if !isRequest {
		name = strings.TrimPrefix(name, limitsPrefix)
	}
	domain, _, qualified := strings.Cut(name, "/")
	switch {
	case !qualified:
		found = strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)
	case len(requestsPrefix)+len(domain) > validation.DNS1123SubdomainMaxLength:
		// No pod can ask for such a resource, because its key would not be a valid name.
	case strings.HasPrefix(name, resourceapi.ResourceDeviceClassPrefix):
		found = true
	default:
		found = !strings.HasPrefix(name, countPrefix) && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix) &&
			!strings.Contains(name, storageClassDomain) && !strings.Contains(name, DeviceDomain) && !strings.HasSuffix(name, corev1.ResourceClaimsPerClass)
	}
	return corev1.ResourceName(name), found
}

// spellings returns the keys of an extended resource, with the one that native quota charges first.
func spellings(resource corev1.ResourceName) []ledger.Key {
	// Many pods keep these keys, so they share one copy of each.
	key := func(prefix string) ledger.Key { return unique.Make(ledger.Key(prefix + string(resource))).Value() }
	if strings.HasPrefix(string(resource), limitsPrefix) || strings.HasPrefix(string(resource), requestsPrefix) {
		// The bare name would be read as a key of another resource.
		return []ledger.Key{key(requestsPrefix), key(limitsPrefix)}
	}
	return []ledger.Key{key(requestsPrefix), key(""), key(limitsPrefix)}
}

// AllSpellings returns a price that charges each of its extended resources under every spelling. An amount
// that the price has already is kept, since a sidecar evaluator may give two spellings different amounts.
func AllSpellings(price ledger.Price) ledger.Price {
	var added ledger.Amounts
	for _, charge := range price {
		resource, found := ExtendedResource(corev1.ResourceName(charge.Key))
		if !found {
			continue
		}
		for _, key := range spellings(resource) {
			if !price.Of(key).IsZero() {
				continue
			}
			if added == nil {
				added = ledger.Amounts{}
			}
			added.Raise(key, charge.Amount)
		}
	}
	if added == nil {
		return price
	}
	return price.Plus(ledger.NewPrice(added))
}

// FewestSpellings returns a shorter price from which AllSpellings makes the given one again.
func FewestSpellings(price ledger.Price) ledger.Price {
	return slices.DeleteFunc(slices.Clone(price), func(charge ledger.Charge) bool {
		resource, found := ExtendedResource(corev1.ResourceName(charge.Key))
		if !found {
			return false
		}
		keys := spellings(resource)
		return charge.Key != keys[0] && !slices.ContainsFunc(keys, func(key ledger.Key) bool { return price.Of(key) != charge.Amount })
	})
}

// AllAliases is AllSpellings for amounts that do not come from Kubernetes' evaluators. It also charges cpu, memory and
// ephemeral-storage both with and without "requests.", since a quota may limit either.
func AllAliases(amounts ledger.Amounts) ledger.Price {
	all := ledger.Amounts{}
	maps.Copy(all, amounts)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		bare, request := ledger.Key(name), ledger.Key(requestsPrefix+name)
		all.Raise(bare, all[request])
		all.Raise(request, all[bare])
	}
	return AllSpellings(ledger.NewPrice(all))
}
