// Package metrics serves Berth's Prometheus series.
//
// Names, labels and units are a promise: series may be added, and are never changed or removed.
package metrics

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/berth-dev/berth/client/informers"
	"github.com/berth-dev/berth/internal/packaging/version"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/gate"
	"github.com/berth-dev/berth/internal/quota/snapshot"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour

	// concurrentScrapes bounds what callers can make the controller do.
	concurrentScrapes = 8
)

// waitBuckets start at two seconds, since a creation time is rounded down to a whole one.
var waitBuckets = []float64{2, 5, 15, 30, minute, 2 * minute, 5 * minute, 15 * minute, 30 * minute, hour, 3 * hour, 6 * hour, 12 * hour, day, 3 * day, 7 * day}

// durationBuckets go from 100 microseconds to 10 seconds, which is how long the API server waits for a webhook.
var durationBuckets = []float64{.0001, .0003, .001, .003, .01, .03, .1, .3, 1, 3, 10}

// A Replica answers for one copy of the controller. Each scrape calls its functions.
type Replica struct {
	Leading func() bool
	// Blocked reports whether it leads and has found something that keeps it from releasing any pod.
	Blocked func() bool
	// CertificateExpiry and CertificateRenewal are those of the certificate being served.
	CertificateExpiry, CertificateRenewal func() time.Time
}

// Metrics has the series of one replica. Make one with New.
type Metrics struct {
	// Queues takes the metrics of work queues.
	Queues *Queues

	admission           *prometheus.HistogramVec
	lockWaits           prometheus.Histogram
	registry            *prometheus.Registry
	waits               prometheus.Histogram
	admitted, evicted   prometheus.Counter
	refused, unanswered prometheus.Counter
	followed            followed
}

var _ gate.Observer = (*Metrics)(nil)

// New returns Metrics that say nothing of quotas until Follow.
func New(replica Replica) *Metrics {
	failures := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "berth_release_errors_total", Help: "Attempts to release a pod that were refused or had no answer.",
	}, []string{"outcome"})
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		waits: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "berth_release_wait_seconds", Help: "Time from the creation of a pod to its release.", Buckets: waitBuckets,
		}),
		evicted: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "berth_evicted_pods_total", Help: "Pods that were evicted to restore a guarantee.",
		}),
		admitted: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "berth_admitted_pods_total", Help: "Pods that went ahead during their create, and so were never gated.",
		}),
		admission: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "berth_admission_duration_seconds", Help: "Time that this replica took to answer the API server's admission requests.", Buckets: durationBuckets,
		}, []string{"webhook", "result"}),
		lockWaits: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "berth_lock_wait_seconds", Help: "Time spent waiting for the quota engine's lock, by those that found it taken.", Buckets: durationBuckets,
		}),
		refused: failures.WithLabelValues("refused"), unanswered: failures.WithLabelValues("unanswered"),
	}
	m.Queues = newQueues(m.registry)
	m.registry.MustRegister(
		m.admission, m.lockWaits,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), m.waits, m.admitted, m.evicted, failures, &m.followed,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "berth_build_info", Help: "Always 1, with the version of Berth.", ConstLabels: prometheus.Labels{"version": version.String()},
		}, func() float64 { return 1 }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "berth_leader", Help: "1 if this replica holds the lease.",
		}, func() float64 { return oneIf(replica.Leading()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "berth_counted", Help: "1 if this replica has counted everything, and so releases pods.",
		}, func() float64 { return oneIf(m.followed.Load() != nil) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "berth_leader_blocked", Help: "1 if this replica leads and cannot release pods.",
		}, func() float64 { return oneIf(replica.Blocked()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "berth_certificate_expiry_timestamp_seconds", Help: "When the certificate that this replica serves expires, in Unix time.",
		}, func() float64 { return float64(replica.CertificateExpiry().Unix()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "berth_certificate_renewal_timestamp_seconds", Help: "When the certificate that this replica serves is due to be replaced, in Unix time.",
		}, func() float64 { return float64(replica.CertificateRenewal().Unix()) }),
	)
	return m
}

// Handler answers scrapes, on any path and from anybody. See Protect.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: concurrentScrapes})
}

// Follow adds the leader's series until stop. The gate must be ready, and the factory's quota informers synced.
func (m *Metrics) Follow(snapshots *snapshot.Source, factory informers.SharedInformerFactory) (stop func()) {
	kinds := factory.Aaq().V1alpha1()
	l := &leader{snapshots, kinds.ApplicationAwareResourceQuotas().Lister(), kinds.ApplicationAwareClusterResourceQuotas().Lister()}
	m.followed.Store(l)
	return func() {
		if m.followed.CompareAndSwap(l, nil) {
			m.Queues.forgetBacklog()
		}
	}
}

// Released implements gate.Observer.
func (m *Metrics) Released(waited time.Duration) { m.waits.Observe(waited.Seconds()) }

// Admitted implements gate.Observer.
func (m *Metrics) Admitted() { m.admitted.Inc() }

// Evicted implements gate.Observer.
func (m *Metrics) Evicted(pods int) { m.evicted.Add(float64(pods)) }

// LockWaited implements gate.Observer.
func (m *Metrics) LockWaited(waited time.Duration) { m.lockWaits.Observe(waited.Seconds()) }

// Answered counts an admission request to the webhook at a path. A path that has no webhook is left out, so that no
// caller can add labels.
func (m *Metrics) Answered(path string, decided bool, took time.Duration) {
	if !slices.Contains(contract.Paths, path) {
		return
	}
	result := "error"
	if decided {
		result = "decided"
	}
	m.admission.WithLabelValues(strings.TrimPrefix(path, "/"), result).Observe(took.Seconds())
}

// ReleaseRefused implements gate.Observer.
func (m *Metrics) ReleaseRefused() { m.refused.Inc() }

// ReleaseUnanswered implements gate.Observer.
func (m *Metrics) ReleaseUnanswered() { m.unanswered.Inc() }

// followed collects from the present leader, if there is one.
type followed struct{ atomic.Pointer[leader] }

// Describe names nothing, which is how a collector says that its series come and go.
func (*followed) Describe(chan<- *prometheus.Desc) {}

func (f *followed) Collect(out chan<- prometheus.Metric) {
	if l := f.Load(); l != nil {
		l.collectQuotas(out)
		l.collectQueues(out)
		l.collectSidecars(out)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
