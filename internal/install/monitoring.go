package install

import (
	_ "embed" // for go:embed
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// alertRules has the groups of Prometheus rules, in YAML.
//
//go:embed monitoring/rules.yaml
var alertRules string

// dashboard is Grafana's, in JSON.
//
//go:embed monitoring/dashboard.json
var dashboard string

// MetricsReader names the ClusterRole that may read the metrics. It also names the service account that the
// ServiceMonitor scrapes as, and the Secret with that account's token.
const MetricsReader = "berth-metrics"

// monitorSpec is that of the ServiceMonitor. Without honorLabels, the namespace of every quota would be Berth's.
const monitorSpec = `
selector:
  matchLabels: {` + appLabel + `: ` + app + `}
endpoints:
- port: metrics
  scheme: https
  tlsConfig: {insecureSkipVerify: true}
  authorization:
    credentials: {name: ` + MetricsReader + `, key: ` + corev1.ServiceAccountTokenKey + `}
  honorLabels: true
`

// Monitoring returns a ServiceMonitor, a PrometheusRule, a ConfigMap with Grafana's dashboard, and the account
// for the scrapes. The rules and the dashboard have {{ }} of their own, so they must not be run as a template.
func Monitoring() ([]runtime.ApplyConfiguration, error) {
	monitor, err := prometheusObject("ServiceMonitor", Controller, monitorSpec)
	if err != nil {
		return nil, err
	}
	rules, err := prometheusObject("PrometheusRule", app, alertRules)
	if err != nil {
		return nil, err
	}
	dashboard := core.ConfigMap("berth-dashboard", Namespace).
		WithLabels(map[string]string{appLabel: app, "grafana_dashboard": "1"}).
		WithData(map[string]string{"berth.json": dashboard})
	return append([]runtime.ApplyConfiguration{monitor, rules, dashboard}, scrapeAccount()...), nil
}

// scrapeAccount returns an account that may only read metrics. Prometheus' own token would be worth more to
// a thief, and OpenShift's Prometheus refuses a ServiceMonitor that names its file. The Secret comes after
// the account, or Kubernetes would delete it instead of filling it.
func scrapeAccount() []runtime.ApplyConfiguration {
	return []runtime.ApplyConfiguration{
		core.ServiceAccount(MetricsReader, Namespace).WithAutomountServiceAccountToken(false),
		rbac.ClusterRoleBinding(MetricsReader).WithRoleRef(roleRef("ClusterRole", MetricsReader)).WithSubjects(account(Namespace, MetricsReader)),
		core.Secret(MetricsReader, Namespace).WithType(corev1.SecretTypeServiceAccountToken).
			WithAnnotations(map[string]string{corev1.ServiceAccountNameKey: MetricsReader}),
	}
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
