package metrics

import (
	_ "embed" // for go:embed
	"fmt"

	"sigs.k8s.io/yaml"
)

var (
	//go:embed rules.yaml
	rules []byte
	//go:embed dashboard.json
	dashboard string
)

// fields stands in for the Prometheus operator's types, whose module would tie Berth to its Kubernetes version.
type fields = map[string]any

// Manifests returns a YAML stream of a ServiceMonitor, a PrometheusRule and a ConfigMap with the dashboard.
// The last two have {{ }} of their own, so the stream must not be run as a template.
func Manifests() ([]byte, error) {
	const operator, nameLabel = "monitoring.coreos.com/v1", "app.kubernetes.io/name"
	var groups fields
	if err := yaml.UnmarshalStrict(rules, &groups); err != nil {
		return nil, fmt.Errorf("read the rules: %w", err)
	}
	named := func(name string, labels fields) fields {
		labels[nameLabel] = "berth"
		return fields{"namespace": "berth-system", "name": name, "labels": labels}
	}

	var stream []byte
	for _, object := range []fields{
		{"apiVersion": operator, "kind": "ServiceMonitor", "metadata": named("berth-controller", fields{}), "spec": fields{
			"selector": fields{"matchLabels": fields{nameLabel: "berth"}},
			"endpoints": []fields{{
				"port": "metrics", "scheme": "https", "tlsConfig": fields{"insecureSkipVerify": true},
				"honorLabels": true, // or the namespace of every quota would be Berth's
			}},
		}},
		{"apiVersion": operator, "kind": "PrometheusRule", "metadata": named("berth", fields{}), "spec": groups},
		{"apiVersion": "v1", "kind": "ConfigMap", "metadata": named("berth-dashboard", fields{"grafana_dashboard": "1"}), "data": fields{"berth.json": dashboard}},
	} {
		document, err := yaml.Marshal(object)
		if err != nil {
			return nil, err
		}
		stream = fmt.Appendf(stream, "---\n%s", document)
	}
	return stream, nil
}
