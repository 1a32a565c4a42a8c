package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	listers "github.com/berth-dev/berth/client/listers/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/snapshot"
)

var (
	waitingPods     = newGauge("berth_waiting_pods", "Pods that wait for quota.", "namespace", "reason")
	longestWait     = newGauge("berth_longest_wait_seconds", "Age of the oldest pod that waits for quota.", "namespace")
	sidecarsWanted  = newGauge("berth_sidecars_wanted", "Sidecar evaluators that the AAQ object asks for.")
	sidecarsHealthy = newGauge("berth_sidecars_healthy", "1 if all the wanted sidecar evaluators are found and healthy.")
)

// A gauge is worked out at each scrape, so that nothing outlives its quota or namespace.
type gauge struct{ desc *prometheus.Desc }

func newGauge(name, help string, labels ...string) gauge {
	return gauge{prometheus.NewDesc(name, help, labels, nil)}
}

func (g gauge) at(value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, value, labels...)
}

// A leader is what only the replica that has counted everything knows.
type leader struct {
	snapshots     *snapshot.Source
	quotas        listers.ApplicationAwareResourceQuotaLister
	clusterQuotas listers.ApplicationAwareClusterResourceQuotaLister
}

func (l *leader) collectQueues(out chan<- prometheus.Metric) {
	for _, namespace := range l.snapshots.Namespaces() {
		waiters, _ := l.snapshots.Waiters(namespace)
		if len(waiters) == 0 {
			continue
		}
		counts, oldest := map[ledger.Kind]int{}, waiters[0].Created
		for _, waiter := range waiters {
			kind := waiter.Reason.Kind
			if kind == ledger.NotPreemptible && waiter.Reason.Unlent.NeverFits() {
				kind = ledger.NeverFits // only an administrator can help it, so it must raise the same alert
			}
			counts[kind]++
			oldest = min(oldest, waiter.Created)
		}
		for reason, count := range counts {
			out <- waitingPods.at(float64(count), namespace, string(reason))
		}
		out <- longestWait.at(max(0, time.Since(time.Unix(oldest, 0)).Seconds()), namespace)
	}
}

func (l *leader) collectSidecars(out chan<- prometheus.Metric) {
	sidecars := l.snapshots.Sidecars()
	out <- sidecarsWanted.at(float64(sidecars.Wanted))
	out <- sidecarsHealthy.at(oneIf(sidecars.Outage == ""))
}
