package devicerule

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// Every agent watches every rule, so a status stays small however many nodes there are.
const (
	maxNodes   = 50
	maxOffered = 16
	maxSkipped = 8
)

// An obstacle keeps a rule from being ready, whatever it finds.
type obstacle struct{ reason, message string }

// statusOf sums up reports, which are in the order of their names.
func statusOf(rule *berth.DeviceRule, reports []*berth.DeviceReport, in obstacle) berth.DeviceRuleStatus {
	status := berth.DeviceRuleStatus{Conditions: slices.Clone(rule.Status.Conditions)}
	var offering int
	var firstSkipped string
	for _, report := range reports {
		i := slices.IndexFunc(report.Rules, func(r berth.RuleFindings) bool { return r.UID == rule.UID })
		if i < 0 {
			continue
		}
		offered, skipped := report.Rules[i].Offered, report.Rules[i].Skipped
		status.Devices, status.Skipped = status.Devices+int32(len(offered)), status.Skipped+int32(len(skipped))
		if len(offered) > 0 {
			offering++
		}
		if firstSkipped == "" && len(skipped) > 0 {
			firstSkipped = fmt.Sprintf("On %s, %s is skipped: %s.", report.Name, skipped[0].Source, skipped[0].Reason)
		}
		if len(status.Nodes) < maxNodes {
			status.Nodes = append(status.Nodes, berth.NodeFindings{Node: report.Name,
				Findings: berth.Findings{Offered: offered[:min(len(offered), maxOffered)], Skipped: skipped[:min(len(skipped), maxSkipped)]}})
		}
	}

	ready := metav1.Condition{Type: berth.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: rule.Generation, Reason: berth.ReasonNoDevices}
	switch {
	case in.reason != "":
		ready.Reason, ready.Message = in.reason, in.message
	case len(reports) == 0:
		ready.Reason, ready.Message = berth.ReasonNoAgent, "No node's agent has reported. To install them: berth install --agent"
	case status.Devices > 0:
		ready.Status, ready.Reason = metav1.ConditionTrue, berth.ReasonOffering
		ready.Message = fmt.Sprintf("Devices are offered on %d of the %d nodes that have an agent.", offering, len(reports))
	case status.Skipped > 0:
		ready.Message = firstSkipped
		if status.Skipped > 1 {
			ready.Message += " The others' causes are in status.nodes."
		}
	case rule.Spec.NodeSelector != nil:
		ready.Message = "Nothing matches on the nodes that the nodeSelector selects, if it selects any."
	default:
		ready.Message = "Nothing matches. To see what a machine has, run there: berth devices --local"
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}
