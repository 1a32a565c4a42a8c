package poolfile

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/berth-dev/berth/internal/pool/poolfile/kubenames"
)

var (
	auditModes      = []string{"batch", "blocking", "blocking-strict"}
	webhookVersions = []string{"v1", "v1beta1"}
	logFormats      = []string{"text", "json"}

	// flagChoices has the flags that take one of a few words, and flagListChoices those that take a list of them.
	flagChoices = map[string][]string{
		"audit-log-format": {"json", "legacy"}, "audit-log-mode": auditModes, "audit-webhook-mode": auditModes,
		"authentication-token-webhook-version": webhookVersions, "authorization-webhook-version": webhookVersions,
		"endpoint-reconciler-type": {"lease", "master-count", "none"}, "leader-elect-resource-lock": {"leases"},
		"logging-format": logFormats, "storage-backend": {"etcd3"}, "tls-min-version": cliflag.TLSPossibleVersions(),
	}
	flagListChoices = map[string][]string{
		"authorization-mode": {"Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"},
		"oidc-signing-algs":  {"RS256", "RS384", "RS512", "ES256", "ES384", "ES512", "PS256", "PS384", "PS512"},
		"tls-cipher-suites":  cliflag.TLSCipherPossibleValues(),
	}
)

// maxArgumentBytes is MAX_ARG_STRLEN, with pages of 4 KiB.
const maxArgumentBytes = 128 << 10

func (v *validator) checkFlagsAreKnown() {
	for _, c := range controlPlane(v.spec) {
		for flag, value := range inOrder(c.flags) {
			field := c.flagField(flag)
			if len(value) > maxArgumentBytes {
				v.report(field, "is longer than the %d KiB that Linux allows an argument", maxArgumentBytes>>10)
				continue
			}
			types := v.lookUp(field, kubenames.Set(c.program), flag, string(c.program)+" has no flag")
			if len(types) == 0 {
				continue
			}
			if err := checkFlagType(types[len(types)-1], value); err != nil {
				v.report(field, "%v", err)
			}
			v.checkFlagValue(c, flag, value)
		}
	}
	v.checkAPIServerFlagsGoTogether()
}

// lookUp returns what each of the pool's possible versions has under a name. If none has it, it reports the name
// after the words of lacks.
func (v *validator) lookUp(field string, set kubenames.Set, name, lacks string) (cells []string) {
	table := kubenames.Supported()
	for _, minor := range v.minors {
		if cell := table.Get(set, name, minor); cell != kubenames.Absent {
			cells = append(cells, cell)
		}
	}
	if len(cells) > 0 || v.problems.full() {
		return cells
	}
	switch having := table.Having(set, name); {
	case len(having) == 0:
		v.report(field, "%s %q%s", lacks, name, suggest(name, table.Names(set)))
	case slices.Index(table.Minors, having[0]) > slices.Index(table.Minors, v.minors[0]):
		v.report(field, "%s %q in %s; it comes with %s", lacks, name, v.minors[0], having[0])
	default:
		v.report(field, "%s %q in %s; the last version with it is %s", lacks, name, v.minors[0], having[len(having)-1])
	}
	return nil
}

// checkFlagType reads a value as pflag does for a type.
func checkFlagType(flagType, value string) error {
	var err error
	var want string
	switch flagType {
	case "bool":
		_, err = strconv.ParseBool(value)
		want = "true or false"
	case "int", "int64":
		_, err = strconv.ParseInt(value, 0, 64)
		want = "a whole number"
	case "int32":
		_, err = strconv.ParseInt(value, 0, 32)
		want = "a whole number of at most 2147483647"
	case "uint", "Level":
		_, err = strconv.ParseUint(value, 0, 64)
		want = "a whole number that is not negative"
	case "float32", "float64":
		_, err = strconv.ParseFloat(value, 64)
		want = "a number"
	case "duration":
		_, err = time.ParseDuration(value)
		want = "a duration with a unit from ms to h, such as 90s or 24h"
	case "portRange":
		_, err = utilnet.ParsePortRange(value)
		want = "a range of ports, such as 30000-32767"
	case "ip":
		if value != "" && net.ParseIP(strings.TrimSpace(value)) == nil {
			return errors.New("must be an IP address")
		}
	}
	if err != nil {
		return errors.New("must be " + want)
	}
	return nil
}

// listOf splits a flag's value as its component does, which takes quotes away but not spaces. It returns each item once, sorted.
func listOf(value string) []string {
	if value == "" {
		return nil
	}
	return slices.Compact(slices.Sorted(strings.SplitSeq(strings.ReplaceAll(value, `"`, ""), ",")))
}

func (v *validator) checkFlagValue(c *component, flag, value string) {
	field := c.flagField(flag)
	switch flag {
	case "feature-gates":
		v.checkGatesFlag(field, value, c.flags["emulated-version"] != "" || c.flags["min-compatibility-version"] != "")
	case "enable-admission-plugins", "disable-admission-plugins", "admission-control":
		for _, name := range listOf(value) {
			v.lookUp(field, kubenames.AdmissionPlugins, name, "Kubernetes has no admission plugin")
		}
	case "oidc-issuer-url":
		issuer, err := url.Parse(value)
		if value != "" && (err != nil || issuer.Scheme != "https" || issuer.User != nil || issuer.RawQuery != "" || issuer.Fragment != "") {
			v.report(field, "must be a URL that begins with https://, with no user, query or fragment")
		}
	case "controllers":
		for _, name := range listOf(value) {
			if name != "*" {
				v.lookUp(field, kubenames.Controllers, strings.TrimPrefix(name, "-"), "Kubernetes has no controller")
			}
		}
	}
	if choices, found := flagChoices[flag]; found {
		v.checkChoice(field, value, choices...)
	}
	if choices, found := flagListChoices[flag]; found {
		for _, name := range listOf(value) {
			if slices.Contains(choices, name) {
				continue
			}
			hint := suggest(name, choices)
			if hint == "" && len(choices) <= maxListed {
				hint = "; it takes a list of " + oneOf(choices)
			}
			v.report(field, "%s does not know %q%s", c.program, name, hint)
		}
	}
}

// checkGatesFlag checks a list such as A=true,B=false. A component that emulates an older version may have fewer locks.
func (v *validator) checkGatesFlag(field, value string, emulates bool) {
	for _, setting := range listOf(value) {
		if setting == "" {
			continue
		}
		name, state, _ := strings.Cut(setting, "=")
		name = strings.TrimPrefix(strings.TrimSpace(name), "kube:")
		switch enabled, err := strconv.ParseBool(strings.TrimSpace(state)); {
		case err != nil:
			v.report(field, "must be a list such as A=true,B=false, and %q is neither true nor false", name)
		case emulates:
			v.lookUp(field, kubenames.FeatureGates, name, noGate)
		default:
			v.checkGate(field, name, enabled)
		}
	}
}

const noGate = "Kubernetes has no feature gate"

func (v *validator) checkGate(field, name string, enabled bool) {
	other := kubenames.AlwaysTrue
	if enabled {
		other = kubenames.AlwaysFalse
	}
	cells := v.lookUp(field, kubenames.FeatureGates, name, noGate)
	if len(cells) > 0 && !slices.ContainsFunc(cells, func(cell string) bool { return cell != other }) {
		v.report(field, "the feature gate %s is locked to %s; take it out", name, other)
	}
}

// checkAPIServerFlagsGoTogether has the rules for which the API server refuses to start.
func (v *validator) checkAPIServerFlagsGoTogether() {
	flags := v.spec.KubeAPIServer
	report := func(flag, format string, args ...any) { v.report(entry("spec.kubeAPIServer", flag), format, args...) }
	for flag := range inOrder(flags) {
		isOIDC, isAuthorization := strings.HasPrefix(flag, "oidc-"), flag == "authorization-mode" || strings.HasPrefix(flag, "authorization-webhook-")
		switch {
		case isOIDC && flags["authentication-config"] != "":
			report(flag, "cannot be set together with authentication-config; move it into that file")
		case isOIDC && (flags["oidc-issuer-url"] == "" || flags["oidc-client-id"] == ""):
			report(flag, "OIDC needs both oidc-issuer-url and oidc-client-id")
		case isAuthorization && flags["authorization-config"] != "":
			report(flag, "cannot be set together with authorization-config; move it into that file")
		case strings.HasSuffix(flag, "able-admission-plugins") && flags["admission-control"] != "":
			report(flag, "cannot be set together with admission-control")
		}
	}
	modes := listOf(flags["authorization-mode"])
	for mode, flag := range inOrder(map[string]string{"ABAC": "authorization-policy-file", "Webhook": "authorization-webhook-config-file"}) {
		switch hasMode, hasFile := slices.Contains(modes, mode), flags[flag] != ""; {
		case flags["authorization-config"] != "":
		case hasMode && !hasFile:
			report("authorization-mode", "the mode %s needs the flag %s", mode, flag)
		case hasFile && !hasMode:
			report(flag, "needs the mode %s in authorization-mode", mode)
		}
	}
	enabled := listOf("NodeRestriction") // kubeadm's choice
	if value, given := flags["enable-admission-plugins"]; given {
		enabled = listOf(value)
	}
	for _, name := range listOf(flags["disable-admission-plugins"]) {
		if _, found := slices.BinarySearch(enabled, name); found {
			report("disable-admission-plugins", "%s is also in enable-admission-plugins, which kubeadm sets to NodeRestriction unless you set it", name)
		}
	}
}
