package install

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/metrics"
)

// monitorSpec is that of the ServiceMonitor. Without honorLabels, the namespace of every quota would be Berth's.
const monitorSpec = `
selector:
  matchLabels: {` + appLabel + `: ` + app + `}
endpoints:
- port: metrics
  scheme: https
  tlsConfig: {insecureSkipVerify: true}
  honorLabels: true
`

// Monitoring returns a ServiceMonitor, a PrometheusRule and a ConfigMap with Grafana's dashboard. The last
// two have {{ }} of their own, so they must not be run as a template.
func Monitoring() ([]runtime.ApplyConfiguration, error) {
	monitor, err := prometheusObject("ServiceMonitor", Controller, monitorSpec)
	if err != nil {
		return nil, err
	}
	rules, err := prometheusObject("PrometheusRule", app, metrics.Rules)
	if err != nil {
		return nil, err
	}
	dashboard := core.ConfigMap("berth-dashboard", Namespace).
		WithLabels(map[string]string{appLabel: app, "grafana_dashboard": "1"}).
		WithData(map[string]string{"berth.json": metrics.Dashboard})
	return []runtime.ApplyConfiguration{monitor, rules, dashboard}, nil
}

// prometheusObject takes a spec in YAML, since the module with the Prometheus operator's types would tie
// Berth to its version of Kubernetes.
func prometheusObject(kind, name, spec string) (runtime.ApplyConfiguration, error) {
	var content map[string]any
	if err := yaml.UnmarshalStrict([]byte(spec), &content); err != nil {
		return nil, fmt.Errorf("read the spec of %s %s: %w", kind, name, err)
	}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": content}}
	object.SetAPIVersion("monitoring.coreos.com/v1")
	object.SetKind(kind)
	object.SetNamespace(Namespace)
	object.SetName(name)
	object.SetLabels(map[string]string{appLabel: app})
	return client.ApplyConfigurationFromUnstructured(object), nil
}
