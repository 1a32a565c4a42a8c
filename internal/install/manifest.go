package install

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// Manifest returns all that an installer applies, in order, but the AAQ object.
func (w Workload) Manifest(monitoring bool) ([]runtime.ApplyConfiguration, error) {
	objects, err := CRDs()
	if err != nil {
		return nil, err
	}
	objects = slices.Concat(append(objects, w.Namespace()), Rights(), w.Objects())
	if !monitoring {
		return objects, nil
	}
	more, err := Monitoring()
	return append(objects, more...), err
}

// YAML returns objects as a stream of documents.
func YAML(objects ...runtime.ApplyConfiguration) (stream []byte, err error) {
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return nil, err
		}
		stream = fmt.Appendf(stream, "---\n%s", document)
	}
	return stream, nil
}
