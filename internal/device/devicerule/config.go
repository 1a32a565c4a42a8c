package devicerule

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// The CRD has these limits too.
const (
	maxPath      = 256
	maxVariables = 32
	maxAddresses = 16
	maxRoutes    = 32
)

var (
	// foreign has the entries of /dev that are, or lead to, another file system. On the host anybody can put
	// a link in some of them. In a container, a device file made there would land outside its own /dev.
	foreign = []string{"core", "fd", "hugepages", "mqueue", "pts", "shm", "stderr", "stdin", "stdout", "termination-log"}
	// standard has the files that the runtime gives every container, and that it uses itself.
	standard = []string{"console", "full", "null", "ptmx", "random", "tty", "urandom", "zero"}

	interfaceName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,14}$`)
)

func firstUnderDev(file string) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(file, "/dev/"), "/")
	return first
}

// InDev reports whether a path is one at which a device file may be offered or given.
func InDev(file string) bool { return len(underDev(file)) == 0 }

func underDev(file string) []string {
	switch {
	case len(file) > maxPath:
		return []string{validation.MaxLenError(maxPath)}
	case !strings.HasPrefix(file, "/dev/") || path.Clean(file) != file || strings.ContainsFunc(file, unicode.IsControl):
		return []string{"must be a path under /dev, with no . or .. in it"}
	case slices.Contains(foreign, firstUnderDev(file)):
		return []string{"/dev/" + firstUnderDev(file) + " is not a place for devices"}
	}
	return nil
}

// Decode reads the opaque parameters of a class or a claim, and checks them.
func Decode(parameters []byte) (berth.DeviceSettings, error) {
	var config berth.DeviceConfig
	unknown, err := Unmarshal(parameters, &config)
	switch version := berth.SchemeGroupVersion.String(); {
	case cmp.Or(config.APIVersion, version) != version || cmp.Or(config.Kind, berth.DeviceConfigKind) != berth.DeviceConfigKind:
		err = fmt.Errorf("it has kind %q in %q, and must have %s in %s", config.Kind, config.APIVersion, berth.DeviceConfigKind, version)
	case len(unknown) > 0:
		err = fmt.Errorf("%w; the fields are path, readOnly, env and interface.{name,addresses,routes,mtu}", unknown[0])
	case err == nil:
		err = validateSettings(config.DeviceSettings, nil).ToAggregate()
	}
	return config.DeviceSettings, err
}

func validateSettings(s berth.DeviceSettings, at *field.Path) (errs field.ErrorList) {
	if s.Path != "" && s.Path != "/dev/" {
		file := strings.TrimSuffix(s.Path, "/")
		errs = invalid(at.Child("path"), s.Path, underDev(file))
		if len(errs) == 0 && slices.Contains(standard, firstUnderDev(file)) {
			errs = invalid(at.Child("path"), s.Path, []string{"every container has /dev/" + firstUnderDev(file) + " already"})
		}
	}
	if len(s.Env) > maxVariables {
		errs = append(errs, field.TooMany(at.Child("env"), len(s.Env), maxVariables))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		errs = append(errs, invalid(at.Child("env"), name, validation.IsEnvVarName(name))...)
		if strings.ContainsRune(s.Env[name], 0) {
			errs = append(errs, field.Invalid(at.Child("env").Key(name), s.Env[name], "cannot have a NUL"))
		}
	}
	if s.Interface != nil {
		errs = append(errs, validateInterfaceSettings(*s.Interface, at.Child("interface"))...)
	}
	return errs
}

func validateInterfaceSettings(s berth.InterfaceSettings, at *field.Path) (errs field.ErrorList) {
	if s.Name != "" && (!interfaceName.MatchString(s.Name) || s.Name == "lo") {
		errs = append(errs, field.Invalid(at.Child("name"), s.Name, "must be 1 to 15 letters, digits, dots, dashes and underscores, and not lo"))
	}
	if s.MTU != 0 && (s.MTU < 68 || s.MTU > 65535) {
		errs = append(errs, field.Invalid(at.Child("mtu"), s.MTU, "must be from 68 to 65535"))
	}
	if len(s.Addresses) > maxAddresses {
		errs = append(errs, field.TooMany(at.Child("addresses"), len(s.Addresses), maxAddresses))
	}
	if len(s.Routes) > maxRoutes {
		errs = append(errs, field.TooMany(at.Child("routes"), len(s.Routes), maxRoutes))
	}
	for i, address := range s.Addresses {
		if prefix, err := netip.ParsePrefix(address); err != nil || prefix.Addr().Is4In6() || prefix.Addr().IsUnspecified() || prefix.Addr().IsMulticast() {
			errs = append(errs, field.Invalid(at.Child("addresses").Index(i), address, "must be an address with the length of its prefix, such as 192.0.2.7/24"))
		}
	}
	for i, route := range s.Routes {
		at := at.Child("routes").Index(i)
		network, err := netip.ParsePrefix(route.Destination)
		if err != nil || network != network.Masked() {
			errs = append(errs, field.Invalid(at.Child("destination"), route.Destination, "must be a network, such as 198.51.100.0/24"))
		} else if gateway, err := netip.ParseAddr(route.Gateway); route.Gateway != "" && (err != nil || gateway.Is4() != network.Addr().Is4() || gateway.Zone() != "") {
			errs = append(errs, field.Invalid(at.Child("gateway"), route.Gateway, "must be an address of the destination's family"))
		}
	}
	return errs
}

// Misfits returns the settings that are for the other sort of device.
func Misfits(s berth.DeviceSettings, isInterface bool, at *field.Path) (errs field.ErrorList) {
	const notForInterfaces = "is for device files, and this is a network interface"
	if isInterface && s.Path != "" {
		errs = append(errs, field.Forbidden(at.Child("path"), notForInterfaces))
	}
	if isInterface && ptr.Deref(s.ReadOnly, false) {
		errs = append(errs, field.Forbidden(at.Child("readOnly"), notForInterfaces))
	}
	if !isInterface && s.Interface != nil {
		errs = append(errs, field.Forbidden(at.Child("interface"), "is for a network interface, and this device has files"))
	}
	return errs
}

// Merge returns settings with later ones laid over them. It changes neither.
func Merge(s, later berth.DeviceSettings) (berth.DeviceSettings, error) {
	if ptr.Deref(s.ReadOnly, false) && !ptr.Deref(later.ReadOnly, true) {
		return s, errors.New("readOnly cannot be false, since the rule or an earlier configuration makes the device read-only")
	}
	merged := berth.DeviceSettings{Path: cmp.Or(later.Path, s.Path), ReadOnly: cmp.Or(later.ReadOnly, s.ReadOnly), Interface: cmp.Or(later.Interface, s.Interface).DeepCopy()}
	if len(s.Env)+len(later.Env) > 0 {
		merged.Env = map[string]string{}
		maps.Copy(merged.Env, s.Env)
		maps.Copy(merged.Env, later.Env)
	}
	if earlier, link := s.Interface, merged.Interface; earlier != nil {
		link.Name, link.MTU = cmp.Or(link.Name, earlier.Name), cmp.Or(link.MTU, earlier.MTU)
		if link.Addresses == nil {
			link.Addresses = earlier.Addresses
		}
		if link.Routes == nil {
			link.Routes = earlier.Routes
		}
	}
	return merged, nil
}
