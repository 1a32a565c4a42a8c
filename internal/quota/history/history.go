// Package history keeps the teams' recent use in a ConfigMap, so that their turns go on under the next leader.
package history

import (
	"context"
	"time"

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

type store struct {
	watch.Env
	// last is what the last leader has written, until the engine starts.
	last record
}

// Add has a leader read the last one's record before its first decision, and keep it up to date.
func Add(m *manager.Manager) {
	s := &store{Env: m.Env}
	m.AddStep(manager.BeforeReady, s.read)
	m.AddLoop(manager.Ready, s.keepUpToDate)
	m.Engine.AddHandlers(engine.Handlers{Started: func(tx *engine.Tx) {
		tx.Ledger.RestoreRecentUses(s.last.uses(), s.last.Time)
		s.last = record{}
	}})
}

func (s *store) read(ctx context.Context) {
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

// keepUpToDate writes nothing while no team's use changes, since a reader can work out how constant use fades.
func (s *store) keepUpToDate(ctx context.Context) {
	var written uint64
	for pause := shortestPause; worker.Sleep(ctx, pause); {
		var (
			changes = written
			uses    []ledger.RecentUse
			now     int64
		)
		s.Engine.View(func(tx *engine.Tx) {
			if tx.Phase() == engine.Running && tx.Ledger.UseChanges() != written {
				changes, uses, now = tx.Ledger.UseChanges(), tx.Ledger.RecentUses(), time.Now().Unix()
			}
		})
		if pause = shortestPause; changes == written {
			continue
		}
		data := newRecord(uses, now).encode()
		pause = max(pause, time.Duration(len(data)/bytesPerSecond)*time.Second)
		if err := s.write(ctx, data); err == nil {
			written = changes
		} else if ctx.Err() == nil {
			klog.ErrorS(err, "Cannot record the teams' recent use, and will try again", "configMap", contract.RecentUse)
			pause = max(pause, readPatience)
		}
	}
}

func (s *store) write(ctx context.Context, data []byte) error {
	configMaps := s.Kube.CoreV1().ConfigMaps(s.Engine.Namespace)
	wanted := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: contract.RecentUse}, BinaryData: map[string][]byte{dataKey: data}}
	_, err := configMaps.Update(ctx, wanted, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, wanted, metav1.CreateOptions{})
	}
	return err
}
