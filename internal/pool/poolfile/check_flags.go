package poolfile

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

const (
	ownCertificates = "use spec.certificates"
	ownEtcd         = "each API server uses the etcd on its own node"
	ownKubeconfig   = "kubeadm writes the component's credentials"
)

// The flags that a pool may not set, each with what to do instead, or why.
var (
	ownedByAPIServer = map[string]string{
		"advertise-address":                "set each machine's address",
		"service-cluster-ip-range":         "set " + servicesField,
		"enable-bootstrap-token-auth":      "machines join with bootstrap tokens",
		"etcd-servers":                     ownEtcd,
		"etcd-cafile":                      ownEtcd,
		"etcd-certfile":                    ownEtcd,
		"etcd-keyfile":                     ownEtcd,
		"client-ca-file":                   ownCertificates,
		"requestheader-client-ca-file":     ownCertificates,
		"service-account-key-file":         ownCertificates,
		"service-account-signing-key-file": ownCertificates,
		"tls-cert-file":                    ownCertificates,
		"tls-private-key-file":             ownCertificates,
	}
	ownedByControllerManager = map[string]string{
		"cluster-cidr":                     "set " + podsField,
		"service-cluster-ip-range":         "set " + servicesField,
		"kubeconfig":                       ownKubeconfig,
		"cluster-signing-cert-file":        ownCertificates,
		"cluster-signing-key-file":         ownCertificates,
		"root-ca-file":                     ownCertificates,
		"service-account-private-key-file": ownCertificates,
	}
	ownedByScheduler = map[string]string{"kubeconfig": ownKubeconfig}

	// takenPorts are those of a master's other components.
	takenPorts = []int{2379, 2380, 2381, 10248, 10249, 10250, 10256, 10257, 10259}

	flagPattern = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+)*$`)
)

func (s *source) checkFlags(spec *berth.PoolSpec) {
	const apiServer = "spec.kubeAPIServer"
	s.checkComponentFlags(apiServer, spec.KubeAPIServer, ownedByAPIServer)
	s.checkComponentFlags("spec.kubeControllerManager", spec.KubeControllerManager, ownedByControllerManager)
	s.checkComponentFlags("spec.kubeScheduler", spec.KubeScheduler, ownedByScheduler)
	if text, given := spec.KubeAPIServer["secure-port"]; given {
		if port, ok := parsePort(text); !ok {
			s.report(entry(apiServer, "secure-port"), portRule)
		} else if slices.Contains(takenPorts, port) {
			s.report(entry(apiServer, "secure-port"), "another part of Kubernetes listens on port %d", port)
		}
	}
	if text, given := spec.KubeAPIServer["bind-address"]; given {
		if address, err := netip.ParseAddr(text); err != nil || !address.IsUnspecified() {
			s.report(entry(apiServer, "bind-address"), "must be 0.0.0.0 or ::, since every control-plane node gets the same flags")
		}
	}
}

// FlagName spells a component's flag as a pool file must: in lower case, without dashes in front, and with - for _.
func FlagName(given string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimLeft(given, "-")), "_", "-")
}

func (s *source) checkComponentFlags(component string, flags, owned map[string]string) {
	for name, value := range inOrder(flags) {
		field, plain := entry(component, name), FlagName(name)
		switch {
		case owned[plain] != "":
			s.report(field, "Berth sets this flag itself; %s", owned[plain])
		case !flagPattern.MatchString(plain):
			s.report(field, "the key must be the name of a flag, as in audit-log-maxage: 30")
		case name[0] == '-':
			s.report(field, "write the flag without dashes in front, as %s", plain)
		case name != plain:
			s.report(field, "write the flag as %s", plain)
		default:
			s.checkOneLine(field, value)
		}
	}
}

func (s *source) checkOneLine(field, value string) {
	if strings.ContainsFunc(value, unicode.IsControl) {
		s.report(field, "must be one line, without control characters")
	}
}

var (
	garpPattern   = regexp.MustCompile(`^garp_[a-z_]+$`)
	numberPattern = regexp.MustCompile(`^\d{1,6}(\.\d{1,6})?$`)
)

// IsKeepalivedSetting reports whether spec.keepalived.settings takes a name.
func IsKeepalivedSetting(name string) bool {
	return slices.Contains([]string{"advert_int", "preempt_delay", "version"}, name) || garpPattern.MatchString(name)
}

// checkKeepalived allows only numbers: other settings can run scripts as root, or undo the failover.
func (s *source) checkKeepalived(spec *berth.PoolSpec) {
	for name, text := range inOrder(spec.Keepalived.Settings) {
		field := entry("spec.keepalived.settings", name)
		number, _ := strconv.ParseFloat(text, 64)
		switch {
		case !IsKeepalivedSetting(name):
			s.report(field, "the settings are advert_int, preempt_delay, version and those that begin with garp_")
		case !numberPattern.MatchString(text):
			s.report(field, "must be a number that is not negative")
		case name == "advert_int" && (number < 0.01 || number > 255):
			s.report(field, "must be from 0.01 to 255 seconds")
		case name == "preempt_delay" && number > 1000:
			s.report(field, "must be at most 1000 seconds")
		case name == "version" && text != "2" && text != "3":
			s.report(field, "must be 2 or 3")
		case name == "version" && text == "2" && spec.VirtualIP != nil && strings.Contains(spec.VirtualIP.Address, ":"):
			s.report(field, "must be 3 for a virtual IP of IPv6")
		}
	}
}
