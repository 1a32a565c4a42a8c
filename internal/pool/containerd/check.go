package containerd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// MaxBytes bounds the TOML that is parsed.
const MaxBytes = 64 << 10

// A Layer is TOML that a pool file gives to containerd: settings that are merged into config.toml, or a drop-in.
type Layer struct {
	// Field is where the pool file has it.
	Field string
	// Path is empty unless the layer is a drop-in.
	Path string

	settings    Table
	syntaxError error
	// hasMark is set if the text begins with a byte order mark.
	hasMark bool
}

// NewLayer parses a text. One of more than [MaxBytes] is not checked.
func NewLayer(field, dropInPath, text string) *Layer {
	layer := &Layer{Field: field, Path: dropInPath}
	text, layer.hasMark = strings.CutPrefix(text, "\ufeff")
	if len(text) <= MaxBytes {
		layer.settings, layer.syntaxError = Parse(text)
	}
	return layer
}

// Certainty says when a finding is a mistake.
type Certainty int

const (
	// Always is for a mistake with any version of containerd.
	Always Certainty = iota
	// InThisVersion is for what another version may take.
	InThisVersion
	// Perhaps is for what can work, though it is probably not meant.
	Perhaps
)

// A Finding is a problem with a field of the pool file. Its message quotes no value that may be secret.
type Finding struct {
	Field, Message string
	Certainty      Certainty
}

// Settings are what a pool file asks of one machine's containerd.
type Settings struct {
	// Layers are in the order in which they take effect, so the drop-ins are last.
	Layers []*Layer
	// HasCredentials is set if the pool has spec.registryCredentials.
	HasCredentials bool
}

type checker struct {
	Settings
	version  Version
	findings []Finding
}

// Check returns what a version of containerd would ignore or not start with.
func (s Settings) Check(version Version) []Finding {
	c := &checker{Settings: s, version: version}
	for _, layer := range s.Layers {
		c.checkLayer(layer)
	}
	c.checkTypes()
	c.checkDisabledPlugins()
	c.checkRuntimes()
	c.checkMirrors()
	if s.HasCredentials && version.AtLeast("2.7") {
		c.findings = append(c.findings, Finding{"spec.registryCredentials",
			"it needs containerd's registry.configs, which ends with containerd 2.6; choose an earlier spec.versions.containerd", InThisVersion})
	}
	return c.findings
}

func (c *checker) report(layer *Layer, certainty Certainty, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if layer.Path != "" {
		message = "the file " + layer.Path + ": " + message
	}
	c.findings = append(c.findings, Finding{layer.Field, message, certainty})
}

func (c *checker) reportIgnored(layer *Layer, what, advice string) {
	c.report(layer, InThisVersion, "containerd %s would ignore %s; %s", c.version, what, advice)
}

func (c *checker) checkLayer(layer *Layer) {
	switch syntax, placed := errors.AsType[*toml.DecodeError](layer.syntaxError); {
	case placed:
		line, _ := syntax.Position()
		c.report(layer, Always, "its line %d is not valid TOML, so containerd would not start", line)
	case layer.syntaxError != nil:
		c.report(layer, Always, "it is not valid TOML, so containerd would not start")
	case layer.hasMark && c.version.AtLeast("2.0"):
		c.report(layer, InThisVersion, "containerd %s does not read a byte order mark; save it as UTF-8 without one", c.version)
	case layer.Path != "":
		c.checkDropIn(layer)
	default:
		c.checkLayout(layer)
	}
}

// checkDropIn leaves a drop-in's layout alone, since it names its own version, from which containerd converts it.
func (c *checker) checkDropIn(layer *Layer) {
	for _, plugin := range []string{CRIPlugin, NRIPlugin} {
		if ValueAt(layer.settings, "plugins", plugin) != nil && !c.version.AtLeast("2.0") {
			c.report(layer, InThisVersion, "containerd %s does not merge a drop-in, so it would replace all of Berth's "+
				"settings under [plugins.%q]; move its settings to spec.containerd, or to a group's containerd", c.version, plugin)
		}
	}
}

// serverPlugins begins the names of the plugins that have, from containerd 2.3, the settings of its sockets.
const serverPlugins = "io.containerd.server.v1."

// checkLayout finds settings that are not where this version looks for them.
func (c *checker) checkLayout(layer *Layer) {
	plugins := TableAt(layer.settings, "plugins")
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		c.checkPlugin(layer, name, TableAt(plugins, name))
	}
	for _, socket := range []string{"grpc", "ttrpc", "metrics"} {
		if layer.settings[socket] != nil && c.version.ConfigVersion() == 4 {
			c.reportIgnored(layer, "["+socket+"]", fmt.Sprintf("write it under [plugins.%q], or use containerd 2.3.5 or later", serverPlugins+socket))
		}
	}
}

func (c *checker) checkPlugin(layer *Layer, name string, settings Table) {
	switch heading, renaming := fmt.Sprintf("[plugins.%q]", name), c.renamingAdvice(name, settings); {
	case settings == nil:
		c.report(layer, Always, "%s must be a table", heading)
	case renaming != "":
		c.reportIgnored(layer, heading, renaming)
	case strings.Count(name, ".") < 3:
		c.report(layer, Always, "%s is not a plugin's full name in quotes, such as [plugins.%q]", heading, c.version.PullingPlugin())
	case strings.HasPrefix(name, serverPlugins) && !c.version.AtLeast("2.3"):
		c.reportIgnored(layer, heading, "before 2.3 its settings are under [grpc], [ttrpc], [metrics] and [debug]")
	case ValueAt(settings, "cni", "bin_dirs") != nil && !c.version.AtLeast("2.1"):
		c.reportIgnored(layer, "cni.bin_dirs", "before 2.1 it is cni.bin_dir, with one folder")
	case name == RuntimePlugin && settings["registry"] != nil:
		c.report(layer, Always, "containerd would ignore registry in %s; write it under [plugins.%q]", heading, ImagesPlugin)
	}
}

// renamedPlugins has, for each name in containerd 1.7, the names that its settings have in containerd 2.
var renamedPlugins = map[string][]string{
	CRIPlugin:                           {RuntimePlugin, ImagesPlugin},
	"io.containerd.internal.v1.restart": {"io.containerd.monitor.container.v1.restart"},
	"io.containerd.monitor.v1.cgroups":  {"io.containerd.monitor.task.v1.cgroups"},
}

// streamingSettings are all that containerd 2 still reads under CRIPlugin.
var streamingSettings = []string{"disable_tcp_service", "stream_server_address", "stream_server_port", "stream_idle_timeout",
	"enable_tls_streaming", "x509_key_pair_streaming"}

// renamingAdvice is empty unless the plugin's name is that of the other major version.
func (c *checker) renamingAdvice(name string, settings Table) string {
	if !c.version.AtLeast("2.0") {
		for oldName, newNames := range renamedPlugins {
			if slices.Contains(newNames, name) {
				return fmt.Sprintf("that name is containerd 2's, so write the settings under [plugins.%q]", oldName)
			}
		}
		return ""
	}
	hasMoved := func(key string) bool { return name != CRIPlugin || !slices.Contains(streamingSettings, key) }
	if newNames := renamedPlugins[name]; newNames != nil && slices.ContainsFunc(slices.Collect(maps.Keys(settings)), hasMoved) {
		return `that name is containerd 1.7's, so write the settings under [plugins."` + strings.Join(newNames, `"] or [plugins."`) + `"]`
	}
	return ""
}
