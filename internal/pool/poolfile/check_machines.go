package poolfile

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

const machinesField = "spec.machines"

func (l *loader) checkMachines() {
	machines := l.Pool.Spec.Machines
	if len(machines) == 0 {
		l.report(machinesField, "needs at least one machine")
		return
	}
	rolesKnown := true
	for i := range machines {
		m, field := &machines[i], item(machinesField, i)
		l.checkAccess(field, m)
		l.checkCredential(field, &m.Login)
		if l.has(field+".name") && !isName(m.Name) {
			l.report(field+".name", "must be at most %d %s", maxName, nameRule)
		}
		if m.VIPNetworkInterface != "" && !interfacePattern.MatchString(m.VIPNetworkInterface) {
			l.report(field+".vipNetworkInterface", "must be the name of an interface, such as eth0, of at most 15 characters")
		}
		rolesKnown = l.checkRoles(field+".roles", m.Roles) && rolesKnown
		l.checkLabels(field+".labels", m.Labels)
		l.checkTaints(field+".taints", m.Taints)
	}
	if rolesKnown && countMasters(machines) == 0 {
		l.report(machinesField, "no machine has the role Master")
	}
	l.checkRepeats(machines)
}

func countMasters(machines []berth.Machine) (count int) {
	for i := range machines {
		if machines[i].Has(berth.RoleMaster) {
			count++
		}
	}
	return count
}

func (s *source) checkRoles(field string, given []berth.Role) (ok bool) {
	ok = len(given) > 0
	if !ok {
		s.report(field, "a machine needs a role: [Master], [Node] or [Master, Node]")
	}
	seen := map[berth.Role]bool{}
	for i, role := range given {
		if !slices.Contains(roles, role) {
			s.report(item(field, i), "must be Master or Node%s", suggest(string(role), []string{string(berth.RoleMaster), string(berth.RoleNode)}))
			ok = false
		} else if seen[role] {
			s.report(item(field, i), "%s is listed twice", role)
		}
		seen[role] = true
	}
	return ok
}

const (
	labelKeyRule   = "must be at most 63 letters, digits, -, _ and ., with a letter or digit at each end, perhaps after a prefix such as example.com/"
	labelValueRule = "must be at most 63 letters, digits, -, _ and ., with a letter or digit at each end"
)

func (s *source) checkLabels(field string, labels map[string]string) {
	for key, value := range inOrder(labels) {
		if len(content.IsLabelKey(key)) > 0 {
			s.report(entry(field, key), "the key "+labelKeyRule)
		}
		if len(content.IsLabelValue(value)) > 0 {
			s.report(entry(field, key), "the value "+labelValueRule)
		}
	}
}

func (s *source) checkTaints(list string, taints []corev1.Taint) {
	seen := map[corev1.Taint]bool{}
	for i, taint := range taints {
		field, identity := item(list, i), corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		if len(content.IsLabelKey(taint.Key)) > 0 {
			s.report(field+".key", labelKeyRule)
		} else if seen[identity] {
			s.report(field, "the machine already has a taint with this key and effect")
		}
		if len(content.IsLabelValue(taint.Value)) > 0 {
			s.report(field+".value", labelValueRule)
		}
		if !slices.Contains(effects, taint.Effect) {
			s.report(field+".effect", "must be NoSchedule, PreferNoSchedule or NoExecute")
		}
		seen[identity] = true
	}
}

// A route tells hosts apart. One address can lead to several, through other ports or jump hosts.
type route struct {
	host, jumps string
	port        int32
}

func (l *loader) checkRepeats(machines []berth.Machine) {
	routes, names := map[route]string{}, map[string]string{}
	sharedJumps := strings.Join(l.Pool.Spec.SSH.JumpHosts, ",")
	for i := range machines {
		m, field := &machines[i], item(machinesField, i)
		if !isSSHHost(m.Host) || l.isLost(field+".port") || l.isLost(field+".name") {
			continue
		}
		way := route{respellName(m.Host), sharedJumps, cmp.Or(m.Port, l.Pool.Spec.SSH.Port, 22)}
		if m.JumpHosts != nil {
			way.jumps = strings.Join(m.JumpHosts, ",")
		}
		if first, repeated := routes[way]; repeated {
			l.report(field+".host", "%s is listed twice, first as %s", m.Host, first)
			continue
		}
		routes[way] = field
		if first, repeated := names[m.Name]; !repeated {
			names[m.Name] = field
		} else if isName(m.Name) {
			l.report(field+".name", "%s is also the name of %s; give one of them another", m.Name, first)
		}
	}
}
