package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/evict"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/gang"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/price/dra"
	"github.com/berth-dev/berth/internal/quota/release"
	"github.com/berth-dev/berth/internal/quota/replica"
	"github.com/berth-dev/berth/internal/quota/rules"
	"github.com/berth-dev/berth/internal/quota/vm"
	"github.com/berth-dev/berth/internal/quota/watch"
	"github.com/berth-dev/berth/internal/quota/webhook"
	"github.com/berth-dev/berth/internal/quota/worker"
)

// A simLeader is one term of the real gate. It stands in for Run's informers and workers, and for the
// controller around it. Only this file uses the gate's private fields and methods.
type simLeader struct {
	*Gate
	s    *simulation
	life context.Context
	end  func()
	// counted is set once it has listed everything, serving while it answers admission, and resigning once it has begun to hand over.
	counted, serving, resigning bool
	// firstTried has the revision at the first attempt of each release.
	firstTried map[*release.Release]uint64
	// panel is its last connection to the sidecar evaluator.
	panel *simPanel
	// failedCreates has the last create of each name that it admitted and that was not stored.
	failedCreates map[types.NamespacedName]simFailedCreate
}

func (s *simulation) elect(inherited []contract.InFlightWrite) {
	l := &simLeader{s: s, firstTried: map[*release.Release]uint64{}, failedCreates: map[types.NamespacedName]simFailedCreate{}}
	l.life, l.end = context.WithCancel(context.Background())
	apply := func(_ context.Context, wanted contract.Rules) error {
		s.sidecar.changesReviewed.Store(wanted.Sidecars)
		return nil
	}
	options := Options{DecidesOnCreate: s.webhook, Inherited: inherited, Rules: rules.Options{Apply: apply}}
	g, err := newTestGate(options, engine.Options{API: l, Wake: l.post})
	if err != nil {
		panic(err)
	}
	s.note("a leader starts with %d unsettled writes; webhook=%t", len(inherited), s.webhook)
	l.Gate, s.leader, s.pods.watch = g, l, nil
	s.sidecar.connections++

	e, catalog := g.engine, g.devices.Catalog
	g.devices.SetServed()
	e.Update(func(tx *engine.Tx) {
		catalog.Classes.Set(tx, simName(simClass), simClass)
		for namespace, shape := range simShapes {
			g.devices.Claims.SetTemplate(tx, types.NamespacedName{Namespace: namespace, Name: simTemplate}, shape)
		}
	})
	unlisted := 8
	listed := func() {
		unlisted--
		if unlisted == 0 {
			catalog.Rebuild(l.life)
			pods := watch.Events(e, func(tx *engine.Tx, r *price.Record) { tx.Pods.Set(r) }, func(tx *engine.Tx, r *price.Record) { tx.Pods.Delete(r) })
			simFollow(&s.pods, pods, e.NewRecord, l.open)
		}
	}
	keepInstallation := func(installation *aaq.AAQ) *aaq.AAQ {
		l.lookForSidecar()
		return installation
	}
	simFollow(&s.installations, quotaEvents(e, (*engine.Quotas).SetAAQ, (*engine.Quotas).DeleteAAQ), keepInstallation, listed)
	simFollow(&s.namespaces, quotaEvents(e, (*engine.Quotas).SetNamespace, (*engine.Quotas).DeleteNamespace), whole, listed)
	simFollow(&s.quotas, quotaEvents(e, (*engine.Quotas).SetQuota, (*engine.Quotas).DeleteQuota), whole, listed)
	simFollow(&s.clusterQuotas, quotaEvents(e, (*engine.Quotas).SetClusterQuota, (*engine.Quotas).DeleteClusterQuota), whole, listed)
	simFollowTrimmed(e, &s.instances, (*simInstance).read, g.launchers.SetInstance, g.launchers.DeleteInstance, listed)
	simFollowTrimmed(e, &s.migrations, (*simMigration).read, g.launchers.SetMigration, g.launchers.DeleteMigration, listed)
	simFollowTrimmed(e, &s.claims, dra.ReadClaim, g.devices.Claims.Set, g.devices.Claims.Delete, listed)
	if s.withServices {
		unlisted++
		l.followServices(listed)
	}
	if s.withGangs {
		unlisted++
		l.followOwners(listed)
	}
	if s.simNodes != nil {
		unlisted += 3
		l.followNodes(listed)
	}
	s.slices.follow(func(slice *resourceapi.ResourceSlice) {
		e.Update(func(tx *engine.Tx) { catalog.Slices.Set(tx, simName(slice), slice) })
		if unlisted == 0 {
			s.after(dra.RebuildPause, func() { catalog.Rebuild(l.life) })
		}
	}, nil, listed)
}

func (l *simLeader) followServices(listed func()) {
	follow := func(tx *engine.Tx, name types.NamespacedName, v *simService) {
		l.keptRoom.SetDesired(tx, v.kind(), name, replica.Desired{Replicas: v.replicas})
	}
	simFollowTrimmed(l.engine, &l.s.services, whole, follow, nil, listed)
	for namespace := range l.s.records {
		l.seeRecord(namespace)
	}
}

func (l *simLeader) seeRecord(namespace string) {
	queue := &aaq.AAQJobQueueConfig{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: aaq.JobQueueName}}
	queue.Annotations = map[string]string{replica.RecordAnnotation: l.s.records[namespace]}
	l.engine.View(func(tx *engine.Tx) { l.keptRoom.SetQueue(tx, queue) })
}

func (l *simLeader) followOwners(listed func()) {
	objects := l.gangs.Objects
	l.engine.Update(func(tx *engine.Tx) { objects.SetServed(tx, framework.SparkApplication, true) })
	follow := func(take func(*engine.Tx, types.NamespacedName, *gang.Object), exists bool) func(*engine.Tx, types.NamespacedName, *simOwner) {
		return func(tx *engine.Tx, name types.NamespacedName, o *simOwner) {
			switch g := o.gang; {
			case g.isJob():
				take(tx, name, objects.ReadJob(o.job()))
			case g.kind == simSpark:
				take(tx, name, objects.Read(framework.SparkApplication, o.sparkApplication()))
			case exists:
				l.keptRoom.SetDesired(tx, replica.StatefulSet, name, replica.Desired{Replicas: g.pods, OneByOne: g.kind == simOrderedSet})
			default:
				l.keptRoom.SetDesired(tx, replica.StatefulSet, name, replica.Desired{})
			}
		}
	}
	simFollowTrimmed(l.engine, &l.s.owners, whole, follow(objects.Set, true), follow(objects.Delete, false), listed)
}

// pausesAGang reports whether a pod waits for a reason that is not in the cluster, such as the backoff of its gang.
func (l *simLeader) pausesAGang() (paused bool) {
	l.engine.View(func(tx *engine.Tx) {
		for _, namespace := range l.s.teams() {
			paused = paused || slices.ContainsFunc(tx.Ledger.Waiters(namespace), func(w ledger.Waiter) bool { return w.Reason.Kind == ledger.Paused })
		}
	})
	return paused
}

// noteReasons writes into the log why the leader holds each pod.
func (l *simLeader) noteReasons() {
	for _, namespace := range l.s.teams() {
		waiters, _ := l.Snapshots.Waiters(namespace)
		for _, w := range waiters {
			l.s.note("at rest %s/%s waits: %s", namespace, w.Name, explain.Brief(w.Reason))
		}
	}
}

// recordReplicas stands in for the reporter, which is up to a second behind.
func (l *simLeader) recordReplicas() {
	var changed map[string]struct{}
	l.engine.View(func(tx *engine.Tx) { changed = l.keptRoom.TakeChanges(tx) })
	for _, namespace := range l.s.teams() {
		if _, due := changed[namespace]; due && l.s.withServices {
			l.s.after(l.s.milliseconds(1_000), func() {
				if l.serving {
					l.s.records[namespace] = l.Snapshots.Replicas(namespace).Text()
					l.seeRecord(namespace)
				}
			})
		}
	}
}

// lookForSidecar stands in for the next of the gate's looks at the sockets, which are half a second apart.
func (l *simLeader) lookForSidecar() {
	s := l.s
	s.after(s.milliseconds(500), func() {
		if l.Snapshots.Sidecars().Wanted > 0 && l.life.Err() == nil {
			panel, err := l.connectToSidecar()
			l.engine.Update(func(tx *engine.Tx) { l.sidecars.SetClient(tx, panel, err) })
		}
	})
}

func (l *simLeader) usage(id ledger.QuotaID) ledger.Usage { return l.Snapshots.Usage(id) }

func whole[T metav1.Object](object T) T { return object }

func simFollow[T metav1.Object, K any](t *simTable[T], handler cache.ResourceEventHandler, keep func(T) K, listed func()) {
	t.follow(func(object T) { handler.OnAdd(keep(object), false) }, func(object T) { handler.OnDelete(keep(object)) }, listed)
}

func simFollowTrimmed[T metav1.Object, K any](e *engine.Engine, t *simTable[T], read func(T) K,
	set, remove func(*engine.Tx, types.NamespacedName, K), listed func(),
) {
	t.follow(func(object T) { e.Update(func(tx *engine.Tx) { set(tx, simName(object), read(object)) }) },
		func(object T) { e.Update(func(tx *engine.Tx) { remove(tx, simName(object), read(object)) }) }, listed)
}

func (l *simLeader) open() {
	l.s.note("the leader has counted")
	l.s.noteTakeOver()
	l.gangs.PriceLaterMembers(l.life)
	l.engine.Start()
	l.counted, l.serving = true, true
	go l.rules.Run(l.life)
}

func (l *simLeader) stop() {
	l.serving = false
	l.end()
	l.manager.ShutDown()
}

// crash is followed by the wait that the controller keeps when it has no note from the last leader.
func (l *simLeader) crash() {
	l.s.note("the leader crashes")
	l.s.reached[gotCrash]++
	l.stop()
	l.s.after(contract.DefaultWriteTimeout, func() { l.s.elect(nil) })
}

func (l *simLeader) resign() {
	if l.resigning {
		return
	}
	l.s.note("the leader resigns")
	l.resigning = true
	const settleTime = 495 * time.Millisecond
	retire := func(ctx context.Context) func() {
		unsettled := l.Retire(ctx)
		slices.SortFunc(unsettled, func(a, b contract.InFlightWrite) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		return func() {
			l.s.reached[gotLegacy] += min(len(unsettled), 1)
			for _, u := range unsettled {
				l.s.reached[gotPrice] += min(len(u.Price), 1)
			}
			l.stop()
			l.s.elect(unsettled)
		}
	}
	l.spawn(settleTime, func(ctx context.Context) func() {
		l.Close(ctx)
		return func() {
			l.serving = false
			l.spawn(settleTime, retire)
		}
	})
}

// post has the simulation run a step for one of the gate's goroutines.
func (l *simLeader) post(run func()) {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	if l.life.Err() == nil {
		l.s.posted = append(l.s.posted, run)
	}
}

// spawn calls into the gate, and then runs the step that results if the leader still lives. The limit must
// be shorter than the gate's own, or the two would race.
func (l *simLeader) spawn(limit time.Duration, call func(context.Context) (then func())) {
	go func() {
		ctx, cancel := context.WithTimeout(l.life, limit)
		defer cancel()
		then := call(ctx)
		l.post(func() {
			if l.life.Err() == nil {
				then()
			}
		})
	}()
}

type simRelease struct{}

// collect schedules what is in the gate's queues.
func (l *simLeader) collect() {
	name := func(id ledger.ID) string { return id.Namespace + "/" + id.Name }
	simDrain(l, l.devices.Estimates.Namespaces, func(namespace string) string { return namespace })
	if !l.counted {
		return
	}
	l.recordReplicas()
	queued := l.s.revision
	simTake(l, l.releaser.Queue, func(r *release.Release) string { return fmt.Sprint(r.Hold) }, func(ctx context.Context, r *release.Release) {
		l.s.mu.Lock()
		if l.firstTried[r] == 0 && queued < l.s.sidecar.switched {
			l.s.reached[gotReleaseAcrossSwitch]++
		}
		l.firstTried[r] = cmp.Or(l.firstTried[r], l.s.revision)
		since := l.firstTried[r]
		l.s.mu.Unlock()
		l.releaser.Queue.Process(context.WithValue(ctx, simRelease{}, since), r)
		l.releaser.Queue.Done(r)
	})
	simDrain(l, l.engine.Expiries, func(w *inflight.Write) string { return fmt.Sprint(w.Deadline().UnixNano(), w.ID, w.Base) })
	simDrain(l, l.launchers.Lookups, func(p *price.Pod) string { return name(p.Object.ID) })
	simDrain(l, l.receipts.Queue, func(p *price.Pod) string { return name(p.Object.ID) + p.Object.Version.UID })
	simTake(l, l.sidecars.Calls.Namespaces, func(namespace string) string { return namespace }, l.sidecars.Calls.TakeTurn)
	simDrain(l, l.gangs.Objects.Lookups, gang.Lookup.String)
	simDrain(l, l.gangs.Pricing, (*gang.Gang).String)
	simDrain(l, l.gangs.Requeuer.Leaving, (*gang.Gang).String)
	simDrain(l, l.gangs.Requeuer.Suspended, gang.Lookup.String)
	simDrain(l, l.evictor.Queue, (*evict.Eviction).String)
	simDrain(l, l.evictor.Restorer.Queue, func(p *price.Pod) string { return name(p.Object.ID) + p.Object.Version.UID })
}

func simDrain[T comparable](l *simLeader, queue *worker.Queue[T], key func(T) string) {
	simTake(l, queue, key, func(ctx context.Context, item T) {
		queue.Process(ctx, item)
		queue.Done(item)
	})
}

// simTake leaves it to work to mark an item as done.
func simTake[T comparable](l *simLeader, queue *worker.Queue[T], key func(T) string, work func(context.Context, T)) {
	var items []T
	for l.life.Err() == nil && queue.Len() > 0 {
		item, _ := queue.Get()
		items = append(items, item)
	}
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	for _, item := range items {
		l.s.soon(func() {
			if l.life.Err() == nil {
				go work(l.life, item)
			}
		})
	}
}

type simReply struct {
	version ledger.Version
	pods    []*corev1.Pod
	err     error
}

var errConnection = errors.New("connection reset")

// request sends a request to the API server. It may be lost on its way, and so may the reply. The caller may
// also give up on it long before it is served.
func (l *simLeader) request(ctx context.Context, serve func(abandoned bool) simReply) simReply {
	s, replies := l.s, make(chan simReply, 1)
	reply := func(r simReply) { s.soon(func() { replies <- r }) }
	l.post(func() {
		switch n := s.random.IntN(100); {
		case s.calm || n >= 15:
			reply(serve(false))
		case n < 4:
			reply(simReply{err: errConnection})
		case n < 8:
			serve(false)
			reply(simReply{err: errConnection})
		default:
			reply(simReply{err: errConnection})
			s.after(s.milliseconds(simPick(s, 50, 40_000)), func() { serve(true) })
		}
	})
	select {
	case r := <-replies:
		return r
	case <-ctx.Done():
		return simReply{err: ctx.Err()}
	}
}

func (l *simLeader) Version(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (ledger.Version, error) {
	s := l.s
	table := map[schema.GroupVersionResource]simResource{
		simPodResource: &s.pods, vm.Instances: &s.instances, device.Claims: &s.claims, simInstallationResource: &s.installations,
		simNamespaceResource: &s.namespaces, simQuotaResource: &s.quotas, simClusterQuotaResource: &s.clusterQuotas,
		framework.Job.Resource: &s.owners, framework.SparkApplication.Resource: &s.owners,
	}[resource]
	reply := l.request(ctx, func(bool) simReply { return simReply{version: table.version(namespace, name)} })
	return reply.version, reply.err
}

// Generations is asked only about slices, which a simulated leader has from its start.
func (*simLeader) Generations(context.Context, schema.GroupVersionResource) (map[types.UID]int64, error) {
	return map[types.UID]int64{}, nil
}

func (l *simLeader) ListPods(ctx context.Context, namespace string, visit func(*corev1.Pod)) error {
	reply := l.request(ctx, func(bool) simReply {
		l.s.note("list of the pods in %s", namespace)
		l.s.reached[gotPodList]++
		return simReply{pods: slices.Clone(l.s.pods.rows)}
	})
	for _, pod := range reply.pods {
		if pod.Namespace == namespace {
			visit(pod)
		}
	}
	return reply.err
}

func (l *simLeader) PatchPod(ctx context.Context, id ledger.ID, patch []byte, dryRun bool) error {
	if dryRun {
		panic("the model has no webhook that denies with a server error")
	}
	since, _ := ctx.Value(simRelease{}).(uint64)
	deadline := time.Now().Add(abandonTime)
	serve := func(abandoned bool) simReply {
		if time.Now().After(deadline) {
			return simReply{err: errConnection}
		}
		var sharers map[string][]*corev1.Pod
		if l != l.s.leader && l.s.leader.serving {
			sharers = l.s.sharersThatFit()
		}
		err := l.s.patchPod(id, patch, since)
		if l.s.lostTheirDevices(sharers) {
			l.s.reached[gotSharersOvertaken]++
		}
		l.s.note("patch of %s/%s, abandoned=%t: %v", id.Namespace, id.Name, abandoned, err)
		if abandoned && err == nil && since > 0 {
			l.s.reached[gotLateWrite]++
		}
		return simReply{err: err}
	}
	return l.request(ctx, func(abandoned bool) simReply {
		if !abandoned && l.resignsOver(id) {
			l.s.after(l.s.milliseconds(20_000), func() { serve(true) })
			return simReply{err: errConnection}
		}
		return serve(abandoned)
	}).err
}

func (l *simLeader) DeletePod(ctx context.Context, id ledger.ID, version ledger.Version) error {
	return l.write(ctx, func() error { return l.s.deleteMember(id, version) })
}

func (l *simLeader) Patch(ctx context.Context, _ schema.GroupVersionResource, namespace, name string, patch []byte) error {
	return l.fencedWrite(ctx, func() error { return l.s.patchOwner(namespace, name, patch) })
}

func (l *simLeader) PatchPodMetadata(ctx context.Context, id ledger.ID, patch []byte) error {
	return l.fencedWrite(ctx, func() error { return l.s.patchPodMetadata(id, patch) })
}

func (l *simLeader) EvictPod(ctx context.Context, id ledger.ID, version ledger.Version, dryRun bool) error {
	return l.fencedWrite(ctx, func() error { return l.s.evictPod(id, version, dryRun) })
}

func (l *simLeader) CreateEvent(ctx context.Context, event *corev1.Event) error {
	return l.write(ctx, func() error {
		l.s.note("event %s on %s/%s", event.Reason, event.Namespace, event.InvolvedObject.Name)
		return nil
	})
}

// fencedWrite is refused once a later leader has counted, by when that has raised the fence.
func (l *simLeader) fencedWrite(ctx context.Context, serve func() error) error {
	return l.write(ctx, func() error {
		if l != l.s.leader && l.s.leader.counted {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("this write comes from a deposed leader"))
		}
		return serve()
	})
}

// write is request for a write, which the API server abandons in time.
func (l *simLeader) write(ctx context.Context, serve func() error) error {
	deadline := time.Now().Add(abandonTime)
	return l.request(ctx, func(bool) simReply {
		if time.Now().After(deadline) {
			return simReply{err: errConnection}
		}
		return simReply{err: serve()}
	}).err
}

// A simReview is an admission request. Without an old object it is for a create.
type simReview struct {
	path        string
	resource    schema.GroupVersionResource
	subresource string
	object, old metav1.Object
	dryRun      bool
	// answered, if set, is told the response.
	answered func(admission.Response)
}

func (r simReview) request() admission.Request {
	request := admissionv1.AdmissionRequest{
		Resource: metav1.GroupVersionResource(r.resource), SubResource: r.subresource, Operation: admissionv1.Create,
		Namespace: r.object.GetNamespace(), Name: r.object.GetName(), DryRun: &r.dryRun,
	}
	var objectErr, oldErr error
	request.Object.Raw, objectErr = json.Marshal(r.object)
	if r.old != nil {
		request.Operation = admissionv1.Update
		request.OldObject.Raw, oldErr = json.Marshal(r.old)
	}
	if err := errors.Join(objectErr, oldErr); err != nil {
		panic(err)
	}
	return admission.Request{AdmissionRequest: request}
}

// review calls a webhook. If the leader does not answer in time, a standby does.
func (s *simulation) review(r simReview, then func(admission.Response)) {
	request, l, answered := r.request(), s.leader, false
	answer := func(response admission.Response) {
		if !answered {
			answered = true
			s.note("  %s %s: %d %s %q", r.path, simLabel{r.object}, response.Result.Code, response.Result.Message, response.Warnings)
			if response.Result.Code == http.StatusForbidden {
				s.reached[gotDenial]++
			}
			if r.answered != nil {
				r.answered(response)
			}
			then(response)
		}
	}
	standby := func() {
		if answered {
			return
		}
		if response, known := webhook.Leaderless(r.path, request); known {
			answer(response)
		} else if r.path == contract.PathChange {
			answer(admission.Allowed("").WithWarnings("the failure of this webhook is ignored"))
		} else {
			answer(admission.Errored(http.StatusServiceUnavailable, errors.New("no leader")))
		}
	}
	if !l.serving {
		s.soon(standby)
		return
	}
	timeout, limit := 10*time.Second, engine.Patience
	switch r.path {
	case contract.PathGate:
		timeout = time.Second
	case contract.PathChange:
		timeout, limit = 3*time.Second, webhook.ChangePatience
	}
	s.after(timeout, standby)
	l.spawn(limit-5*time.Millisecond, func(ctx context.Context) func() {
		response := l.Admit(ctx, r.path, request)
		return func() {
			if l.serving {
				answer(response)
			}
		}
	})
}

// admit has a write validated and then, in time, stored, unless a later plugin refuses it or store does.
// It tells done how that ended.
func (s *simulation) admit(r simReview, store func(since uint64) bool, done func(code int32)) {
	since, deadline := s.revision, time.Now().Add(abandonTime)
	s.review(r, func(response admission.Response) {
		s.soon(func() {
			code := response.Result.Code
			if response.Allowed && (r.dryRun || s.unlucky(5) || time.Now().After(deadline) || !store(since)) {
				code = http.StatusConflict
			}
			if done != nil {
				done(code)
			}
		})
	})
}

// A simLabel describes an object in the log.
type simLabel struct{ metav1.Object }

func (l simLabel) String() string {
	text := fmt.Sprintf("%s/%s %s@%s", l.GetNamespace(), cmp.Or(l.GetName(), l.GetGenerateName()), l.GetUID(), l.GetResourceVersion())
	switch o := l.Object.(type) {
	case *corev1.Pod:
		return fmt.Sprintf("pod %s cpu=%s rate=%s gates=%d node=%s %s deleting=%t claims=%d %v",
			text, o.Spec.Containers[0].Resources.Requests.Cpu(), o.Labels[simRate],
			len(o.Spec.SchedulingGates), o.Spec.NodeName, o.Status.Phase, o.DeletionTimestamp != nil, len(o.Spec.ResourceClaims), o.Annotations)
	case *aaq.AAQ:
		return fmt.Sprintf("installation %s sidecars=%d", text, len(o.Spec.Configuration.SidecarEvaluators))
	case *simInstance:
		return fmt.Sprintf("instance %s spec=%d status=%d node=%s", text, o.wanted, o.running, o.node)
	case *simOwner:
		return fmt.Sprintf("%s %s size=%d suspended=%t by=%v succeeded=%d failed=%t %v", o.gang.kind, text, o.gang.size, o.suspended, o.managers, o.succeeded, o.failed, o.Annotations)
	case *simMigration:
		return fmt.Sprintf("migration %s failed=%t", text, o.failed)
	case *resourceapi.ResourceClaim:
		return fmt.Sprintf("claim %s %v", text, allocatedUse(o))
	case *aaq.ApplicationAwareResourceQuota:
		return fmt.Sprintf("quota %s %v guaranteed=%v %v", text, limitsOf(o.Spec.Hard), limitsOf(o.Spec.Guaranteed), o.Annotations)
	case *aaq.ApplicationAwareClusterResourceQuota:
		return fmt.Sprintf("cluster quota %s %v %v", text, limitsOf(o.Spec.Quota.Hard), o.Annotations)
	default:
		return fmt.Sprintf("%s %v", text, l.GetLabels())
	}
}
