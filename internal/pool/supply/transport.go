package supply

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

const stallLimit = time.Minute

var errStalled = errors.New("the server sent nothing for a minute")

// impatient ends a request that makes no progress. A limit on the whole request would not do, since
// a slow line may rightly take an hour.
type impatient struct{ next http.RoundTripper }

func (t impatient) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &watchedBody{ctx: ctx, cancel: cancel, timer: time.AfterFunc(stallLimit, func() { cancel(errStalled) })}
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err = body.stopWaiting(err); err != nil {
		cancel(nil)
		return nil, err
	}
	body.content, response.Body = response.Body, body
	return response, nil
}

type watchedBody struct {
	content io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
}

func (b *watchedBody) Read(data []byte) (int, error) {
	b.timer.Reset(stallLimit)
	n, err := b.content.Read(data)
	return n, b.stopWaiting(err)
}

func (b *watchedBody) stopWaiting(err error) error {
	b.timer.Stop()
	if err != nil && errors.Is(context.Cause(b.ctx), errStalled) {
		return errStalled
	}
	return err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.content.Close()
}
