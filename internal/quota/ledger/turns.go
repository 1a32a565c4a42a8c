package ledger

import (
	"cmp"
	"container/list"
	"math"
	"slices"
)

const (
	// ranksPerSecond is how many waiting teams get a new rank just because a second has passed, and ranksAtOnce how many do
	// after a longer time. If there are more, they are gone through in turn, so that no decision has to wait for all of them.
	ranksPerSecond, ranksAtOnce = 4, 64
	// staleRankTime is the age, in seconds, from which a rank is worth waking up for.
	staleRankTime = 5 * 60
)

// turns keeps the waiting teams in order of their recent use.
type turns struct {
	// root is the parent of the teams that have no other. It is no team itself.
	root     team
	ofQuotas map[TeamID]*team
	serial   uint64

	// stale has the teams whose use, weight or classes have changed since their rank was worked out.
	stale []*team
	// waiting has the teams with classes, from the oldest rank to the newest.
	waiting list.List
	// renewed is when some of those last got a new rank.
	renewed int64
	timer   timer
}

// A rank orders the teams that have one parent. The lowest goes first.
type rank struct {
	// use is the team's largest share of any limit of late, over its weight.
	use    float64
	oldest age
	// team and serial only tell ranks apart. Two teams have the same ID while one replaces the other.
	team   TeamID
	serial uint64
}

func (r *rank) compare(other *rank) int {
	if r.use != other.use {
		return cmp.Compare(r.use, other.use)
	}
	return cmp.Or(r.oldest.compare(other.oldest), r.team.Compare(other.team), cmp.Compare(r.serial, other.serial))
}

type age struct {
	created int64
	arrival uint64
}

var noAge = age{created: math.MaxInt64}

func (a age) compare(other age) int {
	return cmp.Or(cmp.Compare(a.created, other.created), cmp.Compare(a.arrival, other.arrival))
}

// compareTurns orders two different teams by the ranks of their ancestors that have the same parent. Nil is the root,
// and a team goes before its children.
func compareTurns(a, b *team) int {
	switch {
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	x, y := a.ancestorAt(b.depth), b.ancestorAt(a.depth)
	if x == y {
		return cmp.Compare(a.depth, b.depth)
	}
	for x.parent != y.parent {
		x, y = x.parent, y.parent
	}
	return x.rank.compare(&y.rank)
}

// ancestorAt returns the team itself if it lies no deeper.
func (t *team) ancestorAt(depth int) *team {
	for t.depth > depth {
		t = t.parent
	}
	return t
}

func (t *team) has(other *team) bool { return other != nil && other.ancestorAt(t.depth) == t }

func (t *team) indexOf(r *rank) int {
	i, _ := slices.BinarySearchFunc(t.children, r, func(child *team, r *rank) int { return child.rank.compare(r) })
	return i
}

func (t *team) addChild(child *team) {
	t.children = slices.Insert(t.children, t.indexOf(&child.rank), child)
}

func (t *team) removeChild(child *team) {
	i := t.indexOf(&child.rank)
	t.children, child.outer = slices.Delete(t.children, i, i+1), nil
}

// countClass follows a class that enters the queue, if delta is 1, or is withdrawn from it.
func (l *Ledger) countClass(c *class, delta int) {
	for t := c.head.team; t != nil && t.parent != nil; t = t.parent {
		t.classes += delta
		if at := (age{c.head.Created, c.head.Arrival}); at.compare(t.oldest) < 0 {
			t.oldest = at
			l.outdateRank(t)
		} else if t.classes == 0 {
			l.outdateRank(t)
		}
	}
}

func (l *Ledger) outdateRank(t *team) {
	if !t.stale {
		t.stale, l.turns.stale = true, append(l.turns.stale, t)
	}
}

// followTurns gives a new rank to the teams that have changed, and to some of those whose rank is only old.
func (l *Ledger) followTurns() {
	l.recordUse()
	s, now := &l.turns, l.clock.now
	if s.renewed < now {
		for e, n := s.waiting.Front(), min((now-s.renewed)*ranksPerSecond, ranksAtOnce); e != nil && n > 0; e, n = e.Next(), n-1 {
			l.outdateRank(e.Value.(*team))
		}
		s.renewed = now
	}
	if len(s.stale) == 0 {
		return
	}
	slices.SortFunc(s.stale, func(a, b *team) int { return a.id.Compare(b.id) })
	for _, t := range s.stale {
		l.renewRank(t)
	}
	clear(s.stale)
	s.stale = s.stale[:0]
	if s.waiting.Len() <= ranksAtOnce {
		l.clock.stop(&s.timer)
	} else if !s.timer.isSet() {
		l.clock.set(&s.timer, max(s.waiting.Front().Value.(*team).ranked+staleRankTime, now+1), func() {})
	}
}

func (l *Ledger) renewRank(t *team) {
	t.stale = false
	switch waiting := &l.turns.waiting; {
	case t.classes == 0:
		if t.waiting != nil {
			waiting.Remove(t.waiting)
		}
		t.waiting, t.oldest = nil, noAge
		return
	case t.waiting == nil:
		t.waiting = waiting.PushBack(t)
	default:
		waiting.MoveToBack(t.waiting)
	}
	now := t.rank
	now.use, now.oldest, t.ranked = l.recentShare(t)/t.weight, t.oldest, l.clock.now

	siblings := t.parent.children
	from, to := t.parent.indexOf(&t.rank), t.parent.indexOf(&now)
	switch {
	case to > from+1:
		copy(siblings[from:], siblings[from+1:to])
		siblings[to-1] = t
	case to < from:
		copy(siblings[to+1:], siblings[to:from])
		siblings[to] = t
	default:
		t.rank = now
		return
	}
	l.move(t, now)
}

// move gives a team a rank that changes its turn. Its classes stand side by side in every tree, so they are moved in one
// piece, and the cost does not grow with their number.
func (l *Ledger) move(t *team, to rank) {
	var putBack []func()
	takeOut := func(trees ...teamOrdered) (found bool) {
		for _, tree := range trees {
			if tree.empty() {
				continue
			}
			found = true
			for _, guaranteed := range [...]bool{true, false} {
				if put := tree.takeOut(t, guaranteed); put != nil {
					putBack = append(putBack, put)
				}
			}
		}
		return found
	}
	takeOut(&l.judging.fresh, &l.judging.offers, &l.promoting.fresh, &l.promoting.offers)
	for _, outer := range t.outer {
		for _, q := range outer.withParts() {
			if takeOut(&q.blocked) {
				l.judging.recheck(q)
			}
			for _, m := range q.limits {
				found := takeOut(&m.blocked, &m.blockedWithKept, &m.blockedWhileOverKept, &m.sweeps)
				if r := m.reservation; r != nil {
					found = takeOut(&r.due, &r.behind) || found
				}
				if p := m.promotions; p != nil && takeOut(&p.candidates, &p.outOfTurn, &p.behind) {
					l.promoting.recheck(p)
					found = true
				}
				if found || m.promotions != nil {
					l.judging.recheck(m)
				}
			}
		}
	}
	t.rank = to
	for _, put := range putBack {
		put()
	}
}

// teamOrdered is a tree of any type.
type teamOrdered interface {
	empty() bool
	// takeOut removes a team's values, either the guaranteed ones or the others. It returns the function that puts them back
	// where the team then stands, or nil if there are none.
	takeOut(t *team, guaranteed bool) (putBack func())
}

func (t *tree[T]) empty() bool { return t.size == 0 }

func (t *tree[T]) takeOut(owner *team, guaranteed bool) func() {
	side := func(p *Place) int {
		if p.Guaranteed == guaranteed && owner.has(p.team) {
			return 0
		}
		return p.Compare(Place{Guaranteed: guaranteed, team: owner})
	}
	var own *node[T]
	if t.root, own = t.root.cut(side); own == nil {
		return nil
	}
	return func() { t.root = t.root.paste(own, func(p *Place) bool { return side(p) < 0 }) }
}
