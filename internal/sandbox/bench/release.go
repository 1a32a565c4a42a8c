package bench

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	shortLine = 100
	// samplesPerRound is the number of timed releases, and idlePerRound the time in which writes are counted.
	samplesPerRound = 20
	idlePerRound    = 6 * time.Second
)

func (b *bench) release(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b.say("making %d pods wait", b.Waiting)
	few := min(shortLine, b.Waiting)
	short, shortErr := b.newLine(ctx, "short", few)
	long, longErr := b.newLine(ctx, "long", b.Waiting)
	lone, loneErr := b.newProbe(ctx, "none", b.withoutQuota, 0)
	if err := errors.Join(shortErr, longErr, loneErr); err != nil {
		return err
	}
	timings := []*timing{
		{title: fmt.Sprintf("freed room to next release, %d pods waiting", few), take: short.free},
		{title: fmt.Sprintf("freed room to next release, %d pods waiting", b.Waiting), take: long.free},
		{title: "one create with no quota, to its watch event", take: lone.create},
	}
	for range b.Rounds * samplesPerRound {
		if err := takeTurns(ctx, timings...); err != nil {
			return err
		}
	}

	// Not settledWrites, which would wait for ever for a controller that never rests.
	idle := time.Duration(b.Rounds) * idlePerRound
	time.Sleep(2 * settle)
	before, beforeErr := b.countWrites(ctx)
	time.Sleep(idle)
	after, afterErr := b.countWrites(ctx)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}

	rows := []string{"TIME\tMS\tRATIO TO THE FIRST"}
	for _, t := range timings {
		rows = append(rows, fmt.Sprintf("%s\t%.1f\t%.2f", t.title, median(t.results), median(t.results)/median(timings[0].results)))
	}
	rows = append(rows, "", fmt.Sprintf("API writes in %s of idling, leases and the webhooks' token aside: %.0f", idle, after.withoutToken().total()-before.withoutToken().total()))
	return b.print(fmt.Sprintf("Medians of %d turns", b.Rounds*samplesPerRound), rows...)
}
