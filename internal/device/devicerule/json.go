package devicerule

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/json"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// Unmarshal reads JSON as the API server does, and words its errors for somebody who has written YAML. It
// returns unknown and repeated fields apart.
func Unmarshal[T berth.DeviceRule | berth.DeviceConfig](data []byte, into *T) (unknown []error, err error) {
	unknown, err = json.UnmarshalStrict(data, into)
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return nil, errors.New("spec.capacity has a value that is no quantity, such as 8Gi or 500m")
	}
	wrong, is := errors.AsType[*stdjson.UnmarshalTypeError](err)
	if !is {
		return unknown, err
	}
	wanted := "a whole number"
	switch wrong.Type.Kind() {
	case reflect.String:
		wanted = "a string, in quotes"
	case reflect.Bool:
		wanted = "true or false"
	case reflect.Slice:
		wanted = "a list"
	case reflect.Struct, reflect.Map:
		wanted = "a map, such as {name: value}"
	}
	if wrong.Type == reflect.TypeFor[berth.Attribute]() {
		wanted = "a value with its type, such as {int: 3}"
	}
	at := strings.TrimPrefix(wrong.Field, "DeviceSettings.")
	return nil, fmt.Errorf("%[1]s needs %[3]s, where it has a value of type %[2]s", cmp.Or(at, "it"), wrong.Value, wanted)
}
