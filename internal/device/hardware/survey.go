//go:build linux

package hardware

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/devicerule"
)

// maxShares bounds what one node publishes, at 64 ResourceSlices.
const maxShares = 64 * resourceapi.ResourceSliceMaxDevices

// A Machine is one whose files are under a root, and whose network namespace is the caller's. It is not
// safe for concurrent use.
type Machine struct {
	// History is kept up to date by Survey and RecordUse. The caller may store it, and put it back after Open.
	History History

	root, boot string
	probes     map[string]probe
	// readings has the disks that are being read, or that were found to hold data, by place.
	readings map[string]*reading
	names    map[string][2]string
}

// Open fails unless the root is a folder.
func Open(root string) (*Machine, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	if _, err := os.ReadDir(root); err != nil {
		return nil, fmt.Errorf("the host's root: %w", err)
	}
	boot, _ := os.ReadFile(filepath.Join(root, "proc/sys/kernel/random/boot_id")) // without it, no restart is noticed
	return &Machine{root: root, boot: strings.TrimSpace(string(boot)), probes: map[string]probe{}, readings: map[string]*reading{}, names: map[string][2]string{}}, nil
}

// Boot returns the kernel's boot ID.
func (m *Machine) Boot() string { return m.boot }

// A Device is one that a rule matches. It has either files or an interface.
type Device struct {
	Name string
	Rule *berth.DeviceRule
	// Source is what the host calls it.
	Source string
	// Place is its folder in sysfs, and Extent has the folders of all that it gives power over.
	Place  string
	Extent []string

	// Files has the main one first.
	Files     []File
	Interface string
	// Disks has those that its files give access to. It is not nil if the device is offered.
	Disks []Disk

	Attributes map[resourceapi.QualifiedName]resourceapi.DeviceAttribute
	Capacity   map[resourceapi.QualifiedName]resource.Quantity
	// Skipped is why it is not offered. Such a device may lack its files.
	Skipped string
}

// ByName orders devices with ttys9 before ttys10.
func ByName(a, b Device) int { return byNumber(a.Name, b.Name) }

// A Hold is a device that a claim has, as it was last seen. Whatever the rules now say, nothing that
// overlaps it is offered under another name.
type Hold struct {
	Place  string
	Extent []string
	// Away is set for an interface that is in a pod.
	Away bool
	// Lapsed is set if it has not been offered all along, so that what is in its place may be another.
	Lapsed bool
	// Numbers has every major and minor that its containers may have been given since the machine started.
	Numbers []Number
	// Namespace is that of the claims, and Disks has those whose data is theirs. Admin access sets neither.
	// Disks is nil if an earlier release prepared the claim and the device has not been offered since.
	Namespace string
	Disks     []Disk
}

// A scan reads each of the machine's tables at most once, and only if it is needed.
type scan struct {
	tree
	*Machine

	files                     func() []entry
	interfaces                func() []netInterface
	mounts                    func() (map[string]string, error)
	paths                     func() map[string][]string
	addresses, routes, guests func() (map[int]string, error)
	lineages                  map[string]lineage
	// A scan collects the disks that are still empty and the readings that are still needed. The machine forgets the rest.
	empty          map[string]Disk
	wantedReadings map[*reading]bool
}

// Has reports whether a place is still there.
func (m *Machine) Has(place string) bool {
	_, err := newTree(m.root).Lstat(place)
	return err == nil
}

// Survey returns what matches the rules, which are valid. An earlier rule has the first pick.
func (m *Machine) Survey(rules []*berth.DeviceRule, held map[string]Hold) (devices []Device) {
	m.forgetOld()
	s := &scan{tree: newTree(m.root), Machine: m, lineages: map[string]lineage{}, empty: map[string]Disk{}, wantedReadings: map[*reading]bool{}}
	s.files, s.paths, s.mounts = sync.OnceValue(s.allEntries), sync.OnceValue(s.readPaths), sync.OnceValues(s.readMounts)
	s.interfaces, s.addresses, s.routes, s.guests = sync.OnceValue(s.allInterfaces), sync.OnceValues(readAddresses), sync.OnceValues(readRoutes), sync.OnceValues(s.readGuests)

	var matches []*match
	for _, rule := range rules {
		matches = append(matches, s.matches(rule)...)
	}
	s.name(matches, held)
	stakes := newRegister()
	for _, name := range slices.Sorted(maps.Keys(held)) {
		for _, place := range held[name].Extent {
			stakes.add(place, stake{device: name})
		}
	}
	room, named, reuses := maxShares, map[string]bool{}, s.reuses(held)
	for _, found := range matches {
		isHeld := held[found.Name].Place == found.Place && !held[found.Name].Lapsed
		wanted := s.stakesOf(found)
		if found.Skipped == "" {
			found.Skipped = cmp.Or(s.obstacle(wanted, stakes, isHeld), reused(wanted, reuses))
		}
		if found.Skipped == "" {
			found.Skipped = s.checkData(found, wanted, held[found.Name])
		}
		switch shares := devicerule.Shares(found.Rule); {
		case found.Skipped != "":
		case named[found.Name]:
			found.Skipped = "it is another way to " + found.Name
		case shares > room:
			found.Skipped = fmt.Sprintf("a node publishes at most %d devices and shares", maxShares)
		default:
			room, named[found.Name] = room-shares, true
			for place, stake := range wanted {
				stakes.add(place, stake)
			}
		}
		s.describe(found)
		// The API server would change other text, and a report would then never be as it should.
		found.Source, found.Skipped = strings.ToValidUTF8(found.Source, "?"), strings.ToValidUTF8(found.Skipped, "?")
		devices = append(devices, found.Device)
	}
	m.History.Empty = s.empty
	m.stopReadings(func(r *reading) bool { return !s.wantedReadings[r] })
	return devices
}

func (s *scan) stakesOf(m *match) map[string]stake {
	stakes := map[string]stake{}
	for _, f := range m.lent {
		stakes[s.reach(f)] = stake{device: m.Name, rule: m.Rule.Name, lent: true, common: !f.Block && within(f.place, "devices/virtual") || f.place == f.key()}
	}
	for _, place := range m.Extent {
		stakes[place] = stake{device: m.Name, rule: m.Rule.Name}
	}
	return stakes
}

func (s *scan) obstacle(wanted map[string]stake, stakes register, held bool) string {
	places := slices.Sorted(maps.Keys(wanted))
	for _, place := range places {
		if conflict := stakes.conflict(place, wanted[place]); conflict != "" {
			return conflict
		}
	}
	for _, place := range places {
		if use := cmp.Or(s.networkInUse(place), s.diskInUse(place, held)); use != "" {
			return use
		}
	}
	return ""
}
