package certs

import (
	"bytes"
	"testing"
	"time"
)

// A leader takes over after every possible number of seconds of its predecessor's work.
func TestATokenDiesWithinAMinuteAndNeverWhileItIsUsed(t *testing.T) {
	for handOver := range 80 {
		s := renewed(t, Set{}, start, never)
		bundle := s.Bundle()
		var leader rotation
		firstUse, lastUse := map[string]time.Time{}, map[string]time.Time{}
		for second := range 200 {
			now := start.Add(time.Duration(second) * time.Second)
			if second == handOver {
				leader = rotation{}
				for token := range firstUse {
					if s.Accepts(token) {
						firstUse[token] = now // Berth serves again
					}
				}
			}
			if leader.due(s, now) {
				next, err := s.withNewToken(now)
				if err != nil {
					t.Fatal(err)
				}
				s = renewed(t, next, now, always)
			}
			token := leader.token(s, now, tokenNotice)
			leader.publish(token, now)
			lastUse[token] = now
			if firstUse[token].IsZero() {
				firstUse[token] = now
			}
			for token, first := range firstUse {
				accepted := s.Accepts(token)
				if accepted && now.Sub(first) > 55*time.Second {
					t.Fatalf("with a hand-over at %d s, a token is accepted %s after its first use", handOver, now.Sub(first))
				}
				if !accepted && now.Sub(lastUse[token]) < tokenGrace {
					t.Fatalf("with a hand-over at %d s, a token is refused %s after its last use", handOver, now.Sub(lastUse[token]))
				}
			}
		}
		if len(firstUse) > 10 || !bytes.Equal(s.Bundle(), bundle) {
			t.Fatalf("with a hand-over at %d s, %d tokens were published in 200 s, or the authorities have changed", handOver, len(firstUse))
		}
	}
}
