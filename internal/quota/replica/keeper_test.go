package replica_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/replica"
)

const namespace = "team"

var (
	web     = replica.Deployment.Owner("web")
	db      = replica.StatefulSet.Owner("db")
	machine = replica.VirtualMachine.Owner("vm")
)

// A rig is a keeper and its ledger, with one quota of CPUs and a clock of its own.
type rig struct {
	*testing.T
	*replica.Keeper
	ledger   *ledger.Ledger
	now      time.Time
	revision uint64
	costs    map[string]ledger.Cost
	released []string
}

func newRig(t *testing.T, cpus uint64) *rig {
	l := ledger.New()
	l.SetNamespace(namespace, true, nil)
	l.SetQuota(ledger.Quota{ID: ledger.QuotaID{Namespace: namespace, Name: "team"}, Hard: ledger.Amounts{"cpu": ledger.Units(cpus)}})
	return &rig{T: t, Keeper: replica.NewKeeper(l), ledger: l, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), costs: map[string]ledger.Cost{}}
}

func id(name string) ledger.ID { return ledger.ID{Resource: "pods", Namespace: namespace, Name: name} }

func (r *rig) add(name, owner string, cpus uint64, stage replica.Stage) {
	r.costs[name] = ledger.Cost{Scope: ledger.Scope{Pod: true}, Owner: owner, Price: ledger.NewPrice(ledger.Amounts{"cpu": ledger.Units(cpus)})}
	r.move(name, stage)
}

func (r *rig) move(name string, stage replica.Stage) {
	r.revision++
	object := ledger.Object{ID: id(name), Version: ledger.Version{UID: name, Revision: r.revision}, Cost: r.costs[name], Waiting: stage == replica.Waiting}
	if stage == replica.Overdue || stage == replica.Ended {
		object.Cost.Price = nil
	}
	r.Observe(object, stage, r.now)
	r.ledger.Observe(object)
}

func (r *rig) remove(name string) {
	r.Forget(id(name), r.now)
	r.ledger.Forget(id(name))
}

// pass lets some time go by, and checks which pods are released in it.
func (r *rig) pass(duration time.Duration, want string) {
	r.Helper()
	r.released = nil
	r.decide()
	for range duration / replica.ReviewInterval {
		r.now = r.now.Add(replica.ReviewInterval)
		r.Review(r.now)
		r.decide()
	}
	if got := strings.Join(r.released, " "); got != want {
		r.Fatalf("released within %s: %q, want %q", duration, got, want)
	}
}

func (r *rig) decide() {
	for releases := r.ledger.Decide(); len(releases) > 0; releases = r.ledger.Decide() {
		for _, release := range releases {
			r.released = append(r.released, release.ID.Name)
			r.move(release.ID.Name, replica.Serving)
		}
	}
}

func ownerOf(service string, ordinal int) string {
	if service == db {
		return fmt.Sprint(db, "/", ordinal)
	}
	return service
}

// full has a service fill a quota with pods of one CPU, and another pod wait.
func full(t *testing.T, owner string, replicas int) *rig {
	r := newRig(t, uint64(replicas))
	r.SetDesired(namespace, owner, replica.Desired{Replicas: replicas})
	for i := range replicas {
		r.add(fmt.Sprint("old-", i), ownerOf(owner, i), 1, replica.Serving)
	}
	r.add("filler", "", 1, replica.Waiting)
	r.pass(0, "")
	return r
}

func TestRoomIsKeptForTwoMinutesAfterThePodIsGone(t *testing.T) {
	r := full(t, db, 1)
	r.move("old-0", replica.Terminating)
	r.pass(time.Hour, "")
	r.move("old-0", replica.Overdue)
	r.pass(time.Hour, "")
	r.remove("old-0")
	r.pass(115*time.Second, "")
	r.pass(4*time.Second, "filler")
	if r.Keeping() {
		t.Error("room is still kept")
	}
}

func TestADeploymentOnALostNodeDoesNotKeepRoomForEver(t *testing.T) {
	r := full(t, web, 1)
	r.move("old-0", replica.Overdue)
	r.add("too-large", web, 2, replica.Waiting)
	r.pass(115*time.Second, "")
	r.pass(4*time.Second, "filler")
}

func TestRoomThatNoReplacementNeedsGoesToTheQueue(t *testing.T) {
	r := full(t, web, 2)
	r.add("second-filler", "", 1, replica.Waiting)
	r.remove("old-0")
	r.remove("old-1")
	r.pass(time.Minute, "")
	r.SetDesired(namespace, web, replica.Desired{Replicas: 1})
	r.pass(4*time.Second, "filler")
	r.add("new", web, 1, replica.Waiting)
	r.pass(time.Hour, "new")
}

func TestBatchPodsHandTheirRoomOnAtOnce(t *testing.T) {
	r := full(t, "", 1)
	r.move("old-0", replica.Ended)
	r.pass(0, "filler")
}

func TestASurgePodGetsTheRoomOfTheOldOne(t *testing.T) {
	r := full(t, web, 2)
	r.SetDesired(namespace, web, replica.Desired{Replicas: 1})
	r.move("old-0", replica.Terminating)
	r.add("surge", web, 1, replica.Waiting)
	r.pass(time.Minute, "")
	r.remove("old-0")
	r.pass(time.Minute, "surge")
}

func TestOneRoomIsForOnePod(t *testing.T) {
	r := full(t, web, 1)
	r.SetDesired(namespace, web, replica.Desired{Replicas: 3})
	r.add("job", "", 1, replica.Serving)
	r.ledger.SetQuota(ledger.Quota{ID: ledger.QuotaID{Namespace: namespace, Name: "team"}, Hard: ledger.Amounts{"cpu": ledger.Units(2)}})
	r.add("first", web, 1, replica.Waiting)
	r.add("second", web, 1, replica.Waiting)
	r.remove("old-0")
	r.remove("job")
	r.pass(time.Hour, "first filler")
}

func TestLargerReplacementsShareTheRoomOfAll(t *testing.T) {
	r := full(t, web, 3)
	for i := range 3 {
		r.remove(fmt.Sprint("old-", i))
	}
	r.add("large", web, 2, replica.Waiting)
	r.pass(time.Minute, "large")
	r.add("small", web, 1, replica.Waiting)
	r.pass(time.Hour, "small")
}

func TestTheLastOfSeveralGrownReplicasStillGoesFirst(t *testing.T) {
	r := newRig(t, 20)
	r.SetDesired(namespace, web, replica.Desired{Replicas: 4})
	r.add("job", "", 4, replica.Serving)
	r.add("filler", "", 4, replica.Waiting)
	for i := range 4 {
		r.add(fmt.Sprint("old-", i), web, 4, replica.Serving)
		r.remove(fmt.Sprint("old-", i))
	}
	for i := range 4 {
		r.add(fmt.Sprint("new-", i), web, 5, replica.Waiting)
	}
	r.pass(time.Minute, "new-0 new-1 new-2")
	r.remove("job")
	r.pass(0, "new-3")
}

func TestASmallReplacementLeavesTheLargeRoom(t *testing.T) {
	r := newRig(t, 9)
	r.SetDesired(namespace, web, replica.Desired{Replicas: 2})
	r.add("large", web, 8, replica.Serving)
	r.add("small", web, 1, replica.Serving)
	r.add("filler", "", 1, replica.Waiting)
	r.remove("large")
	r.move("small", replica.Terminating)
	r.add("new-small", web, 1, replica.Waiting)
	r.pass(time.Minute, "new-small")
	r.remove("small")
	r.add("new-large", web, 8, replica.Waiting)
	r.pass(time.Hour, "new-large")
}

func TestAStatefulSetKeepsTheRoomOfItsOrdinalsAlone(t *testing.T) {
	r := full(t, db, 2)
	r.SetDesired(namespace, db, replica.Desired{Replicas: 1})
	r.remove("old-0")
	r.remove("old-1")
	r.add("second-filler", "", 1, replica.Waiting)
	r.pass(time.Minute, "filler")
	r.add("new", ownerOf(db, 0), 1, replica.Waiting)
	r.pass(0, "new")
}

func TestAMigrationKeepsNoRoom(t *testing.T) {
	r := full(t, machine, 1)
	r.add("target", machine, 0, replica.Serving)
	r.move("old-0", replica.Ended)
	r.pass(0, "filler")
}

func TestAnOrphanedPodKeepsNoRoom(t *testing.T) {
	r := full(t, web, 1)
	r.add("old-0", "", 1, replica.Serving)
	r.remove("old-0")
	r.pass(0, "filler")
}

// successor returns the next leader's rig, which has found the given pods and the record.
func (r *rig) successor(cpus uint64, desired int, find func(*rig)) *rig {
	record, err := replica.ParseRecord(r.Record(namespace).Text())
	if err != nil {
		r.Fatal(err)
	}
	next := newRig(r.T, cpus)
	next.now = r.now
	next.SetDesired(namespace, db, replica.Desired{Replicas: desired})
	next.add("filler", "", 1, replica.Waiting)
	find(next)
	next.Restore(namespace, record, next.now)
	return next
}

func TestChangesOfLeaderDoNotProlongTheTime(t *testing.T) {
	r := full(t, db, 1)
	r.remove("old-0")
	for range 3 {
		r.pass(35*time.Second, "")
		r = r.successor(1, 1, func(*rig) {})
	}
	r.pass(15*time.Second, "filler")
}

func TestAReplicaThatWentWhileNobodyLed(t *testing.T) {
	survivor := func(r *rig) { r.add("old-0", ownerOf(db, 0), 1, replica.Serving) }
	r := full(t, db, 2).successor(2, 2, survivor)
	r.pass(55*time.Second, "")
	r.pass(5*time.Second, "filler")

	r = full(t, db, 2).successor(2, 1, survivor)
	r.pass(0, "filler")

	r = full(t, db, 2).successor(2, 2, func(r *rig) {
		survivor(r)
		r.add("old-1", ownerOf(db, 1), 1, replica.Terminating)
	})
	r.pass(time.Hour, "")
	r.remove("old-1")
	r.pass(115*time.Second, "")
	r.add("new", ownerOf(db, 1), 1, replica.Waiting)
	r.pass(0, "new")
}

func TestAStoredRecordOpens(t *testing.T) {
	const stored = `[{"service":"StatefulSet.apps/db","count":2,"names":["0","1"],"price":{"cpu":"1"},"scope":{"priorityClass":"high"}},` +
		`{"service":"Deployment.apps/web","count":1,"price":{"cpu":"500m"},"keptUntil":"2027-01-01T00:01:00Z"}]`
	record, err := replica.ParseRecord(stored)
	if err != nil || record.Text() != stored {
		t.Errorf("it comes back as %s: %v", record.Text(), err)
	}
	if text := slices.Repeat(record, 5000).Text(); len(text) > 200<<10 || len(text) < 150<<10 {
		t.Errorf("a very long record takes %d bytes", len(text))
	}
}
