package remote

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

type slowPerson struct{ Prompter }

func (slowPerson) Secret(string) (string, error) {
	time.Sleep(time.Hour)
	return "", nil
}

func TestALimitLeavesOutTheTimeThatAPersonTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Client{prompts: &serialPrompter{prompter: slowPerson{}}}
		ctx, cancel := c.WithLimit(t.Context(), time.Minute)
		defer cancel()
		if _, err := c.prompts.Secret("Password"); err != nil || ctx.Err() != nil {
			t.Fatalf("it ended during the question: %v, %v", err, ctx.Err())
		}
		time.Sleep(2 * time.Minute)
		if err := context.Cause(ctx); err == nil || err.Error() != "it has not answered in 1m0s" {
			t.Fatalf("after the limit, the cause is %v", err)
		}
	})
}
