package review

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// turns lets a few reviews run at once. Each user waits for a turn with only one review, so that a user who sends many
// delays another by at most one.
type turns struct {
	all *semaphore.Weighted

	mu    sync.Mutex
	users map[string]*userTurn
}

type userTurn struct {
	one *semaphore.Weighted
	// reviews counts those of the user that run or wait.
	reviews int
}

func newTurns(atOnce int64) *turns {
	return &turns{all: semaphore.NewWeighted(atOnce), users: map[string]*userTurn{}}
}

// take waits for a turn until the context ends.
func (t *turns) take(ctx context.Context, user string) (done func(), err error) {
	own := t.count(user, 1)
	if err := own.Acquire(ctx, 1); err != nil {
		t.count(user, -1)
		return nil, err
	}
	leave := func() {
		own.Release(1)
		t.count(user, -1)
	}
	if err := t.all.Acquire(ctx, 1); err != nil {
		leave()
		return nil, err
	}
	return func() {
		t.all.Release(1)
		leave()
	}, nil
}

// count changes the number of a user's reviews, and returns the semaphore that they share.
func (t *turns) count(user string, delta int) *semaphore.Weighted {
	t.mu.Lock()
	defer t.mu.Unlock()
	turn := t.users[user]
	if turn == nil {
		turn = &userTurn{one: semaphore.NewWeighted(1)}
		t.users[user] = turn
	}
	turn.reviews += delta
	if turn.reviews == 0 {
		delete(t.users, user)
	}
	return turn.one
}
