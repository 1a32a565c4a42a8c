package specs

import (
	"math"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// An annotationCheck returns the mistake in the value of an annotation, or nil.
type annotationCheck func(path *field.Path, value string) *field.Error

// annotationChecks has every annotation that changes what a quota does.
var annotationChecks = map[string]annotationCheck{
	aaq.OrderAnnotation:           oneOf(aaq.OrderBestEffort, aaq.OrderStrict),
	aaq.RequireRequestsAnnotation: oneOf("false", "true"),
	aaq.MaxWaitingAnnotation:      wholeNumber,
}

func oneOf(allowed ...string) annotationCheck {
	return func(path *field.Path, value string) *field.Error {
		if slices.Contains(allowed, strings.ToLower(value)) {
			return nil
		}
		return field.NotSupported(path, value, allowed)
	}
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

// MaxWaiting returns the most pods that a quota lets wait in each of its namespaces. A value that is
// not valid, which can only have been stored without Berth's admission, counts as not set.
func MaxWaiting(quota metav1.Object) (limit int, set bool) {
	return parseWholeNumber(quota.GetAnnotations()[aaq.MaxWaitingAnnotation])
}
