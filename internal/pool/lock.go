package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/remote"
)

// A hold is the locks of a pool's hosts.
type hold struct {
	// lose ends the work that relies on them.
	lose context.CancelCauseFunc
	// holder is the same for all holds of one apply.
	holder string
	// hosts has the identity of each that is held.
	hosts map[string]bool

	mutex sync.Mutex
	// locks are by machine.
	locks map[string][]*remote.Lock
}

func lockedError(machine, holder string) error {
	return fmt.Errorf("%s is locked by %s. Wait for that to end: the lock goes with its connection", machine, holder)
}

// take locks the hosts that were reached and are not yet held. One goes first, so that of two applies
// that start together, one gets all.
func (p *Pool) take(ctx context.Context, h *hold, seen *facts.Pool) (took bool, err error) {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(seen.Hosts)) {
		// Two machines can be one host, as after a wipe and a new name.
		if host := seen.Hosts[name]; host.Unreachable == "" && !h.hosts[host.Identity] && p.mayChange(name, host) {
			names, h.hosts[host.Identity] = append(names, name), true
		}
	}
	if len(names) == 0 {
		return false, nil
	}
	if err := p.lock(ctx, h, names[0]); err != nil {
		return false, err
	}
	var locking errgroup.Group
	for _, name := range names[1:] {
		locking.Go(func() error { return p.lock(ctx, h, name) })
	}
	return true, locking.Wait()
}

// mayChange leaves out the host of a machine that has left the file, if it has become another's.
func (p *Pool) mayChange(name string, host *facts.Host) bool {
	has := host.Membership
	return has != nil && has.Machine == name && has.Pool == p.file.Pool.Name ||
		slices.ContainsFunc(p.spec().Machines, func(m berth.Machine) bool { return m.Name == name })
}

func (p *Pool) lock(ctx context.Context, h *hold, name string) error {
	lock, err := p.link(name).host.Lock(ctx, facts.LockFile, h.holder)
	locked, is := errors.AsType[*remote.LockedError](err)
	// After a link has gone silent, the host keeps this apply's own lock until its lease ends.
	for end := time.Now().Add(2 * time.Minute); is && locked.Holder == h.holder && time.Now().Before(end); {
		time.Sleep(time.Second)
		lock, err = p.link(name).host.Lock(ctx, facts.LockFile, h.holder)
		locked, is = errors.AsType[*remote.LockedError](err)
	}
	if is {
		return lockedError(name, locked.Holder)
	} else if err != nil {
		return fmt.Errorf("%s: locking: %w", name, err)
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.locks[name] = append(h.locks[name], lock)
	go func() {
		select {
		case <-lock.Lost():
			h.lose(fmt.Errorf("%s: %w, and its lock with it", name, remote.ErrDropped))
		case <-ctx.Done():
		}
	}()
	return nil
}

func (h *hold) release() {
	h.lose(nil)
	var releases sync.WaitGroup
	for name := range h.locks {
		releases.Go(func() { h.releaseHost(name) })
	}
	releases.Wait()
}

// releaseHost lets the work go on without a machine's lock.
func (h *hold) releaseHost(name string) {
	h.mutex.Lock()
	locks := h.locks[name]
	h.mutex.Unlock()
	for _, lock := range locks {
		lock.Release()
	}
}

// outwait returns once no step of an earlier apply runs.
func (p *Pool) outwait(ctx context.Context, seen *facts.Pool, observer Observer) (waited bool, err error) {
	for _, name := range slices.Sorted(maps.Keys(seen.Hosts)) {
		if seen.Hosts[name].Busy {
			observer.Say(name + ": waiting for a step that an earlier run has left going, which holds " + facts.StepLockFile)
			if _, err := p.link(name).host.Run(ctx, guarded("", nil)); err != nil {
				return false, fmt.Errorf("%s: %w", name, err)
			}
			waited = true
		}
	}
	return waited, nil
}

func whoAmI() string {
	name := "someone"
	if me, err := user.Current(); err == nil {
		name = me.Username
	}
	machine, _ := os.Hostname()
	return fmt.Sprintf("%s on %s (process %d, since %s)", name, machine, os.Getpid(), time.Now().UTC().Format(time.RFC3339))
}
