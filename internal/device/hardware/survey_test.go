//go:build linux

package hardware_test

import (
	"flag"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/devicerule"
	"github.com/berth-dev/berth/internal/device/hardware"
	"github.com/berth-dev/berth/internal/device/hardware/hardwaretest"
)

const (
	virtual = hardwaretest.Virtual
	root0   = "devices/pci0000:00"
	root1   = "devices/pci0000:40"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "200", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

type machine struct {
	*hardwaretest.Tree
	// hub is the root hub of a USB controller.
	hub  string
	held map[string]hardware.Hold
}

func newMachine(t *testing.T) *machine {
	m := &machine{Tree: hardwaretest.New(t, t.TempDir()), held: map[string]hardware.Hold{}}
	m.hub = m.USB(m.PCI(root0, "0000:00:14.0", "8086:a36d", "0c0330", "driver=xhci_hcd", "numa_node=0"), "usb1", "1d6b:0002", "bDeviceClass=09")
	return m
}

// rulesOf names the rules a, b and so on.
func rulesOf(t testing.TB, specs ...string) (rules []*berth.DeviceRule) {
	t.Helper()
	for i, spec := range specs {
		rule := &berth.DeviceRule{}
		rule.Name = string(rune('a' + i))
		if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &rule.Spec); err != nil {
			t.Fatal(err)
		}
		if err := devicerule.Validate(rule); err != nil {
			t.Fatal(err)
		}
		rules = append(rules, rule)
	}
	return rules
}

func survey(t testing.TB, root string, held map[string]hardware.Hold, specs ...string) []hardware.Device {
	t.Helper()
	m, err := hardware.Open(root)
	if err != nil {
		t.Fatal(err)
	}
	return m.Survey(rulesOf(t, specs...), held)
}

func (m *machine) survey(specs ...string) []hardware.Device {
	m.Helper()
	return survey(m, m.Root, m.held, specs...)
}

func (m *machine) hold(d hardware.Device) {
	m.held[d.Name] = hardware.Hold{Place: d.Place, Extent: d.Extent, Namespace: "vision"}
}

// finds compares a line for each device: its rule, its name, and its files or why it is skipped.
func finds(t testing.TB, devices []hardware.Device, want ...string) {
	t.Helper()
	var got []string
	for _, d := range devices {
		line := d.Rule.Name + " " + d.Name
		if d.Skipped != "" {
			line += ": " + d.Skipped
		}
		for _, f := range d.Files {
			if d.Skipped == "" {
				line += " " + strings.TrimPrefix(f.Path, "/dev/")
			}
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func describes(t *testing.T, d hardware.Device, want string) {
	t.Helper()
	var got []string
	for _, name := range slices.Sorted(maps.Keys(d.Attributes)) {
		got = append(got, path.Base(string(name))+"="+device.AttributeText(d.Attributes[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(d.Capacity)) {
		got = append(got, fmt.Sprint(name, ":", new(d.Capacity[name])))
	}
	if diff := cmp.Diff(want, strings.Join(got, ", ")); diff != "" {
		t.Error(diff)
	}
}

func TestUSB(t *testing.T) {
	m := newMachine(t)
	m.SerialAdapter(m.hub, "1-1", "A50285BI", "ttyUSB0")
	m.SerialAdapter(m.USB(m.hub, "1-2", "05e3:0608", "bDeviceClass=09"), "1-2.3", "FT99", "ttyUSB1", "ttyUSB2")
	m.USB(m.hub, "1-3", "1a6e:089a")

	finds(t, m.survey(`usb: {id: "*:*"}`),
		"a usb-0403-6001-a50285bi ttyUSB0 bus/usb/001/002", "a usb-0403-6001-ft99 ttyUSB1 ttyUSB2 bus/usb/001/005", "a usb-1a6e-089a-port-1-3 bus/usb/001/008")
	finds(t, m.survey(`usb: {id: "0403:*", serial: FT99}`, `usb: {id: "1A6E:089A"}`, `usb: {id: "0403:6001", serial: ft99}`),
		"a usb-0403-6001-ft99 ttyUSB1 ttyUSB2 bus/usb/001/005", "b usb-1a6e-089a-port-1-3 bus/usb/001/008")
	ports := m.survey(`path: /dev/ttyUSB*, attributes: {model: {string: modem}, example.com/floor: {int: 3}}, capacity: {baud: 115200}`)
	finds(t, ports, "a usb-0403-6001-a50285bi-ttyusb ttyUSB0", "a usb-0403-6001-ft99-ttyusb ttyUSB1", "a usb-0403-6001-ft99-if1-ttyusb ttyUSB2")
	describes(t, ports[0], "device=usb-0403-6001-a50285bi-ttyusb, driver=ftdi_sio, floor=3, linkSpeedMbps=12, model=modem, path=/dev/ttyUSB0, productID=6001, "+
		"numaNode=0, pcieRoot=pci0000:00, rule=a, serial=A50285BI, subsystem=tty, vendor=FTDI, vendorID=0403, baud:115200")
}

func TestTheMainFileComesFirst(t *testing.T) {
	m := newMachine(t)
	camera := m.Function(m.USB(m.hub, "1-1", "046d:085e"), 0, "uvcvideo")
	m.File(camera, "media", "media0")
	m.File(camera, "video4linux", "video10")
	m.File(camera, "video4linux", "video9")
	m.File(m.SerialAdapter(m.hub, "1-2", "A", "ttyUSB0")+"/1-2:1.0", "gpio", "gpiochip0")
	finds(t, m.survey(`usb: {id: "*:*"}`), "a usb-046d-085e-port-1-1 video9 video10 media0 bus/usb/001/002", "a usb-0403-6001-a ttyUSB0 gpiochip0 bus/usb/001/006")
}

func TestPCI(t *testing.T) {
	m := newMachine(t)
	m.Write("usr/share/misc/pci.ids", "1002  Advanced Micro Devices, Inc. [AMD/ATI]", "\t740f  Aldebaran/MI200 [Instinct MI210]", "ffff  Illegal Vendor ID")
	bridge := m.PCI(root1, "0000:40:01.1", "1022:1483", "060400")
	gpu := m.PCI(bridge, "0000:41:00.0", "1002:740f", "038000", "driver=amdgpu", "numa_node=1", "mem_info_vram_total=68719476736")
	m.File(gpu, "drm", "dri/card0")
	m.File(gpu, "drm", "dri/renderD128")
	m.File(gpu, "graphics", "fb0")
	m.File(virtual, "kfd", "kfd")
	m.PCI(root0, "0000:00:02.0", "1a03:2000", "030000", "numa_node=-1")

	gpus := m.survey(`pci: {class: "03"}, companions: [/dev/kfd]`)
	finds(t, gpus, "a pci-0000-00-02-0: it has no device file, since no driver is bound to it", "a pci-0000-41-00-0 dri/card0 dri/renderD128 kfd")
	describes(t, gpus[0], "class=030000, device=pci-0000-00-02-0, model=2000, path=/dev/kfd, productID=2000, pciBusID=0000:00:02.0, pcieRoot=pci0000:00, rule=a, subsystem=pci, vendor=1a03, vendorID=1a03")
	describes(t, gpus[1], "class=038000, device=pci-0000-41-00-0, driver=amdgpu, model=Aldebaran/MI200 [Instinct MI210], path=/dev/dri/card0, productID=740f, numaNode=1, "+
		"pciBusID=0000:41:00.0, pcieRoot=pci0000:40, rule=a, subsystem=pci, vendor=Advanced Micro Devices, Inc. [AMD/ATI], vendorID=1002, memory:64Gi")
	finds(t, m.survey(`pci: {id: "1002:740F", class: "0300"}`, `pci: {id: "1022:*"}`))
	finds(t, m.survey(`path: /dev/dri/*`), "a pci-0000-41-00-0-card dri/card0", "a pci-0000-41-00-0-renderd: it overlaps pci-0000-41-00-0-card of rule a") //nolint:misspell // renderD128
}

func TestVFIOGivesAGroupOnce(t *testing.T) {
	m := newMachine(t)
	m.File(virtual, "misc", "vfio/vfio")
	for _, group := range []string{"7", "8"} {
		m.File(virtual, "vfio", "vfio/"+group)
	}
	for address, group := range map[string]string{"0000:01:00.0": "7", "0000:01:00.1": "7", "0000:02:00.0": "8"} {
		m.Link(m.PCI(root0, address, "10de:2204", "030000", "driver=vfio-pci")+"/iommu_group", "kernel/iommu_groups/"+group)
	}
	finds(t, m.survey(`pci: {id: "10de:*"}`), "a pci-0000-01-00-0 vfio/7 vfio/vfio", "a pci-0000-01-00-1: it overlaps pci-0000-01-00-0 of rule a", "a pci-0000-02-00-0 vfio/8 vfio/vfio")
}

func TestCompanions(t *testing.T) {
	m := newMachine(t)
	m.File(virtual, "sound", "snd/timer")
	for i, port := range []string{"1-1", "1-2"} {
		card := m.Function(m.USB(m.hub, port, "0d8c:0014"), 0, "snd-usb-audio")
		m.File(card, "sound", fmt.Sprint("snd/controlC", i))
		m.File(card, "sound", fmt.Sprintf("snd/pcmC%dD0c", i))
	}
	const sound = `path: /dev/snd/controlC*, companions: [/dev/snd/pcm*, /dev/snd/timer]`
	finds(t, m.survey(sound, `path: /dev/snd/timer`, `path: /dev/snd/pcmC0*`),
		"a usb-0d8c-0014-port-1-1-controlc snd/controlC0 snd/pcmC0D0c snd/timer",
		"a usb-0d8c-0014-port-1-2-controlc snd/controlC1 snd/pcmC1D0c snd/timer",
		"b snd-timer: it comes with usb-0d8c-0014-port-1-1-controlc of rule a, as a companion",
		"c usb-0d8c-0014-port-1-1-pcmcdc: it comes with usb-0d8c-0014-port-1-1-controlc of rule a, as a companion")
	finds(t, m.survey(`path: /dev/snd/timer`, `path: /dev/snd/controlC0, companions: [/dev/snd/timer]`, `path: /dev/snd/controlC1, companions: [/dev/snd/seq]`),
		"a snd-timer snd/timer",
		"b usb-0d8c-0014-port-1-1-controlc: a companion of it is part of snd-timer of rule a",
		"c usb-0d8c-0014-port-1-2-controlc: its companion /dev/snd/seq is missing")
	finds(t, m.survey(`path: /dev/snd/controlC0, companions: [/dev/snd/timer]`, `path: /dev/snd/controlC1, companions: [/dev/snd/timer]`),
		"a usb-0d8c-0014-port-1-1-controlc snd/controlC0 snd/timer", "b usb-0d8c-0014-port-1-2-controlc snd/controlC1 snd/timer")
}

func TestOnlyDeviceFilesUnderDevMatch(t *testing.T) {
	m := newMachine(t)
	m.SerialAdapter(m.hub, "1-1", "A", "ttyUSB0")
	m.Symlink("dev/serial/relative", "../ttyUSB0")
	m.Symlink("dev/serial/the-absolute", "/dev/ttyUSB0")
	m.Symlink("dev/shm/planted", "../ttyUSB0")
	m.Write("etc/shadow")
	m.Write("dev/other/plain")
	for name, target := range map[string]string{"secret": "/etc/shadow", "folder": "/etc", "outside": "../../../../../../../dev/null", "loop": "loop", "dangling": "gone"} {
		m.Symlink("dev/other/"+name, target)
	}
	finds(t, m.survey(`path: /dev/serial/the-*`), "a usb-0403-6001-a-ttyusb serial/the-absolute")
	finds(t, m.survey(`path: /dev/s*/*`), "a usb-0403-6001-a-ttyusb serial/relative")
	finds(t, m.survey(`path: /dev/other/*`, `path: /dev/other/folder/*`, `path: "/dev/sh?/*"`))
	if got := m.survey(`path: /dev/serial/*`)[0].Files[0].HostPath; got != "/dev/ttyUSB0" {
		t.Errorf("the link leads to %s", got)
	}
}

func TestNamesOutlastTheKernelsNumbers(t *testing.T) {
	m := newMachine(t)
	first := m.SerialAdapter(m.hub, "1-1", "A", "ttyUSB0")
	second := m.SerialAdapter(m.hub, "1-2", "B", "ttyUSB1")
	finds(t, m.survey(`path: /dev/ttyUSB*`), "a usb-0403-6001-a-ttyusb ttyUSB0", "a usb-0403-6001-b-ttyusb ttyUSB1")
	m.Unplug(first)
	m.Unplug(second)
	m.SerialAdapter(m.hub, "1-4", "A", "ttyUSB1")
	m.SerialAdapter(m.hub, "1-1", "B", "ttyUSB0")
	finds(t, m.survey(`path: /dev/ttyUSB*`), "a usb-0403-6001-b-ttyusb ttyUSB0", "a usb-0403-6001-a-ttyusb ttyUSB1")
}

func TestTwins(t *testing.T) {
	const rule = `usb: {id: "0403:6001"}`
	m := newMachine(t)
	first := m.SerialAdapter(m.hub, "1-1", "0001")
	alone := m.survey(rule)[0]
	m.SerialAdapter(m.hub, "1-2", "0001")
	twins := m.survey(rule)
	finds(t, twins, "a usb-0403-6001-0001-0c168d bus/usb/001/002", "a usb-0403-6001-0001-2e7b66 bus/usb/001/003")

	m.hold(alone)
	finds(t, m.survey(rule), "a usb-0403-6001-0001 bus/usb/001/002", "a usb-0403-6001-0001-2e7b66 bus/usb/001/003")
	clear(m.held)
	m.hold(twins[1])
	m.Unplug(first)
	finds(t, m.survey(rule), "a usb-0403-6001-0001-2e7b66 bus/usb/001/003")
	clear(m.held)
	m.hold(twins[0])
	finds(t, m.survey(rule), "a usb-0403-6001-0001-2e7b66 bus/usb/001/003")
}

func TestWhateverADeviceSaysCanBePublished(t *testing.T) {
	m := newMachine(t)
	for i, serial := range []string{strings.Repeat("é", 100), strings.Repeat("x", 99) + "1", strings.Repeat("x", 99) + "2", "a--2", "\xff\x00 !", "A--2"} {
		m.USB(m.hub, fmt.Sprint("1-", i+1), "0403:6001", "serial="+serial)
	}
	names := map[string]bool{}
	for _, d := range m.survey(`usb: {id: "0403:6001"}`) {
		serial := *d.Attributes["serial"].StringValue
		if mistakes := validation.IsDNS1123Label(d.Name + "--1000"); len(mistakes) > 0 || strings.Contains(d.Name, "--") || d.Skipped != "" || len(serial) > 64 || serial != strings.ToValidUTF8(serial, "") {
			t.Errorf("%s with serial %q: %v %s", d.Name, serial, mistakes, d.Skipped)
		}
		names[d.Name] = true
	}
	if len(names) != 6 {
		t.Errorf("six devices have the names %v", names)
	}
}

func TestWhatAClaimHoldsIsNotOfferedUnderAnotherName(t *testing.T) {
	m := newMachine(t)
	m.SerialAdapter(m.hub, "1-1", "A", "ttyUSB0")
	m.hold(m.survey(`path: /dev/ttyUSB0`)[0])
	finds(t, m.survey(`usb: {id: "0403:6001"}`, `path: /dev/tty*`, `path: /dev/ttyUSB0`),
		"a usb-0403-6001-a: it overlaps usb-0403-6001-a-ttyusb, which a claim still holds", "b usb-0403-6001-a-ttyusb ttyUSB0", "c usb-0403-6001-a-ttyusb: rule b offers it")
}

func TestANodePublishesABoundedNumber(t *testing.T) {
	m := newMachine(t)
	for i := range 9 {
		m.File(virtual, "misc", fmt.Sprint("many", i))
	}
	finds(t, m.survey(`path: /dev/many*, shares: 1000`)[7:], "a many7 many7", "a many8: a node publishes at most 8192 devices and shares")
}

func TestNoRulesOfferAFileTwice(t *testing.T) {
	m := newMachine(t)
	m.SerialAdapter(m.hub, "1-1", "A", "ttyUSB0", "ttyUSB1")
	m.SerialAdapter(m.hub, "1-2", "A", "ttyUSB2")
	m.Symlink("dev/serial/by-id/a", "../../ttyUSB1")
	m.Partition(m.File(m.Function(m.USB(m.hub, "1-3", "0781:5581"), 0, "usb-storage"), "block", "sda"), 1)
	specs := []string{`path: /dev/tty*`, `path: /dev/ttyUSB1`, `path: /dev/serial/by-id/*`, `path: /dev/bus/usb/*/*`, `path: /dev/*`, `path: /dev/sda1`, `path: /dev/sda`,
		`usb: {id: "*:*"}`, `usb: {id: "0403:6001"}`, `pci: {class: "0c03"}`}
	for i := range specs {
		specs[i] += ", allowDataFor: vision"
	}
	rapid.Check(t, func(r *rapid.T) {
		owners, names := map[string]string{}, map[string]bool{}
		for _, d := range m.survey(rapid.SliceOfN(rapid.SampledFrom(specs), 1, 4).Draw(r, "rules")...) {
			if d.Skipped != "" {
				continue
			}
			if names[d.Name] {
				r.Fatalf("two devices are named %s", d.Name)
			}
			names[d.Name] = true
			for _, f := range d.Files {
				file := strings.Replace(f.HostPath, "sda1", "sda", 1) // the one partition is all of the disk
				if other := owners[file]; other != "" && other != d.Name {
					r.Fatalf("%s and %s both have %s", other, d.Name, file)
				}
				owners[file] = d.Name
			}
		}
		if len(names) == 0 {
			r.Fatal("not even the first rule offers anything")
		}
	})
}

// BenchmarkSurvey shows how a scan's cost grows with the serial ports that a rule matches.
func BenchmarkSurvey(b *testing.B) {
	for _, n := range []int{16, 256} {
		tree := hardwaretest.New(b, b.TempDir())
		hub := tree.USB(tree.PCI(root0, "0000:00:14.0", "8086:a36d", "0c0330"), "usb1", "1d6b:0002", "bDeviceClass=09")
		for i := range n {
			tree.SerialAdapter(hub, fmt.Sprint("1-", i), fmt.Sprint(i), fmt.Sprint("ttyUSB", i))
		}
		b.Run(fmt.Sprint(n, " ports"), func(b *testing.B) {
			for b.Loop() {
				survey(b, tree.Root, nil, `path: /dev/ttyUSB*`)
			}
		})
	}
}
