// Package stored reads a spec as the API server keeps it. There a quantity is a string or a number, as
// its author wrote it, and Pulumi refuses to read a number into a string.
package stored

import (
	"github.com/go-viper/mapstructure/v2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// As gives the spec its type. The output is as secret and as known as the spec, and has its dependencies.
func As[Spec any, Output pulumi.Output](spec pulumi.MapOutput) Output {
	return spec.ApplyT(func(fields map[string]any) (Spec, error) {
		var typed Spec
		decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{Result: &typed, TagName: "pulumi", WeaklyTypedInput: true})
		if err != nil {
			return typed, err
		}
		err = decoder.Decode(fields)
		return typed, err
	}).(Output)
}
