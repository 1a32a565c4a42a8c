package gate_test

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/packaging/version"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// scraper trusts any certificate, as the ServiceMonitor does.
var scraper = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}

// askMetrics calls the metrics' port with a bearer token, unless that is empty.
func (w *world) askMetrics(path, token string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, "https://"+w.metrics+path, nil)
	if err != nil {
		return nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return scraper.Do(request)
}

func (w *world) scrape() (samples model.Vector) {
	w.Helper()
	response, err := w.askMetrics("/metrics", w.Config.BearerToken)
	w.Must(err)
	defer response.Body.Close()
	w.Must(verify.Equal("status of a scrape", response.StatusCode, http.StatusOK))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	w.Must(err)
	samples, err = expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	w.Must(err)
	return samples
}

// series returns a series, by its name and exactly the labels "a=1 b=2".
func series(name, labels string) model.Metric {
	metric := model.Metric{model.MetricNameLabel: model.LabelValue(name)}
	for label, value := range pairs(labels) {
		metric[model.LabelName(label)] = model.LabelValue(value)
	}
	return metric
}

func (w *world) sample(name, labels string) (value float64, present bool) {
	w.Helper()
	want := series(name, labels)
	for _, sample := range w.scrape() {
		if sample.Metric.Equal(want) {
			return float64(sample.Value), true
		}
	}
	return 0, false
}

// measured waits for a series to pass a test, and returns its value.
func (w *world) measured(name, labels string, test func(float64) bool) (value float64) {
	w.Helper()
	w.Eventually(func() error {
		var present bool
		value, present = w.sample(name, labels)
		if !present || !test(value) {
			return fmt.Errorf("%s is %v, present: %t", series(name, labels), value, present)
		}
		return nil
	})
	return value
}

func (w *world) measures(name, labels string, want float64) {
	w.Helper()
	w.measured(name, labels, func(value float64) bool { return value == want })
}

func (w *world) unmeasured(name, labels string) {
	w.Helper()
	w.Eventually(func() error {
		_, present := w.sample(name, labels)
		return verify.Equal(series(name, labels).String()+" present", present, false)
	})
}

func atLeast(least float64) func(float64) bool {
	return func(value float64) bool { return value >= least }
}

func TestQuotaMetrics(t *testing.T) {
	inBothModes(t, func(w *world) {
		const amount = "kube_application_aware_resourcequota"
		ns, q := w.limited("cpu=1 requests.memory=1Gi secrets=3 requests.hugepages-2Mi=4Mi requests.cpu/vmi=2 memory/vmi=1k")
		team := "resourcequota=team namespace=" + ns
		w.released(w.pod(ns, "pod", "cpu=700m memory=1Mi"))
		for labels, want := range map[string]float64{
			"resource=cpu type=hard unit=core":                     1,
			"resource=cpu type=used unit=core":                     0.7,
			"resource=requests.memory type=hard unit=bytes":        1 << 30,
			"resource=requests.memory type=used unit=bytes":        1 << 20,
			"resource=secrets type=hard unit=count":                3,
			"resource=requests.hugepages-2Mi type=hard unit=bytes": 4 << 20,
			"resource=requests.cpu/vmi type=used unit=core":        0,
			"resource=memory/vmi type=hard unit=count":             1000,
		} {
			w.measures(amount, team+" "+labels, want)
		}
		w.measures(amount+"_creation_timestamp_seconds", team, float64(q.CreationTimestamp.Unix()))
		w.measures("berth_resourcequota_enforced", team, 1)

		w.patch(namespaceNamed(ns), `{"metadata":{"labels":null}}`)
		w.measures("berth_resourcequota_enforced", team, 0)
		w.remove(q)
		w.unmeasured(amount, team+" resource=cpu type=hard unit=core")
	})
}

func TestClusterQuotaMetrics(t *testing.T) {
	inBothModes(t, func(w *world) {
		const amount = "kube_application_aware_clusterresourcequota"
		label, q := w.sharedQuota("cpu=4")
		shared := "clusterresourcequota=" + q.Name
		w.released(w.pod(w.namespace(label), "pod", "cpu=1"), w.pod(w.namespace(label), "pod", "cpu=2"))
		w.measures(amount, shared+" resource=cpu type=hard unit=core", 4)
		w.measures(amount, shared+" resource=cpu type=used unit=core", 3)
		w.measures(amount+"_creation_timestamp_seconds", shared, float64(q.CreationTimestamp.Unix()))
		w.measures("berth_clusterresourcequota_enforced", shared, 1)
		w.ungatedNamespace(label)
		w.measures("berth_clusterresourcequota_enforced", shared, 0)
	})
}

func TestQueueMetrics(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=2")
		here := "namespace=" + ns
		w.released(w.pod(ns, "busy", "cpu=2"))
		oldest := w.pod(ns, "oldest", "cpu=1")
		waited := w.measured("berth_longest_wait_seconds", here, atLeast(3))

		// The head of the queue is not its oldest pod.
		urgent := newPod(ns, "urgent", "cpu=1")
		urgent.Spec.PriorityClassName = "system-cluster-critical"
		w.create(urgent)
		huge := w.pod(ns, "huge", "cpu=9")
		w.measures("berth_waiting_pods", here+" reason=NoRoom", 2)
		w.measures("berth_waiting_pods", here+" reason=NeverFits", 1)
		if longest, _ := w.sample("berth_longest_wait_seconds", here); longest < waited || longest > time.Since(oldest.CreationTimestamp.Time).Seconds() {
			w.Errorf("the longest wait is %v, which is not the age of the oldest pod", longest)
		}

		count, _ := w.sample("berth_release_wait_seconds_count", "")
		sum, _ := w.sample("berth_release_wait_seconds_sum", "")
		w.patch(q, `{"spec":{"hard":{"cpu":4}}}`)
		w.measured("berth_release_wait_seconds_count", "", atLeast(count+2))
		w.measured("berth_release_wait_seconds_sum", "", atLeast(sum+waited))
		w.unmeasured("berth_waiting_pods", here+" reason=NoRoom")
		w.remove(huge)
		w.unmeasured("berth_longest_wait_seconds", here)
	})
}

func TestReleaseErrorMetrics(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		const failures = "berth_release_errors_total"
		ns, q := w.limited("pods=0")
		var lost atomic.Bool
		w.withNetwork(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			if request.Method == http.MethodPatch && strings.HasSuffix(request.URL.Path, ns+"/pods/unlucky") && !lost.Swap(true) {
				return nil, errors.New("connection reset")
			}
			return next.RoundTrip(request)
		})
		w.measures(failures, "outcome=refused", 0)
		w.measures(failures, "outcome=unanswered", 0)

		unwanted, unlucky := w.pod(ns, "unwanted", ""), w.pod(ns, "unlucky", "")
		w.refuseUpdates(unwanted)
		w.patch(q, `{"spec":{"hard":{"pods":2}}}`)
		w.released(unlucky)
		w.measured(failures, "outcome=refused", atLeast(1))
		w.measures(failures, "outcome=unanswered", 1)
		w.measures("berth_waiting_pods", "reason=Refused namespace="+ns, 1)
		w.remove(unwanted)
	})
}

func TestSidecarMetrics(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		w.measures("berth_sidecars_wanted", "", 0)
		w.measures("berth_sidecars_healthy", "", 1)
		w.withSidecars(1)
		w.measures("berth_sidecars_wanted", "", 1)
		w.measures("berth_sidecars_healthy", "", 0)
		stop := w.sidecar("", byAnnotation("price"))
		w.measures("berth_sidecars_healthy", "", 1)
		stop()
		w.measures("berth_sidecars_healthy", "", 0)
	})
}

func TestReplicaMetrics(t *testing.T) {
	inBothModes(t, func(w *world) {
		w.measures("berth_build_info", "version="+version.String(), 1)
		w.measures("berth_leader", "", 1)
		w.measures("berth_counted", "", 1)
		ns, q := w.limited("pods=0")
		pod := w.pod(ns, "pod", "")
		w.patch(q, `{"spec":{"hard":{"pods":1}}}`)
		w.released(pod)
		w.measured("berth_admission_duration_seconds_count", "webhook=terms result=decided", atLeast(2))
		w.measured("workqueue_adds_total", "name=release", atLeast(1))
		w.measured("workqueue_work_duration_seconds_count", "name=quota_status", atLeast(1))
		w.measured("berth_lock_wait_seconds_count", "", atLeast(0))
		w.Eventually(func() error { // a renewal may come between the two requests
			response, err := w.askMetrics("/metrics", w.Config.BearerToken)
			w.Must(err)
			w.Must(response.Body.Close())
			expiry, _ := w.sample("berth_certificate_expiry_timestamp_seconds", "")
			return verify.Equal("expiry", int64(expiry), response.TLS.PeerCertificates[0].NotAfter.Unix())
		})
	})
}

// A query is an expression of a rule or the dashboard, with the texts that show its labels.
type query struct{ expr, texts string }

func (w *world) shippedQueries() (queries []query) {
	w.Helper()
	objects, err := install.Monitoring()
	w.Must(err)
	stream, err := install.YAML(objects...)
	w.Must(err)
	var (
		monitor struct{ Kind string }
		rules   struct {
			Spec struct {
				Groups []struct {
					Rules []struct {
						Expr        string
						Annotations struct{ Summary, Description string }
					}
				}
			}
		}
		holder    corev1.ConfigMap
		dashboard struct {
			Templating struct {
				List []struct{ Type, Query string }
			}
			Panels []struct {
				Targets []struct{ Expr, LegendFormat string }
			}
		}
	)
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(stream))
	w.Must(errors.Join(decoder.Decode(&monitor), decoder.Decode(&rules), decoder.Decode(&holder)))
	w.Must(json.Unmarshal([]byte(holder.Data["berth.json"]), &dashboard))
	w.Must(verify.Equal("first kind", monitor.Kind, "ServiceMonitor"))
	w.Must(verify.Equal("rules and panels found", len(rules.Spec.Groups) > 0 && len(dashboard.Panels) > 0, true))

	for _, group := range rules.Spec.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, query{rule.Expr, rule.Annotations.Summary + rule.Annotations.Description})
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, query{expr: labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)")})
		}
	}
	grafana := strings.NewReplacer("$__rate_interval", "5m", "$namespace", ".+")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{expr: grafana.Replace(target.Expr), texts: target.LegendFormat})
		}
	}
	return queries
}

var (
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	// shownLabel finds a label in an annotation of Prometheus or a legend of Grafana.
	shownLabel = regexp.MustCompile(`(?:\$labels\.|\{\{\s*)(\w+)`)
)

// labelsOf returns the labels of an expression's result, and reports each series or label that it names in vain.
func labelsOf(expr metricsql.Expr, known model.Vector, missing func(string)) sets.Set[string] {
	labels := sets.New[string]()
	of := func(exprs ...metricsql.Expr) sets.Set[string] {
		all := sets.New[string]()
		for _, e := range exprs {
			all = all.Union(labelsOf(e, known, missing))
		}
		return all
	}
	need := func(have sets.Set[string], names []string) sets.Set[string] {
		for name := range sets.New(names...).Difference(have) {
			missing("label " + name)
		}
		return sets.New(names...)
	}
	switch e := expr.(type) {
	case *metricsql.MetricExpr:
		selected := known
		for _, filter := range slices.Concat(e.LabelFilterss...) {
			var next model.Vector
			for value := range strings.SplitSeq(filter.Value, "|") {
				pattern := regexp.MustCompile("^" + value + "$")
				found := slices.DeleteFunc(slices.Clone(selected), func(s *model.Sample) bool {
					return !pattern.MatchString(string(s.Metric[model.LabelName(filter.Label)]))
				})
				next = append(next, found...)
				if len(found) == 0 {
					missing(filter.Label + "=" + value)
				}
			}
			selected = next
		}
		for _, sample := range selected {
			labels.Insert("job", "instance") // which Prometheus adds
			for name := range sample.Metric {
				labels.Insert(string(name))
			}
		}
	case *metricsql.RollupExpr:
		labels = of(e.Expr)
	case *metricsql.FuncExpr:
		labels = of(e.Args...)
	case *metricsql.AggrFuncExpr:
		labels = of(e.Args...)
		if e.Name != "topk" {
			labels = need(labels, e.Modifier.Args)
		}
	case *metricsql.BinaryOpExpr:
		left, right := of(e.Left), of(e.Right)
		need(left.Intersection(right), e.GroupModifier.Args)
		labels = left.Union(need(right, e.JoinModifier.Args))
		if len(left) == 0 {
			labels = right
		}
	}
	return labels
}

func TestRulesAndDashboardUseRealSeries(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		// Some series exist only while something is wrong.
		label, shared := w.sharedQuota("cpu=1")
		ns := w.namespace(label)
		team := newQuota(ns, "team", "cpu=1", "berth.dev/require-requests=true")
		team.Spec.Guaranteed = amounts("cpu=1")
		w.create(team)
		w.patch(shared, `{"spec":{"guaranteed":{"cpu":1}}}`)
		w.measures("berth_resourcequota_guarantee_blocked", "resourcequota=team namespace="+ns, 0)
		w.measures("berth_clusterresourcequota_borrowed", "clusterresourcequota="+shared.Name+" resource=cpu unit=core", 0)
		w.measures("berth_resourcequota_enforced", "resourcequota=team namespace="+ns, 1)
		w.measures("berth_clusterresourcequota_enforced", "clusterresourcequota="+shared.Name, 1)
		stop := w.sidecar(ns, byAnnotation("price"))
		w.withSidecars(1)
		w.measures("berth_sidecars_wanted", "", 1)
		waiting := func(reason, requests string) {
			w.pod(ns, strings.ToLower(reason), requests)
			w.measures("berth_waiting_pods", "namespace="+ns+" reason="+reason, 1)
		}
		waiting("NeverFits", "cpu=2")
		waiting("Unstated", "")
		w.create(newMember(ns, "alone", "cpu=1", "pair", 2))
		w.measures("berth_waiting_pods", "namespace="+ns+" reason=GangIncomplete", 1)
		stop()
		waiting("Unpriced", "cpu=1")

		known := w.scrape()
		for _, q := range w.shippedQueries() {
			missing := func(what string) { w.Errorf("there is no %s for %s", what, q.expr) }
			expr, err := metricsql.Parse(q.expr)
			w.Must(err)
			labels := labelsOf(expr, known, missing)
			for _, shown := range shownLabel.FindAllStringSubmatch(q.texts, -1) {
				if !labels.Has(shown[1]) {
					missing("label " + shown[1] + " to show")
				}
			}
		}
	})
}
