package certs

import "time"

// When a call to a webhook fails, the API server shows its URL, and so the token, to whoever made the
// request. Berth cannot know of every such call, since it may never have arrived. So tokens change all the
// time. One is accepted for tokenNotice and twice tokenGrace after it is first used, and these times are as
// long as a minute allows, because each change makes the API servers reload Berth's webhooks.
const (
	// tokenNotice is how long a new token is in the Secret before the API servers are given it.
	tokenNotice = 20 * time.Second
	// shortNotice replaces tokenNotice for a new leader, whose tokens were probably shown while none led.
	shortNotice = 3 * time.Second
	// tokenGrace is how long the last token is still accepted. It covers an API server that is behind, and
	// a call that a replica repeats to the leader until the webhook's ten seconds have passed.
	tokenGrace = 15 * time.Second
)

// A rotation decides when a leader publishes the next token, and when it drops the last. It makes no
// request, and is told the time.
type rotation struct {
	// next is the newest token of the Secret, and noticed is when this leader first saw it.
	next    string
	noticed time.Time
	// published is the token in the admission configuration, which this leader put there at publishedAt.
	published   string
	publishedAt time.Time
	// replaced counts the tokens that this leader has seen come.
	replaced int
}

// token returns the token that belongs in the admission configuration.
func (r *rotation) token(s Set, now time.Time, notice time.Duration) string {
	if next := s.nextToken(); next != r.next {
		r.next, r.noticed = next, now
		r.replaced++
	}
	if r.replaced <= 2 {
		notice = shortNotice
	}
	if r.next != "" && now.Sub(r.noticed) >= notice {
		return r.next
	}
	return s.Token()
}

// publish records that the admission configuration has been stored with a token.
func (r *rotation) publish(token string, now time.Time) {
	if token != r.published {
		r.published, r.publishedAt = token, now
	}
}

// due reports whether the set needs a new token, which drops the one that the API servers no longer use.
func (r *rotation) due(s Set, now time.Time) bool {
	next := s.nextToken()
	return next == "" || r.published == next && now.Sub(r.publishedAt) >= tokenGrace
}
