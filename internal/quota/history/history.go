// Package history keeps the teams' recent use in a ConfigMap, so that their turns go on under the next leader.
package history

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/watch"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const (
	// shortestPause is between two writes of a small record. A large one is written at no more than bytesPerSecond.
	shortestPause  = 2 * time.Second
	bytesPerSecond = 4096
	// readPatience is how long a new leader tries to read the record. It would rather release pods out of turn than not at all.
	readPatience = 10 * time.Second
)

// A Store keeps the record. Make one with New.
type Store struct {
	watch.Env
	// last is what the last leader has written, until the engine starts.
	last record

	// saving is held during a write. saved is the ledger's count of changes at the last one.
	saving *semaphore.Weighted
	saved  uint64
}

// New has a leader read the last one's record before its first decision, and keep it up to date.
func New(m *manager.Manager) *Store {
	s := &Store{Env: m.Env, saving: semaphore.NewWeighted(1)}
	m.AddStep(manager.BeforeReady, s.read)
	m.AddLoop(manager.Ready, s.keepUpToDate)
	m.Engine.AddHandlers(engine.Handlers{Started: func(tx *engine.Tx) {
		tx.Ledger.RestoreRecentUses(s.last.uses(), s.last.Time)
		s.last = record{}
	}})
	return s
}

func (s *Store) read(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	configMaps := s.Kube.CoreV1().ConfigMaps(s.Engine.Namespace)
	stored, err := configMaps.Get(ctx, contract.RecentUse, metav1.GetOptions{})
	for client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) && worker.Sleep(ctx, worker.FirstRetry) {
		stored, err = configMaps.Get(ctx, contract.RecentUse, metav1.GetOptions{})
	}
	if err == nil {
		s.last, err = decode(stored.BinaryData[dataKey])
	}
	if client.IgnoreNotFound(err) != nil {
		klog.ErrorS(err, "Cannot read the teams' recent use, so their turns start afresh", "configMap", contract.RecentUse)
	}
}

func (s *Store) keepUpToDate(ctx context.Context) {
	for pause := shortestPause; worker.Sleep(ctx, pause); {
		pause = max(shortestPause, time.Duration(s.Save(ctx)/bytesPerSecond)*time.Second)
	}
}

// Save writes the record, and returns its size. It writes nothing while no team's use changes, since a reader can work out
// how constant use fades.
func (s *Store) Save(ctx context.Context) (size int) {
	if s.saving.Acquire(ctx, 1) != nil {
		return 0
	}
	defer s.saving.Release(1)
	var uses []ledger.RecentUse
	changes, now := s.saved, time.Now()
	s.Engine.View(func(tx *engine.Tx) {
		if tx.Ledger.UseChanges() != s.saved {
			changes, uses = tx.Ledger.UseChanges(), tx.Ledger.RecentUses()
		}
	})
	if changes == s.saved {
		return 0
	}
	data := newRecord(uses, now.Unix()).encode()
	if err := s.write(ctx, data); err == nil {
		s.saved = changes
	} else if ctx.Err() == nil {
		klog.ErrorS(err, "Cannot record the teams' recent use, and will try again", "configMap", contract.RecentUse)
	}
	return len(data)
}

func (s *Store) write(ctx context.Context, data []byte) error {
	configMaps := s.Kube.CoreV1().ConfigMaps(s.Engine.Namespace)
	wanted := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: contract.RecentUse}, BinaryData: map[string][]byte{dataKey: data}}
	_, err := configMaps.Update(ctx, wanted, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, wanted, metav1.CreateOptions{})
	}
	return err
}
