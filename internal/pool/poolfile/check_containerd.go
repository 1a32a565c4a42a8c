package poolfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/containerd"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// checkContainerd reports a text that cannot be merged into config.toml. Package containerd judges what it says.
func (s *source) checkContainerd(field, text string) {
	if len(text) > containerd.MaxBytes {
		s.report(field, "may have at most %d KiB", containerd.MaxBytes>>10)
		return
	}
	settings, err := containerd.Parse(text)
	if mistake, placed := errors.AsType[*toml.DecodeError](err); placed {
		line, _ := mistake.Position()
		s.report(field, "is not valid TOML on its line %d: %s", line, strings.TrimPrefix(err.Error(), "toml: "))
	} else if err != nil {
		s.report(field, "is not valid TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))
	} else if settings["version"] != nil {
		s.report(field, "may not set version, which Berth chooses for each host's containerd")
	}
}

// ContainerdProblems says what the file asks of a machine's containerd that a version would ignore or not start with.
// It is for a host's real version, where [File.Validate] knows only the one that the file names.
func (f *File) ContainerdProblems(m *berth.Machine, version containerd.Version) (problems []string) {
	if skipsComponentSettings(&f.Pool.Spec) {
		return nil
	}
	for _, finding := range f.containerdSettings(m, layerCache{}).Check(version) {
		if finding.Certainty != containerd.Perhaps {
			problems = append(problems, finding.Field+": "+finding.Message)
		}
	}
	return problems
}

// containerdFindings checks each machine's settings against the file's version, or against the default. Then the
// hosts may have another version, so what holds only for the default is a warning.
func (f *File) containerdFindings() (mistakes, warnings Problems) {
	spec := &f.Pool.Spec
	version := containerd.Version(cmp.Or(spec.Versions.Containerd, supply.Defaults().Containerd))
	refuse, warn := f.document.reportingTo(&mistakes), f.document.reportingTo(&warnings)
	parsed, checked := layerCache{}, map[string]bool{}
	for i := range spec.Machines {
		settings := f.containerdSettings(&spec.Machines[i], parsed)
		// Machines with the same layers have the same mistakes.
		var fields strings.Builder
		for _, layer := range settings.Layers {
			fields.WriteString(layer.Field)
		}
		if checked[fields.String()] || mistakes.full() {
			continue
		}
		checked[fields.String()] = true
		for _, finding := range settings.Check(version) {
			switch {
			case finding.Certainty == containerd.Perhaps:
				warn.report(finding.Field, "%s", finding.Message)
			case finding.Certainty == containerd.InThisVersion && spec.Versions.Containerd == "":
				warn.report(finding.Field, "%s; apply refuses this for a host with %s, the default version", finding.Message, version)
			default:
				refuse.report(finding.Field, "%s", finding.Message)
			}
		}
	}
	return mistakes, warnings
}

// A layerCache has parsed layers by their field, since many machines share them.
type layerCache map[string]*containerd.Layer

// containerdSettings has the pool's settings, those of the machine's groups, and then its drop-ins by name.
func (f *File) containerdSettings(m *berth.Machine, parsed layerCache) containerd.Settings {
	spec, dropIns := &f.Pool.Spec, map[string]*containerd.Layer{}
	settings := containerd.Settings{HasCredentials: len(spec.RegistryCredentials) > 0}
	add := func(owner, text string, files []berth.HostFile) {
		if field := owner + ".containerd"; text != "" {
			if parsed[field] == nil {
				parsed[field] = containerd.NewLayer(field, "", text)
			}
			settings.Layers = append(settings.Layers, parsed[field])
		}
		for i, file := range files {
			if isDropIn, _ := path.Match(containerd.DropIns, file.Path); isDropIn {
				field := fmt.Sprintf("%s.files[%d]", owner, i)
				if parsed[field] == nil {
					parsed[field] = containerd.NewLayer(field, file.Path, string(f.Content(file)))
				}
				dropIns[file.Path] = parsed[field]
			}
		}
	}
	add("spec", spec.Containerd, spec.Files)
	for i, group := range spec.MachineGroups {
		if group.Has(m) {
			add(item(groupsField, i), group.Containerd, group.Files)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		settings.Layers = append(settings.Layers, dropIns[name])
	}
	return settings
}
