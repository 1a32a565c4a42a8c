package poolfile

import (
	"slices"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

const groupsField = "spec.machineGroups"

// maxGroups bounds the work that is done for each machine.
const maxGroups = 100

func (l *loader) checkGroups() {
	groups := l.Pool.Spec.MachineGroups
	if len(groups) > maxGroups {
		l.report(groupsField, "may have at most %d groups", maxGroups)
		return
	}
	for i, group := range groups {
		field := item(groupsField, i)
		unread := l.isLost(field+".machines") || l.isLost(field+".roles") || l.isLost(field+".nodeSelector")
		if len(group.Machines)+len(group.Roles)+len(group.NodeSelector) == 0 && !unread {
			l.report(field, "needs machines, roles or nodeSelector, to say which machines it has")
		}
		if len(group.Roles) > 0 {
			l.checkRoles(field+".roles", group.Roles)
		}
		l.checkLabels(field+".nodeSelector", group.NodeSelector)
		l.checkContainerd(field+".containerd", group.Containerd)
		l.readFiles(field+".files", group.Files)
	}
}

// checkGroupMembers finds a slip that would leave machines without their settings.
func (v *validator) checkGroupMembers() {
	names := make([]string, len(v.spec.Machines))
	for i, m := range v.spec.Machines {
		names[i] = m.Name
	}
	slices.Sort(names)
	for i, group := range v.spec.MachineGroups {
		field, before := item(groupsField, i), len(*v.problems)
		for j, name := range group.Machines {
			if _, found := slices.BinarySearch(names, name); !found && !v.problems.full() {
				v.report(item(field+".machines", j), "no machine has the name %q%s", name, v.suggestMachine(name, names))
			}
		}
		if len(*v.problems) == before && !slices.ContainsFunc(v.spec.Machines, func(m berth.Machine) bool { return group.Has(&m) }) {
			v.report(field, "has no machine; a machine must meet all of machines, roles and nodeSelector, which sees only the labels in this file")
		}
	}
}

func (v *validator) suggestMachine(name string, names []string) string {
	for _, m := range v.spec.Machines {
		if strings.EqualFold(m.Host, name) {
			return "; the one with that host is named " + m.Name
		}
	}
	return suggest(name, names)
}
