package e2e_test

import (
	"context"
	"encoding/csv"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth-dev/berth/internal/sandbox"
)

var (
	podList    = flag.String("pod-list", "", "a pod list of Alibaba's cluster-trace-gpu-v2023, for TestSoak")
	faultCount = flag.Int("faults", 28, "the number of faults in each run of a soak")
)

// A fault returns once its part of the cluster may work again.
type fault struct {
	name  string
	cause func(*world, *rand.Rand)
}

func restartOf(server string) fault {
	return fault{server + " restarted", func(w *world, random *rand.Rand) {
		resume, err := w.Halt(server, syscall.SIGKILL)
		w.Must(err)
		time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
		w.Must(resume())
	}}
}

var faults = []fault{
	restartOf(sandbox.APIServer),
	restartOf(sandbox.Etcd),
	{"leader killed", func(w *world, _ *rand.Rand) {
		leader, _ := w.leader(0)
		w.signal(leader, syscall.SIGKILL)
	}},
	// The lease outlasts the shorter of these.
	{"leader frozen", func(w *world, random *rand.Rand) {
		leader, _ := w.leader(0)
		w.signal(leader, syscall.SIGSTOP)
		time.Sleep(time.Duration(1+random.IntN(25)) * time.Second)
		w.signal(leader, syscall.SIGCONT)
	}},
}

func TestRestartsOfTheControlPlane(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	jobs := make([]job, 300)
	for i := range jobs {
		jobs[i] = job{team: fmt.Sprint("team-", i%3), size: size{1000 + random.Int64N(3000), 1024 + random.Int64N(8192), random.Int64N(2)}}
	}
	newWorld(t, "1.34").soak(jobs, size{8000, 16384, 3}, size{15000, 40960, 5}, faults[:2])
}

// TestSoak replays a production cluster's pods, with a quota for each of its qos classes, under faults.
func TestSoak(t *testing.T) {
	if *podList == "" {
		t.Skip("needs -pod-list FILE")
	}
	inBothModes(t, func(w *world) {
		w.soak(w.readTrace(), size{400_000, 1536 << 10, 32}, size{600_000, 2560 << 10, 56}, seriesOfFaults())
	})
}

func seriesOfFaults() (series []fault) {
	for i := range *faultCount {
		series = append(series, faults[i%len(faults)])
	}
	return series
}

func inBothModes(t *testing.T, test func(*world)) {
	for mode, version := range map[string]string{"policy": "", "webhook": "1.34"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, version))
		})
	}
}

func (w *world) readTrace() (jobs []job) {
	file, err := os.Open(*podList)
	w.Must(err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	w.Must(err)
	for _, row := range rows[1:] {
		j := job{team: "qos-" + strings.ToLower(row[slices.Index(rows[0], "qos")])}
		for i, column := range []string{"cpu_milli", "memory_mib", "num_gpu"} {
			j.size[i], err = strconv.ParseInt(row[slices.Index(rows[0], column)], 10, 64)
			w.Must(err)
		}
		jobs = append(jobs, j)
	}
	return jobs
}

// soak submits a share of the jobs with each fault. The next fault comes when half of those have run, so
// that each finds the quotas full, and writes on their way.
func (w *world) soak(jobs []job, teamLimit, sharedLimit size, series []fault) {
	w.install()
	w.set(`{"configuration":{"allowApplicationAwareClusterResourceQuota":true}}`)
	ctx, cancel := context.WithCancel(w.Context())
	r := w.newReplay(ctx, jobs, teamLimit, sharedLimit)
	defer r.workers.Wait()
	defer cancel()

	random, start, share := rand.New(rand.NewPCG(3, 4)), time.Now(), len(jobs)/(len(series)+1)
	for i, f := range series {
		r.submit(ctx, jobs[i*share:][:share])
		r.awaitStarted(i*share + share/2)
		w.Logf("%4.0fs: %s", time.Since(start).Seconds(), f.name)
		f.cause(w, random)
		r.awaitStarted(i*share + share*3/4)
	}
	r.submit(ctx, jobs[len(series)*share:])
	r.awaitStarted(len(jobs))
	r.checkEnd(ctx)
	w.Logf("%d pods ran through %d faults in %s", len(jobs), len(series), time.Since(start).Round(time.Second))
}
