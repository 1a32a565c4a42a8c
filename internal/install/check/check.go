// Package check is "berth check": whether a cluster is fit for Berth and, if Berth is installed, whether it is healthy.
package check

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/readiness"
)

// A State is how a check came out.
type State string

// The states.
const (
	Passed State = "ok"
	Warned State = "warning"
	Failed State = "failed"
)

// A Finding is the result of one check. It is output for programs, so fields may be added but not changed.
type Finding struct {
	Check   string `json:"check"`
	State   State  `json:"state"`
	Message string `json:"message"`
}

// A Report says whether a cluster is fit for Berth and, if Berth is installed, whether it is healthy.
type Report struct {
	Installed bool      `json:"installed"`
	Items     []Finding `json:"items"`
}

// Failures counts the checks that failed.
func (r Report) Failures() (n int) {
	for _, finding := range r.Items {
		if finding.State == Failed {
			n++
		}
	}
	return n
}

// A warning is a finding that needs no action for Berth to work.
type warning struct{ error }

func warn(format string, args ...any) (string, error) {
	return "", warning{fmt.Errorf(format, args...)}
}

type check struct {
	name string
	run  func(context.Context) (string, error)
}

func finding(name, message string, err error) Finding {
	switch {
	case errors.As(err, &warning{}), errors.As(err, &readiness.RolloutInProgress{}):
		return Finding{name, Warned, err.Error()}
	case err != nil:
		return Finding{name, Failed, err.Error()}
	}
	return Finding{name, Passed, message}
}

// A checker has the checks as its methods. Each returns what to say if it passes, or else a warning or another error.
type checker struct{ *connection.Conn }

// Run makes all checks that apply. It changes nothing.
func Run(ctx context.Context, conn *connection.Conn) (r Report) {
	c := checker{conn}
	r.Items = []Finding{KubernetesVersion(conn)}
	if r.Failures() > 0 {
		return r
	}
	var err error
	r.Installed, err = lookup.IsInstalled(ctx, c.Client)
	if err != nil {
		r.Items = append(r.Items, finding("rights", "", fmt.Errorf("the other checks take a cluster administrator: %w", err)))
		return r
	}
	checks := []check{
		{"nodes", c.checkNodes},
		{"aaq", func(ctx context.Context) (string, error) { return c.checkAAQ(ctx, r.Installed) }},
	}
	if r.Installed {
		checks = append(checks, []check{
			{"crds", c.checkCRDs}, {"replicas", c.checkReplicas}, {"leader", c.checkLeader}, {"admission", c.checkAdmission},
			{"gating", c.checkGating}, {"certificates", c.checkCertificates}, {"settings", c.checkSettings},
		}...)
	} else {
		checks = append(checks, check{"rights", c.checkRights}, check{"leftovers", c.checkLeftovers})
	}
	// An uninstall may have left the agent. Whoever may not see it is told so by the other checks.
	if agent, _ := lookup.Agent(ctx, c.Client); agent != nil {
		checks = append(checks, check{"agent", func(ctx context.Context) (string, error) { return c.checkAgent(ctx, agent) }})
	}
	for _, check := range checks {
		message, err := check.run(ctx)
		r.Items = append(r.Items, finding(check.name, message, err))
	}
	if r.Installed {
		r.Items = append(r.Items, c.checkQuotas(ctx)...)
	}
	return r
}
