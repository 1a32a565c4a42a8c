package render

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// renamedPlugins has, for each name in containerd 1.7, the names that its settings have in containerd 2.
var renamedPlugins = map[string][]string{
	criPlugin:                           {runtimePlugin, imagesPlugin},
	"io.containerd.internal.v1.restart": {"io.containerd.monitor.container.v1.restart"},
	"io.containerd.monitor.v1.cgroups":  {"io.containerd.monitor.task.v1.cgroups"},
}

// streamingSettings are all that containerd 2 still reads under criPlugin.
var streamingSettings = []string{"disable_tcp_service", "stream_server_address", "stream_server_port", "stream_idle_timeout",
	"enable_tls_streaming", "x509_key_pair_streaming"}

// serverPlugins begins the names of the plugins that have, from containerd 2.3, the settings of its sockets.
const serverPlugins = "io.containerd.server.v1."

// ContainerdProblems says what the pool file asks of a node's containerd that its version would ignore or
// not start with. Each message names its field, and none quotes a value. The node's versions must be settled.
func (p *Pool) ContainerdProblems(n *Node) []string {
	var problems []string
	for _, given := range p.givenContainerdSettings(n) {
		for _, problem := range n.settingsProblems(given.text) {
			problems = append(problems, given.field+": "+problem)
		}
	}
	if len(p.Spec.RegistryCredentials) > 0 && n.containerdAtLeast("2.7") {
		problems = append(problems, "spec.registryCredentials: it needs containerd's registry.configs, which ends with containerd 2.6; choose an earlier spec.versions.containerd")
	}
	return append(problems, p.dropInProblems(n)...)
}

func (n *Node) settingsProblems(text string) []string {
	settings, err := parseTOML(text)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return []string{fmt.Sprintf("its line %d is not valid TOML", line)}
	} else if err != nil {
		return []string{"it is not valid TOML: " + err.Error()}
	}
	var problems []string
	if _, isList := settings["imports"].([]any); settings["imports"] != nil && !isList {
		problems = append(problems, "imports must be a list of paths")
	}
	plugins := tableAt(settings, "plugins")
	if settings["plugins"] != nil && plugins == nil {
		problems = append(problems, "plugins must be a table")
	}
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		if problem := n.pluginProblem(name, tableAt(plugins, name)); problem != "" {
			problems = append(problems, problem)
		}
	}
	for _, socket := range []string{"grpc", "ttrpc", "metrics"} {
		if settings[socket] != nil && n.configVersion() == 4 {
			problems = append(problems, n.ignores("["+socket+"]", fmt.Sprintf("write it under [plugins.%q], or use containerd 2.3.5 or later", serverPlugins+socket)))
		}
	}
	return problems
}

func (n *Node) ignores(what, advice string) string {
	return fmt.Sprintf("containerd %s would ignore %s; %s", n.Versions.Containerd, what, advice)
}

// pluginProblem returns "" if there is none.
func (n *Node) pluginProblem(name string, settings table) string {
	heading := fmt.Sprintf("[plugins.%q]", name)
	if problem := n.renamingProblem(name, settings); problem != "" {
		return n.ignores(heading, problem)
	}
	switch {
	case settings == nil:
		return heading + " must be a table"
	case strings.Count(name, ".") < 3:
		return fmt.Sprintf("%s is not a plugin's full name in quotes, such as [plugins.%q]", heading, n.pullingPlugin())
	case strings.HasPrefix(name, serverPlugins) && !n.containerdAtLeast("2.3"):
		return n.ignores(heading, "before 2.3 its settings are under [grpc], [ttrpc], [metrics] and [debug]")
	case valueAt(settings, "cni", "bin_dirs") != nil && !n.containerdAtLeast("2.1"):
		return n.ignores("cni.bin_dirs", "before 2.1 it is cni.bin_dir, with one folder")
	case name == runtimePlugin && settings["registry"] != nil:
		return n.ignores("registry in "+heading, fmt.Sprintf("write it under [plugins.%q]", imagesPlugin))
	case name == n.pullingPlugin() && valueAt(settings, "registry", "mirrors") != nil:
		return "containerd does not take registry.mirrors beside Berth's registry.config_path; use spec.registryMirrors"
	}
	return ""
}

// renamingProblem returns advice if the plugin's name is that of the other major version, and otherwise "".
func (n *Node) renamingProblem(name string, settings table) string {
	if !n.containerdAtLeast("2.0") {
		for oldName, newNames := range renamedPlugins {
			if slices.Contains(newNames, name) {
				return fmt.Sprintf("that name is containerd 2's, so write the settings under [plugins.%q]", oldName)
			}
		}
		return ""
	}
	hasMoved := func(key string) bool { return name != criPlugin || !slices.Contains(streamingSettings, key) }
	if newNames := renamedPlugins[name]; newNames != nil && slices.ContainsFunc(slices.Collect(maps.Keys(settings)), hasMoved) {
		return `that name is containerd 1.7's, so write the settings under [plugins."` + strings.Join(newNames, `"] or [plugins."`) + `"]`
	}
	return ""
}

// dropInProblems finds the pool file's own drop-ins that would wipe out Berth's settings on containerd 1.7.
func (p *Pool) dropInProblems(n *Node) []string {
	if n.containerdAtLeast("2.0") {
		return nil
	}
	dropIns := map[string]berth.HostFile{}
	files := slices.Clone(p.Spec.Files)
	for _, group := range p.Spec.GroupsOf(&n.Machine) {
		files = append(files, group.Files...)
	}
	for _, file := range files {
		if matched, _ := path.Match(containerdDropIns, file.Path); matched {
			dropIns[file.Path] = file
		}
	}
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		settings, _ := parseTOML(string(p.File.Content(dropIns[name]))) // containerd names a file that is not TOML
		for _, plugin := range []string{criPlugin, nriPlugin} {
			if valueAt(settings, "plugins", plugin) != nil {
				problems = append(problems, fmt.Sprintf("the file %s: containerd %s does not merge a drop-in, so it would replace all of Berth's "+
					"settings under [plugins.%q]; move its settings to spec.containerd, or to a group's containerd", name, n.Versions.Containerd, plugin))
			}
		}
	}
	return problems
}
