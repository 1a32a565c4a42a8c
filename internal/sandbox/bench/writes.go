package bench

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// settle is long enough for every coalesced write to be sent.
const settle = 2500 * time.Millisecond

// writes counts write requests by resource.
type writes map[string]float64

func (w writes) total() (sum float64) {
	for _, count := range w {
		sum += count
	}
	return sum
}

// withoutToken leaves out the writes by which the leader changes the webhooks' token, whatever else happens.
func (w writes) withoutToken() writes {
	rest := maps.Clone(w)
	maps.DeleteFunc(rest, func(resource string, _ float64) bool {
		return resource == "secrets" || strings.HasPrefix(resource, "validating") || strings.HasPrefix(resource, "mutating")
	})
	return rest
}

// samplesOf reads one family from a page of Prometheus metrics.
func samplesOf(page io.Reader, family string) (model.Vector, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(page)
	if err != nil || families[family] == nil {
		return nil, err
	}
	return expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families[family])
}

// countWrites returns the API server's own count, from anyone and with any outcome, but for leases
// and for reviews, which store nothing.
func (b *bench) countWrites(ctx context.Context) (writes, error) {
	page, err := b.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	samples, err := samplesOf(bytes.NewReader(page), "apiserver_request_total")
	counts := writes{}
	for _, sample := range samples {
		resource := string(sample.Metric["resource"])
		if resource != "leases" && !strings.HasSuffix(resource, "reviews") && slices.Contains([]model.LabelValue{"POST", "PUT", "PATCH", "APPLY", "DELETE"}, sample.Metric["verb"]) {
			counts[resource] += float64(sample.Value)
		}
	}
	return counts, err
}

// settledWrites returns the count once it has stopped growing.
func (b *bench) settledWrites(ctx context.Context) (writes, error) {
	last, err := b.countWrites(ctx)
	for err == nil {
		time.Sleep(settle)
		before := last
		last, err = b.countWrites(ctx)
		if maps.Equal(last, before) {
			break
		}
	}
	return last, err
}
