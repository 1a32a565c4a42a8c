package connection

import (
	"context"
	"fmt"
)

// A Step is one line of a plan. It is safe to repeat.
type Step struct {
	Title string
	Do    func(context.Context) error
}

// ShowPlan prints the titles of the steps.
func (c *Conn) ShowPlan(plan []Step) {
	c.Say("Plan:")
	for i, s := range plan {
		c.Say("%3d. %s", i+1, s.Title)
	}
}

// RunPlan runs the steps in order, and stops at the first that fails.
func (c *Conn) RunPlan(ctx context.Context, plan []Step) error {
	for i, s := range plan {
		c.Say("[%d/%d] %s", i+1, len(plan), s.Title)
		if err := s.Do(ctx); err != nil {
			if ctx.Err() != nil {
				err = fmt.Errorf("%w: %w", context.Cause(ctx), err)
			}
			return fmt.Errorf("step %d: %w\nIt is safe to run the command again, which goes on from here", i+1, err)
		}
	}
	return nil
}
