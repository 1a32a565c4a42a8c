package bench

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/sandbox"
)

// scraper trusts the certificate of the sandbox's own controller, on loopback.
var scraper = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}

// memory compares the controller with no pods, with a tenth of them and with all.
func (b *bench) memory(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	in := spread{"team", fewNamespaces}
	line, err := b.newLine(ctx, "line", 3*b.Rounds)
	if err := errors.Join(err, b.withBerth(ctx, in, b.Running)); err != nil {
		return err
	}
	rows := []string{"PODS\tMIB AFTER THEIR CREATES\tKIB A POD\tMIB AFTER A RESTART\tKIB A POD\tRESTART, MS\tLIST, MS\tRATIO"}
	var idle, made int
	for _, pods := range []int{0, max(b.Running/10, 1), b.Running} {
		b.say("making %d pods", pods)
		if err := b.createPods(ctx, in, made, pods); err != nil {
			return err
		}
		made = pods
		_, settleErr := b.settledWrites(ctx)
		created, err := b.resident(ctx)
		if err := errors.Join(settleErr, err); err != nil {
			return err
		}
		restart, resident, list := &timing{title: "restart", take: line.restart}, &timing{title: "memory", take: b.resident}, &timing{title: "list", take: b.list}
		for range b.Rounds {
			if err := takeTurns(ctx, restart, resident, list); err != nil {
				return err
			}
		}
		if pods == 0 {
			idle = int(median(resident.results))
		}
		size := func(bytes float64) string {
			if pods == 0 {
				return fmt.Sprintf("%.0f\t", bytes/(1<<20))
			}
			return fmt.Sprintf("%.0f\t%.2f", bytes/(1<<20), (bytes-float64(idle))/1024/float64(pods))
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%.0f\t%.0f\t%.2f", pods, size(created), size(median(resident.results)),
			median(restart.results), median(list.results), median(restart.results)/median(list.results)))
		b.say("%s", rows[len(rows)-1])
	}
	return b.print(fmt.Sprintf("The controller's resident memory, and medians of %d restarts", b.Rounds), rows...)
}

// resident returns the bytes that the controller's process has in memory, once it has settled.
func (b *bench) resident(ctx context.Context) (float64, error) {
	time.Sleep(settle)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.MetricsURL, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+b.Config.BearerToken)
	response, err := scraper.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	samples, err := samplesOf(response.Body, "process_resident_memory_bytes")
	if len(samples) == 0 {
		return 0, errors.Join(err, errors.New("the controller does not report its memory on this system"))
	}
	return float64(samples[0].Value), nil
}

// restart times from the start of the controller's process until it has released a pod, for which room
// was freed while it was down.
func (p *probe) restart(ctx context.Context) (float64, error) {
	resume, err := p.Halt(sandbox.Berth, syscall.SIGTERM)
	if err != nil {
		return 0, err
	}
	if err := p.deleteHolder(ctx); err != nil {
		return 0, err
	}
	return p.untilFree(resume)
}

// list times one request for all pods, with their decoding. Protobuf without compression is the fastest way.
func (b *bench) list(ctx context.Context) (float64, error) {
	start := time.Now()
	err := b.Kube.CoreV1().RESTClient().Get().UseProtobufAsDefault().Resource("pods").SetHeader("Accept-Encoding", "identity").Do(ctx).Into(&corev1.PodList{})
	return millisecondsSince(start), err
}
