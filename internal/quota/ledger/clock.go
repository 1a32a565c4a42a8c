package ledger

// A clock has the time that the caller last gave, in seconds since 1970, and what is to happen at later times.
type clock struct {
	now    int64
	timers tree[func()]
	serial uint64
}

// A timer is the place of one function in a clock's tree. The zero timer is not set.
type timer struct{ at Place }

func (t *timer) isSet() bool { return t.at.Arrival != 0 }

func (c *clock) set(t *timer, at int64, run func()) {
	c.stop(t)
	c.serial++
	t.at = Place{Created: at, Arrival: c.serial}
	c.timers.insert(t.at, Amount{}, func() {
		t.at = Place{}
		run()
	})
}

func (c *clock) stop(t *timer) {
	if t.isSet() {
		c.timers.remove(t.at)
		t.at = Place{}
	}
}

func (c *clock) runTimers() {
	for first := c.timers.first(); first != nil && first.place.Created <= c.now; first = c.timers.first() {
		c.timers.removeFirst()
		first.value()
	}
}

// SetTime tells the ledger the time, in seconds since 1970 like all its times. It never goes back.
func (l *Ledger) SetTime(now int64) { l.clock.now = max(l.clock.now, now) }

// NextTimer returns the time at which to call SetTime and Decide even if nothing has happened, if there is one.
func (l *Ledger) NextTimer() (at int64, set bool) {
	if first := l.clock.timers.first(); first != nil {
		return first.place.Created, true
	}
	return 0, false
}
