package e2e_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

var withGuarantees = flag.Bool("guarantees", false, "run TestSoakWithGuarantees")

// Each pod of a sharing soak has one GPU. These count pods.
const (
	guaranteedPods, teamPods, sharedPods = 6, 16, 18
	smallestJob, largestJob              = 2, 4
)

var sharingTeams = []string{"team-0", "team-1", "team-2"}

func sizeOfPods(n int64) size { return size{1000 * n, 1024 * n, n} }

// TestSoakWithGuarantees has teams borrow each other's GPUs, and causes a fault whenever an eviction has just begun.
func TestSoakWithGuarantees(t *testing.T) {
	if !*withGuarantees {
		t.Skip("needs -guarantees")
	}
	inBothModes(t, func(w *world) { w.soakWithGuarantees(seriesOfFaults()) })
}

// A sharing soak runs Jobs, of which half are gangs, with the real Job controller and scheduler.
type sharing struct {
	*replay
	random      *rand.Rand
	jobs, gangs int
	// submitted counts each team's Jobs.
	submitted map[string]int
}

func (w *world) soakWithGuarantees(series []fault) {
	w.install()
	ctx, cancel := context.WithCancel(w.Context())
	var teams []job
	for _, team := range sharingTeams {
		teams = append(teams, job{team: team})
	}
	s := &sharing{replay: w.newReplay(ctx, teams, sizeOfPods(teamPods), sizeOfPods(sharedPods)), random: rand.New(rand.NewPCG(5, 6)), submitted: map[string]int{}}
	defer s.workers.Wait()
	defer cancel()
	s.patch(&aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: everyone}}, `{"metadata":{"annotations":{%q:"1s"}}}`, aaq.MinimumRunAnnotation)
	s.guarantee(fmt.Sprintf(`{"requests.nvidia.com/gpu":%d}`, guaranteedPods))

	start := time.Now()
	for i, f := range series {
		borrower := sharingTeams[i%len(sharingTeams)]
		owners := slices.DeleteFunc(slices.Clone(sharingTeams), func(team string) bool { return team == borrower })
		// The borrower's pods do not end until the others' Jobs have, so those get their room only by evictions.
		borrowed := s.newJobs(borrower, teamPods+largestJob, "")
		s.create(ctx, borrowed)
		s.awaitHolding(borrower, teamPods-largestJob+1)
		for _, owner := range owners {
			s.create(ctx, s.newJobs(owner, 2*guaranteedPods, "3s"))
		}
		s.awaitEviction(borrower, borrowed)
		time.Sleep(time.Duration(s.random.IntN(40)) * time.Millisecond)
		w.Logf("%4.0fs: %s", time.Since(start).Seconds(), f.name)
		f.cause(w, s.random)

		w.Eventually(func() error { return errors.Join(s.finished(owners[0]), s.finished(owners[1])) })
		w.Eventually(func() error { return errors.Join(s.endPods(borrower), s.finished(borrower)) })
	}

	// The pods with which checkEnd fills the quotas are bare, and may not borrow.
	s.guarantee("null")
	s.checkEnd(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Logf("%d Jobs, %d of them gangs, finished through %d faults in %s, and %d pods were evicted",
		s.jobs, s.gangs, len(series), time.Since(start).Round(time.Second), s.evicted.Len())
}

func (s *sharing) patch(object client.Object, format string, args ...any) {
	s.w.Helper()
	s.w.Eventually(func() error {
		return s.w.Client.Patch(s.w.Context(), object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))
	})
}

func (s *sharing) guarantee(list string) {
	for _, team := range sharingTeams {
		s.patch(&aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: "team"}}, `{"spec":{"guaranteed":%s}}`, list)
	}
}

// newJobs returns Jobs with at least so many pods in all. Each fails with its first failed pod.
func (s *sharing) newJobs(team string, pods int32, runFor string) (jobs []*batchv1.Job) {
	for pods > 0 {
		s.jobs++
		n := smallestJob + s.random.Int32N(largestJob-smallestJob+1)
		j := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: fmt.Sprintf("job-%04d", s.jobs)}}
		j.Spec.Parallelism, j.Spec.Completions, j.Spec.BackoffLimit = &n, &n, new(int32(0))
		template := &j.Spec.Template
		template.Labels, template.Spec = map[string]string{replayLabel: "", stayLabel: ""}, sandbox.NewPod("", "", sizeOfPods(1).list("")).Spec
		template.Spec.Containers[0].Resources.Limits = sizeOfPods(1).list("")
		if runFor != "" {
			template.Annotations = map[string]string{sandbox.RunForAnnotation: runFor}
		}
		if s.jobs%2 == 0 {
			s.gangs++
			j.Spec.CompletionMode, template.Spec.Subdomain = new(batchv1.IndexedCompletion), j.Name
		}
		jobs, pods, s.submitted[team] = append(jobs, j), pods-n, s.submitted[team]+1
	}
	return jobs
}

func (s *sharing) create(ctx context.Context, jobs []*batchv1.Job) {
	for _, j := range jobs {
		s.workers.Go(func() {
			persist(ctx, func() error { return client.IgnoreAlreadyExists(s.w.Client.Create(ctx, j.DeepCopy())) })
		})
	}
}

func (s *sharing) awaitHolding(team string, pods int64) {
	s.w.Helper()
	s.w.Eventually(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return verify.Equal("pods that "+team+" runs", min(s.used(team)[2], pods), pods)
	})
}

// awaitEviction returns at the first write of an eviction, which is to the Job. It passes over the team's earlier Jobs.
func (s *sharing) awaitEviction(team string, jobs []*batchv1.Job) {
	s.w.Helper()
	ctx, cancel := context.WithTimeout(s.w.Context(), verify.Patience)
	defer cancel()
	changes, err := s.w.Kube.BatchV1().Jobs(team).Watch(ctx, metav1.ListOptions{})
	s.w.Must(err)
	defer changes.Stop()
	for change := range changes.ResultChan() {
		j, ok := change.Object.(*batchv1.Job)
		if ok && j.Annotations[aaq.RequeuedAnnotation] != "" && j.Name >= jobs[0].Name {
			return
		}
	}
	s.w.Fatalf("no Job of %s was evicted", team)
}

// endPods has a team's running pods succeed.
func (s *sharing) endPods(team string) error {
	var pods corev1.PodList
	errs := []error{s.w.Client.List(s.w.Context(), &pods, client.InNamespace(team), client.MatchingFields{"status.phase": string(corev1.PodRunning)})}
	for _, pod := range pods.Items {
		errs = append(errs, s.w.Client.Patch(s.w.Context(), &pod, strategic(fmt.Sprintf(`{"metadata":{"annotations":{%q:"0s"}}}`, sandbox.RunForAnnotation))))
	}
	return errors.Join(errs...)
}

// finished returns nil once all of a team's Jobs are complete and none is suspended. It ends the test if a limit has been
// passed, or a Job has counted a failed pod.
func (s *sharing) finished(team string) error {
	s.w.Helper()
	s.w.Must(s.withinLimits())
	var jobs batchv1.JobList
	errs := []error{s.w.Client.List(s.w.Context(), &jobs, client.InNamespace(team))}
	for _, j := range jobs.Items {
		s.w.Must(verify.Equal("failed pods of "+j.Name, j.Status.Failed, 0))
		errs = append(errs, verify.Equal(j.Name+" is suspended", ptr.Deref(j.Spec.Suspend, false), false),
			verify.Equal(j.Name+" is complete", j.Status.CompletionTime != nil, true))
	}
	return errors.Join(append(errs, verify.Equal("Jobs of "+team, len(jobs.Items), s.submitted[team]))...)
}
