package quotaimpact

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// Show lists each quota with its figures, and with the way to keep it as it is.
func Show(c *connection.Conn, changes []Change) {
	if len(changes) == 0 {
		return
	}
	c.Say("This would start to enforce, or would overdraw, the quotas below. " +
		"Nothing is evicted, but new work that adds to an overdrawn limit waits.")
	for _, change := range changes {
		c.Say("")
		c.Say("%s", change.quota)
		keysBy := map[cause][]corev1.ResourceName{}
		for _, key := range slices.Sorted(maps.Keys(change.causes)) {
			keysBy[change.causes[key]] = append(keysBy[change.causes[key]], key)
		}
		for _, cause := range slices.Sorted(maps.Keys(keysBy)) {
			why, remedy := change.explain(cause, keysBy[cause])
			c.Say("  %s", why)
			for _, key := range keysBy[cause] {
				c.Say("    %s", change.figures(key))
			}
			c.Say("  To keep it as it is, %s", remedy)
		}
	}
	c.Say("")
}

func (q Change) figures(name corev1.ResourceName) string {
	key := ledger.Key(name)
	text := fmt.Sprintf("%s: %s of %s would be in use", key, charge.Format(key, q.used[key]), charge.Format(key, q.quota.Hard[key]))
	if q.used[key].Exceeds(q.quota.Hard[key]) {
		text += ", so it would be overdrawn"
	}
	return text
}

// explain says what a cause does to some keys of the quota, and what to do first to prevent it.
func (q Change) explain(cause cause, keys []corev1.ResourceName) (why, remedy string) {
	switch cause {
	case switchedOn:
		return "Cluster quotas are off now, and would be enforced because they exist.",
			"save a copy and delete it: kubectl delete acrq " + q.quota.ID.Name
	case newKey:
		return "These keys hold nothing back now, and would be enforced.", "remove them: " + q.removal(keys)
	case newMode:
		return "No mode is set, so virtual machines would start to pay for their launchers under these keys.",
			"set the mode that is in force now: " + q.keepMode()
	case impliedLimit:
		return "Virtual machines that state no limit would start to pay under these keys.", q.raises(keys)
	default:
		return "Virtual machines would pay for all that they request, which is more than they pay now.", q.raises(keys)
	}
}

// keepMode returns the command that sets the former default.
func (q Change) keepMode() string {
	const spec = `"spec":{"configuration":{"vmiCalculatorConfiguration":{"configName":"DedicatedVirtualResources"}}}`
	if q.installation == "" {
		return fmt.Sprintf(`echo '{"apiVersion":%q,"kind":"AAQ","metadata":{"name":"aaq"},%s}' | kubectl create -f -`,
			aaq.SchemeGroupVersion, spec)
	}
	return fmt.Sprintf(`kubectl patch aaq %s --type merge -p '{%s}'`, q.installation, spec)
}

// removal returns the command that takes some keys out of the quota.
func (q Change) removal(keys []corev1.ResourceName) string {
	hard := map[corev1.ResourceName]*string{}
	for _, key := range keys {
		hard[key] = nil
	}
	return q.patch(hard)
}

// raises says how to raise some limits by as much as their use would rise.
func (q Change) raises(keys []corev1.ResourceName) string {
	hard := map[corev1.ResourceName]*string{}
	for _, name := range keys {
		key := ledger.Key(name)
		rise := q.used[key].Minus(charge.Amount(q.quota.Used[name]))
		hard[name] = new(charge.Format(key, q.quota.Hard[key].Plus(rise)))
	}
	return "raise the limits by as much: " + q.patch(hard)
}

// patch returns the command that sets some limits of the quota, and removes those that are nil.
func (q Change) patch(hard map[corev1.ResourceName]*string) string {
	limits, _ := json.Marshal(hard) // A map of strings always has a JSON form.
	// A quota that was stored without admission may have any key, and none may end the shell's quotes.
	quoted := strings.ReplaceAll(string(limits), "'", `\u0027`)
	if q.quota.ID.IsCluster() {
		return fmt.Sprintf(`kubectl patch acrq %s --type merge -p '{"spec":{"quota":{"hard":%s}}}'`, q.quota.ID.Name, quoted)
	}
	return fmt.Sprintf(`kubectl -n %s patch arq %s --type merge -p '{"spec":{"hard":%s}}'`,
		q.quota.ID.Namespace, q.quota.ID.Name, quoted)
}
