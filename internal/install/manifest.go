package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/metrics"
)

// Monitoring returns the objects for the Prometheus operator and Grafana.
func Monitoring() (objects []runtime.ApplyConfiguration, err error) {
	stream, err := metrics.Manifests()
	if err != nil {
		return nil, err
	}
	for decoder := yamlstream.NewYAMLToJSONDecoder(bytes.NewReader(stream)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		objects = append(objects, client.ApplyConfigurationFromUnstructured(object))
	}
}

// Manifest returns all that an installer applies, in order, but the AAQ object.
func (w Workload) Manifest(monitoring bool) ([]runtime.ApplyConfiguration, error) {
	objects, err := CRDs()
	if err != nil {
		return nil, err
	}
	objects = append(append(append(objects, OwnNamespace()), Rights()...), w.Objects()...)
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
