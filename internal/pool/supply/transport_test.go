package supply

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// A slowServer sends its header, and then each byte, after the next of its delays.
type slowServer struct {
	ctx    context.Context
	delays []time.Duration
}

func (s *slowServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.ctx = request.Context()
	if _, err := s.Read(nil); err != nil {
		return nil, err
	}
	return &http.Response{Body: io.NopCloser(s)}, nil
}

func (s *slowServer) Read([]byte) (int, error) {
	if len(s.delays) == 0 {
		return 0, io.EOF
	}
	select {
	case <-s.ctx.Done():
		return 0, s.ctx.Err()
	case <-time.After(s.delays[0]):
		s.delays = s.delays[1:]
		return 1, nil
	}
}

func TestOnlyAStallEndsARequest(t *testing.T) {
	const slow, stalled = stallLimit - time.Second, stallLimit + time.Second
	for _, c := range []struct {
		delays []time.Duration
		want   error
	}{
		{[]time.Duration{slow, slow, slow, slow}, nil},
		{[]time.Duration{stalled}, errStalled},
		{[]time.Duration{0, slow, stalled}, errStalled},
	} {
		synctest.Test(t, func(t *testing.T) {
			response, err := impatient{&slowServer{delays: c.delays}}.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://example.invalid", nil)))
			if err == nil {
				defer response.Body.Close()
				_, err = io.ReadAll(response.Body)
			}
			if !errors.Is(err, c.want) {
				t.Errorf("with delays of %v: got %v, want %v", c.delays, err, c.want)
			}
		})
	}
}
