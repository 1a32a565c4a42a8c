// Package devicerule has what a DeviceRule and a DeviceConfig mean, and their mistakes. Its Keeper runs on
// the controller's leader, and gives each rule its DeviceClass and its status.
package devicerule

import (
	"cmp"
	"maps"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// DeviceAttribute has a device's own name, which is the same on all its shares.
const DeviceAttribute = "device"

// These leave room for what is found, within the 32 that a device may have. The CRD has them too.
const (
	maxAttributes = 8
	maxCapacities = 4
)

var (
	hardwareID = regexp.MustCompile(`^([0-9a-fA-F]{4}|\*):([0-9a-fA-F]{4}|\*)$`)
	pciClass   = regexp.MustCompile(`^([0-9a-fA-F]{2}){1,3}$`)
)

// Shares returns how many claims may have one of a rule's devices.
func Shares(rule *berth.DeviceRule) int { return int(ptr.Deref(rule.Spec.Shares, 1)) }

// ByAge orders rules as they get their pick of the devices.
func ByAge(a, b *berth.DeviceRule) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// Validate finds the mistakes that the CRD does, for a rule in a file, and those that it cannot.
func Validate(rule *berth.DeviceRule) error {
	var errs field.ErrorList
	name, spec, at := field.NewPath("metadata", "name"), rule.Spec, field.NewPath("spec")
	if len(rule.Name) > content.LabelValueMaxLength {
		errs = append(errs, field.TooLong(name, rule.Name, content.LabelValueMaxLength))
	}
	errs = append(errs, invalid(name, rule.Name, content.IsDNS1123Subdomain(rule.Name))...)
	errs = append(errs, metavalidation.ValidateLabelSelector(spec.NodeSelector, metavalidation.LabelSelectorValidationOptions{}, at.Child("nodeSelector"))...)
	errs = append(errs, validateSelector(spec, at)...)
	for i, pattern := range spec.Companions {
		errs = append(errs, validatePattern(pattern, at.Child("companions").Index(i))...)
	}
	if shares := Shares(rule); shares < 1 || shares > berth.MaxShares {
		errs = append(errs, field.Invalid(at.Child("shares"), shares, "must be from 1 to 1000"))
	}
	errs = append(errs, validateAllowDataFor(spec, at.Child("allowDataFor"))...)
	errs = append(errs, validateAttributes(spec, at)...)
	if spec.Config != nil {
		errs = append(errs, validateSettings(*spec.Config, at.Child("config"))...)
		errs = append(errs, Misfits(*spec.Config, spec.Interface != nil, at.Child("config"))...)
	}
	return errs.ToAggregate()
}

func invalid(at *field.Path, value string, mistakes []string) field.ErrorList {
	if len(mistakes) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(at, value, mistakes[0])}
}

func validateSelector(spec berth.DeviceRuleSpec, at *field.Path) (errs field.ErrorList) {
	const idForm = "must be four hexadecimal digits or *, a colon, and the same again, such as 0403:6001"
	ways := 0
	if spec.Path != "" {
		ways, errs = ways+1, validatePattern(spec.Path, at.Child("path"))
	}
	if usb := spec.USB; usb != nil {
		ways++
		if !hardwareID.MatchString(usb.ID) {
			errs = append(errs, field.Invalid(at.Child("usb", "id"), usb.ID, idForm))
		}
	}
	if pci := spec.PCI; pci != nil {
		ways++
		if *pci == (berth.PCISelector{}) {
			errs = append(errs, field.Required(at.Child("pci"), "needs id or class"))
		}
		if pci.ID != "" && !hardwareID.MatchString(pci.ID) {
			errs = append(errs, field.Invalid(at.Child("pci", "id"), pci.ID, idForm))
		}
		if pci.Class != "" && !pciClass.MatchString(pci.Class) {
			errs = append(errs, field.Invalid(at.Child("pci", "class"), pci.Class, `must be two, four or six hexadecimal digits, such as "0302"`))
		}
	}
	if spec.Interface != nil {
		ways, errs = ways+1, append(errs, validateInterface(spec, at)...)
	}
	if ways != 1 {
		errs = append(errs, field.Required(at, "exactly one of path, usb, pci and interface must be set"))
	}
	return errs
}

func validateInterface(spec berth.DeviceRuleSpec, at *field.Path) (errs field.ErrorList) {
	selector := *spec.Interface
	if selector == (berth.InterfaceSelector{}) {
		errs = append(errs, field.Required(at.Child("interface"), "needs name, driver or hardwareAddress"))
	}
	if _, err := path.Match(selector.Name, ""); err != nil {
		errs = append(errs, field.Invalid(at.Child("interface", "name"), selector.Name, err.Error()))
	}
	if _, err := net.ParseMAC(selector.HardwareAddress); selector.HardwareAddress != "" && err != nil {
		errs = append(errs, field.Invalid(at.Child("interface", "hardwareAddress"), selector.HardwareAddress, "must be a MAC address, such as 02:00:5e:10:00:01"))
	}
	if ptr.Deref(spec.Shares, 1) != 1 {
		errs = append(errs, field.Forbidden(at.Child("shares"), "an interface moves into one pod, so it cannot have shares"))
	}
	if len(spec.Companions) > 0 {
		errs = append(errs, field.Forbidden(at.Child("companions"), "an interface cannot have companions"))
	}
	return errs
}

func validateAllowDataFor(spec berth.DeviceRuleSpec, at *field.Path) field.ErrorList {
	switch namespace := spec.AllowDataFor; {
	case namespace != "" && namespace != berth.EveryNamespace:
		return invalid(at, namespace, content.IsDNS1123Label(namespace))
	case namespace == berth.EveryNamespace && (spec.Config == nil || !ptr.Deref(spec.Config.ReadOnly, false)):
		return invalid(at, namespace, []string{"needs config.readOnly, or one namespace would get what another wrote"})
	}
	return nil
}

func validatePattern(pattern string, at *field.Path) field.ErrorList {
	if _, err := path.Match(pattern, ""); err != nil {
		return invalid(at, pattern, []string{err.Error()})
	}
	if strings.ContainsAny(pattern, "{}") || strings.Contains(pattern, "**") {
		return invalid(at, pattern, []string{"a pattern can have *, ? and [a-z], but neither braces nor **"})
	}
	if strings.Contains(pattern, "[!") {
		return invalid(at, pattern, []string{"write [^a-z] to leave characters out"})
	}
	if strings.HasSuffix(pattern, "/") {
		return invalid(at, pattern, []string{"must match files and not their folder, as " + pattern + "* does"})
	}
	return invalid(at, pattern, underDev(pattern))
}

func validateAttributes(spec berth.DeviceRuleSpec, at *field.Path) (errs field.ErrorList) {
	if len(spec.Attributes) > maxAttributes {
		errs = append(errs, field.TooMany(at.Child("attributes"), len(spec.Attributes), maxAttributes))
	}
	if len(spec.Capacity) > maxCapacities {
		errs = append(errs, field.TooMany(at.Child("capacity"), len(spec.Capacity), maxCapacities))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Attributes)) {
		at := at.Child("attributes").Key(name)
		errs = slices.Concat(errs, invalid(at, name, qualifiedName(name)), validateValue(spec.Attributes[name], at))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Capacity)) {
		at, amount := at.Child("capacity").Key(name), spec.Capacity[name]
		if path.Base(name) == "count" {
			errs = append(errs, field.Invalid(at, name, "under this name a quota counts devices"))
		}
		errs = append(errs, invalid(at, name, qualifiedName(name))...)
		if amount.Sign() <= 0 || amount.AsApproximateFloat64() > 1<<62 {
			errs = append(errs, field.Invalid(at, amount.String(), "must be more than 0, and at most 4Ei"))
		}
	}
	return errs
}

func validateValue(value berth.Attribute, at *field.Path) field.ErrorList {
	set := slices.DeleteFunc([]bool{value.StringValue != nil, value.IntValue != nil, value.BoolValue != nil, value.VersionValue != nil}, func(set bool) bool { return !set })
	if len(set) != 1 {
		return field.ErrorList{field.Required(at, "exactly one of string, int, bool and version must be set")}
	}
	if text := ptr.Deref(cmp.Or(value.StringValue, value.VersionValue), ""); len(text) > resourceapi.DeviceAttributeMaxValueLength {
		return field.ErrorList{field.TooLong(at, text, resourceapi.DeviceAttributeMaxValueLength)}
	}
	if value.VersionValue != nil {
		if _, err := semver.Parse(*value.VersionValue); err != nil {
			return invalid(at.Child("version"), *value.VersionValue, []string{"must be a semantic version, such as 1.2.0"})
		}
	}
	return nil
}

// qualifiedName has the rules of a ResourceSlice, since one bad name would keep a node's whole pool from being published.
func qualifiedName(name string) []string {
	domain, id, qualified := strings.Cut(name, "/")
	switch {
	case name == berth.RuleAttribute || name == DeviceAttribute:
		return []string{"Berth sets this one"}
	case !qualified:
		id = name
	case domain == berth.DriverName:
		return []string{"leave out the domain, which is the driver's own"}
	case len(domain) > resourceapi.DeviceMaxDomainLength || len(content.IsDNS1123Subdomain(domain)) > 0:
		return []string{"what is before the slash must be a domain name of at most 63 characters"}
	}
	if len(id) > resourceapi.DeviceMaxIDLength || len(content.IsCIdentifier(id)) > 0 {
		return []string{"a name has at most 32 letters, digits and underscores, and does not begin with a digit"}
	}
	return nil
}
