package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/pool/facts"
)

// checkCertificates refuses where waiting for the control plane would be in vain.
func (p *planner) checkCertificates() {
	for _, m := range only(p.machines, func(m *machine) bool { return m.host.In(facts.Joined) }) {
		for _, warning := range Expiry(m.host, p.seen.Now) {
			if warning == Lapse(m.host, p.seen.Now) && m.Master() && p.seen.Cluster == nil {
				p.refuse(m.Name, "%s", warning)
			} else {
				p.warn(m.Name, "%s", warning)
			}
		}
	}
}

// Expiry returns what is to be said of a host's certificates, the most urgent first.
func Expiry(h *facts.Host, now time.Time) (warnings []string) {
	said := map[bool]bool{}
	for _, c := range h.Certificates {
		// A worker's copy of the CA is the masters'.
		if c.Due(now) && !said[c.CA] && (!c.CA || h.Membership.Master) {
			warnings, said[c.CA] = append(warnings, describe(c, now)), true
		}
	}
	if slices.Contains(h.Pending, facts.PendingCertificates) {
		warnings = append(warnings, "a renewal was cut off, and it may still use its old certificates; run berth pool renew")
	}
	return warnings
}

// Lapse is the first of [Expiry] once a certificate has expired, and empty until then.
func Lapse(h *facts.Host, now time.Time) string {
	if warnings := Expiry(h, now); len(warnings) > 0 && len(h.Certificates) > 0 && h.Certificates[0].Expires.Before(now) {
		return warnings[0]
	}
	return ""
}

func describe(c facts.Certificate, now time.Time) string {
	when := fmt.Sprintf("expires on %s, in %s", c.Expires.Format(time.DateOnly), count(int(c.Expires.Sub(now).Hours()/24), "day"))
	if c.Expires.Before(now) {
		when = "expired on " + c.Expires.Format(time.DateOnly)
	}
	if c.CA {
		return fmt.Sprintf("its CA certificate %s %s, and Berth cannot replace a CA", c.Name, when)
	}
	return fmt.Sprintf("its certificate %s %s; run berth pool renew", c.Name, when)
}
