package devicecmd

import (
	resourceapi "k8s.io/api/resource/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/devicerule"
	"github.com/berth-dev/berth/internal/device/hardware"
)

// surveyor returns a function that looks at the machine.
func surveyor(root string, rules []*berth.DeviceRule) (func() preview, error) {
	machine, err := hardware.Open(root)
	if err != nil {
		return nil, err
	}
	rounds := [][]*berth.DeviceRule{rules}
	if len(rules) == 0 {
		// Each has a round of its own, or a controller on PCI would take all that is behind it.
		// They allow data, so that a mere list reads no disk.
		rounds = [][]*berth.DeviceRule{
			{{Spec: berth.DeviceRuleSpec{USB: &berth.USBSelector{ID: "*:*"}, AllowDataFor: berth.EveryNamespace}}},
			{{Spec: berth.DeviceRuleSpec{PCI: &berth.PCISelector{ID: "*:*"}, AllowDataFor: berth.EveryNamespace}}},
			{{Spec: berth.DeviceRuleSpec{Interface: &berth.InterfaceSelector{Name: "*"}}}},
		}
	}
	return func() preview {
		p := preview{Devices: []previewed{}}
		for _, round := range rounds {
			for _, d := range machine.Survey(round, nil) {
				entry := previewed{Rule: d.Rule.Name, Name: d.Name, Source: d.Source, Shares: devicerule.Shares(d.Rule),
					Capacity: d.Capacity, Skipped: d.Skipped}
				entry.Attributes = map[resourceapi.QualifiedName]string{}
				for name, value := range d.Attributes {
					entry.Attributes[name] = device.AttributeText(value)
				}
				for _, f := range d.Files {
					entry.Files = append(entry.Files, f.Path)
				}
				p.Devices = append(p.Devices, entry)
			}
		}
		return p
	}, nil
}
