package plan_test

import (
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
)

func (s *scenario) writeFile(nameAndText string) {
	if s.files == nil {
		s.files = map[string][]byte{}
	}
	name, text, _ := strings.Cut(nameAndText, " ")
	s.files[name] = []byte(strings.ReplaceAll(text, `\n`, "\n"))
}

// networkEffects returns those of a step for the network, CoreDNS or manifests, and nil for any other.
func (r *run) networkEffects(step plan.Step) []effect {
	forget := func() {
		r.api().Manifests = slices.DeleteFunc(r.api().Manifests, func(digest string) bool {
			return !slices.ContainsFunc(r.plan.Pool.UserManifests(), func(m render.UserManifest) bool { return m.Digest == digest })
		})
	}
	switch step.Action {
	case plan.ApplyNetworkPolicy:
		return []effect{
			{"rights given", func() { r.api().NetworkPolicy.Installed = true }},
			{"done", func() { r.api().NetworkPolicy.Digest = r.plan.Pool.NetworkPolicyDigest() }},
		}
	case plan.RemoveNetworkPolicy:
		return []effect{
			{"DaemonSet deleted", func() { r.api().NetworkPolicy.Digest = "" }},
			{"done", func() { r.api().NetworkPolicy.Installed = false }},
		}
	case plan.ApplyDNSBudget, plan.RemoveDNSBudget:
		return []effect{{"done", func() { r.api().CoreDNS.OwnBudget = step.Action == plan.ApplyDNSBudget }}}
	case plan.SpreadDNS:
		return []effect{{"done", func() { r.api().CoreDNS.Crowded = false }}}
	case plan.ForgetManifests:
		return []effect{{"done", forget}}
	case plan.ApplyManifest:
		return []effect{
			{"earlier versions forgotten", forget},
			{"done", func() {
				r.api().Manifests = slices.Sorted(slices.Values(with(r.api().Manifests, step.Manifest.Digest)))
			}},
		}
	case plan.ClearNetworkCheck:
		return []effect{{"done", func() { r.api().NetworkCheckLeftover = false }}}
	case plan.CheckNetwork:
		return r.checkNetwork(step.Check)
	}
	return nil
}

func (r *run) checkNetwork(check plan.NetworkCheck) []effect {
	record := func(name, result string) {
		r.changeNode(name, func(node *facts.Node) { node.NetworkCheck = result })
	}
	return []effect{
		{"results taken away", func() {
			for name := range check.Digests {
				record(name, "")
			}
		}},
		{"pods started", func() { r.api().NetworkCheckLeftover = true }},
		{"pods deleted", func() { r.api().NetworkCheckLeftover = false }},
		{"done", func() {
			var failed, tried []string
			for _, path := range check.Paths {
				tried = append(tried, "from "+path.From, "to "+path.To)
				if slices.Contains(r.Unreached, path.To) {
					failed = with(failed, path.From, path.To)
				}
			}
			need(len(check.Paths) <= len(r.api().Nodes), "there are more paths than Nodes")
			for name, digest := range check.Digests {
				need(slices.Contains(tried, "from "+name) && slices.Contains(tried, "to "+name), name+" is not tried both ways")
				record(name, digest)
				if slices.Contains(failed, name) {
					record(name, facts.NetworkCheckFailed)
				}
			}
			need(len(failed) == 0, "no traffic passes between "+strings.Join(failed, " and "))
		}},
	}
}
