package specs

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// An annotationCheck returns the mistake in the value of an annotation, or nil.
type annotationCheck func(path *field.Path, value string) *field.Error

// annotationChecks has every annotation that changes what a quota does.
var annotationChecks = map[string]annotationCheck{
	aaq.OrderAnnotation:           oneOf(aaq.OrderFair, aaq.OrderBestEffort, aaq.OrderStrict),
	aaq.RequireRequestsAnnotation: oneOf("false", "true"),
	aaq.MaxWaitingAnnotation:      wholeNumber,
	aaq.ReserveAfterAnnotation:    durationFrom(0),
	aaq.GangTimeoutAnnotation:     durationFrom(time.Second),
	aaq.WeightAnnotation:          validWeight,
	aaq.HalfLifeAnnotation:        durationFrom(time.Second),
	aaq.MinimumRunAnnotation:      durationFrom(0),
}

const settingPrefix = "berth.dev/"

// The defaults of the annotations that are durations.
const (
	DefaultReserveAfter = time.Hour
	DefaultGangTimeout  = 15 * time.Minute
	DefaultMinimumRun   = 10 * time.Minute
)

// longestDuration keeps sums of times far from overflowing.
const longestDuration = 365 * 24 * time.Hour

func durationFrom(shortest time.Duration) annotationCheck {
	return func(path *field.Path, value string) *field.Error {
		if durationOr(value, -1) >= shortest {
			return nil
		}
		return field.Invalid(path, value, fmt.Sprintf("must be a duration from %s to 8760h, such as 90s, 30m or 24h", shortest))
	}
}

// durationOr returns the fallback for a value that is not set or not valid.
func durationOr(value string, fallback time.Duration) time.Duration {
	duration, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(value)))
	if err != nil || duration < 0 || duration > longestDuration {
		return fallback
	}
	return duration
}

// OrderNames has the value of the annotation for each order.
var OrderNames = map[ledger.Order]string{ledger.Fair: aaq.OrderFair, ledger.BestEffort: aaq.OrderBestEffort, ledger.Strict: aaq.OrderStrict}

func order(annotations map[string]string) ledger.Order {
	for order, name := range OrderNames {
		if strings.EqualFold(annotations[aaq.OrderAnnotation], name) {
			return order
		}
	}
	return ledger.Fair
}

func oneOf(allowed ...string) annotationCheck {
	return func(path *field.Path, value string) *field.Error {
		if slices.Contains(allowed, strings.ToLower(value)) {
			return nil
		}
		return field.NotSupported(path, value, allowed)
	}
}

func validWeight(path *field.Path, value string) *field.Error {
	if weight(value) > 0 {
		return nil
	}
	return field.Invalid(path, value, "must be a number from 0.001 to 1000000, such as 2 or 0.5")
}

// weight returns zero for a value that is not set or not valid.
func weight(value string) float64 {
	if number, err := strconv.ParseFloat(strings.TrimSpace(value), 64); err == nil && number >= 0.001 && number <= 1e6 {
		return number
	}
	return 0
}

func wholeNumber(path *field.Path, value string) *field.Error {
	if _, valid := parseWholeNumber(value); valid {
		return nil
	}
	return field.Invalid(path, value, "must be a whole number from 0 up, such as 1000")
}

// parseWholeNumber accepts only digits. A number too large for an int is read as the largest int.
func parseWholeNumber(text string) (number int, valid bool) {
	if text == "" || strings.Trim(text, "0123456789") != "" {
		return 0, false
	}
	number, err := strconv.Atoi(text)
	if err != nil {
		return math.MaxInt, true
	}
	return number, true
}

func validateAnnotations(annotations map[string]string) (errs field.ErrorList) {
	for name, check := range annotationChecks {
		value, set := annotations[name]
		if !set {
			continue
		}
		if err := check(field.NewPath("metadata", "annotations").Key(name), value); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// Annotations returns those of a quota's annotations that change what it does.
func Annotations(object metav1.Object) map[string]string {
	kept := map[string]string{}
	for name := range annotationChecks {
		if value, set := object.GetAnnotations()[name]; set {
			kept[name] = value
		}
	}
	return kept
}

// IgnoredSettings returns a warning for each annotation or label of a quota that looks like a setting, and has no effect.
func IgnoredSettings(quota metav1.Object) (warnings []string) {
	_, ofNamespace := quota.(*aaq.ApplicationAwareResourceQuota)
	for _, name := range slices.Sorted(maps.Keys(quota.GetAnnotations())) {
		switch {
		case strings.HasPrefix(name, settingPrefix) && annotationChecks[name] == nil:
			warnings = append(warnings, fmt.Sprintf("The annotation %.100q has no effect. A quota has these: %s.",
				name, strings.Join(slices.Sorted(maps.Keys(annotationChecks)), ", ")))
		case ofNamespace && (name == aaq.HalfLifeAnnotation || name == aaq.MinimumRunAnnotation):
			warnings = append(warnings, "The annotation "+name+" has no effect here. Put it on the cluster quota that the teams share.")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(annotationChecks)) {
		if _, set := quota.GetLabels()[name]; set {
			warnings = append(warnings, "The label "+name+" has no effect. Make it an annotation.")
		}
	}
	return warnings
}

// MaxWaiting returns the most pods that a quota lets wait in each of its namespaces. A value that is
// not valid, which can only have been stored without Berth's admission, counts as not set.
func MaxWaiting(quota metav1.Object) (limit int, set bool) {
	return parseWholeNumber(quota.GetAnnotations()[aaq.MaxWaitingAnnotation])
}

// GangTimeout returns the lowest gang timeout that some quotas set, or the default.
func GangTimeout(quotas iter.Seq2[ledger.QuotaID, metav1.Object]) time.Duration {
	var lowest time.Duration
	for _, quota := range quotas {
		if timeout := durationOr(quota.GetAnnotations()[aaq.GangTimeoutAnnotation], 0); timeout > 0 && (lowest == 0 || timeout < lowest) {
			lowest = timeout
		}
	}
	return cmp.Or(lowest, DefaultGangTimeout)
}
