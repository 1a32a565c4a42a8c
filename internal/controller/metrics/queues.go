package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/util/workqueue"
)

// Queues is a workqueue.MetricsProvider with the series that Kubernetes' own controllers have, so that their dashboards fit.
type Queues struct {
	depth, unfinished, longest *prometheus.GaugeVec
	adds, retries              *prometheus.CounterVec
	waits, durations           *prometheus.HistogramVec
}

func newQueues(registry *prometheus.Registry) *Queues {
	labels, factory := []string{"name"}, promauto.With(registry)
	gauge := func(name, help string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: durationBuckets}, labels)
	}
	return &Queues{
		depth:      gauge("workqueue_depth", "Items that wait in a work queue."),
		unfinished: gauge("workqueue_unfinished_work_seconds", "Time spent so far on all the items that are being processed."),
		longest:    gauge("workqueue_longest_running_processor_seconds", "Time spent so far on the oldest item that is being processed."),
		adds:       counter("workqueue_adds_total", "Items added to a work queue."),
		retries:    counter("workqueue_retries_total", "Items added to a work queue with a delay."),
		waits:      histogram("workqueue_queue_duration_seconds", "Time that an item waited in a work queue."),
		durations:  histogram("workqueue_work_duration_seconds", "Time that an item took to process."),
	}
}

// forgetBacklog drops the gauges of a leader's queues when its term ends, since it leaves items in them.
func (q *Queues) forgetBacklog() {
	q.depth.Reset()
	q.unfinished.Reset()
	q.longest.Reset()
}

// NewDepthMetric implements workqueue.MetricsProvider.
func (q *Queues) NewDepthMetric(name string) workqueue.GaugeMetric {
	q.depth.DeleteLabelValues(name) // a term that ended before it had counted everything may have left one
	return q.depth.WithLabelValues(name)
}

// NewAddsMetric implements workqueue.MetricsProvider.
func (q *Queues) NewAddsMetric(name string) workqueue.CounterMetric {
	return q.adds.WithLabelValues(name)
}

// NewLatencyMetric implements workqueue.MetricsProvider.
func (q *Queues) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return q.waits.WithLabelValues(name)
}

// NewWorkDurationMetric implements workqueue.MetricsProvider.
func (q *Queues) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return q.durations.WithLabelValues(name)
}

// NewUnfinishedWorkSecondsMetric implements workqueue.MetricsProvider.
func (q *Queues) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return q.unfinished.WithLabelValues(name)
}

// NewLongestRunningProcessorSecondsMetric implements workqueue.MetricsProvider.
func (q *Queues) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return q.longest.WithLabelValues(name)
}

// NewRetriesMetric implements workqueue.MetricsProvider.
func (q *Queues) NewRetriesMetric(name string) workqueue.CounterMetric {
	return q.retries.WithLabelValues(name)
}
