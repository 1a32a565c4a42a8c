package poolfile

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

const backendField = "spec.network.backend"

// A backendValue is the kind of value that a key of flannel's Backend takes.
type backendValue int

const (
	backendText backendValue = iota
	backendSwitch
	backendNumber
	backendPort
)

// backends has the types of flannel 0.28 that can run in Berth's pod, with their keys. flannel reads both in any letter case.
var backends = map[string]map[string]backendValue{
	"vxlan": {
		"VNI": backendNumber, "Port": backendPort, "MTU": backendNumber, "GBP": backendSwitch, "Learning": backendSwitch, "DirectRouting": backendSwitch,
	},
	"host-gw": {},
	"wireguard": {
		"ListenPort": backendPort, "ListenPortV6": backendPort, "MTU": backendNumber, "PSK": backendText,
		"PersistentKeepaliveInterval": backendNumber, "Mode": backendText,
	},
	"ipip":        {"DirectRouting": backendSwitch},
	"ipsec":       {"PSK": backendText, "UDPEncap": backendSwitch, "ESPProposal": backendText},
	"alloc":       {},
	"tencent-vpc": {"AccessKeyID": backendText, "AccessKeySecret": backendText},
	"extension": {
		"PreStartupCommand": backendText, "PostStartupCommand": backendText, "SubnetAddCommand": backendText, "SubnetRemoveCommand": backendText,
	},
}

// checkBackend quotes no value but the type's, since others are keys and passwords.
func (v *validator) checkBackend() {
	if v.spec.Network.Plugin != berth.NetworkFlannel {
		return
	}
	// spellings has each key of the file by its name in lower case.
	backend, spellings := v.spec.Network.Backend, map[string]string{}
	for key := range inOrder(backend) {
		if first, repeated := spellings[strings.ToLower(key)]; repeated {
			v.report(entry(backendField, key), "is %s again, since flannel ignores letter case", first)
		}
		spellings[strings.ToLower(key)] = key
	}
	kind, typeField := "vxlan", entry(backendField, spellings["type"])
	if key, given := spellings["type"]; given {
		kind = strings.ToLower(backend[key])
	}
	keys, known := backends[kind]
	switch kinds := slices.Sorted(maps.Keys(backends)); {
	case kind == "udp":
		v.report(typeField, "udp needs the device /dev/net/tun, which flannel's pod does not have; use vxlan")
		return
	case !known:
		v.report(typeField, "must be %s%s", oneOf(kinds), suggest(kind, kinds))
		return
	case strings.Contains(v.spec.Network.Pods, ":") && slices.Contains([]string{"ipip", "ipsec", "tencent-vpc"}, kind):
		v.report(typeField, "%s carries only IPv4; for IPv6, use vxlan, host-gw or wireguard", kind)
	}
	names := slices.Sorted(maps.Keys(keys))
	for key, value := range inOrder(backend) {
		field, name := entry(backendField, key), respellChoice(key, names)
		if takes, found := keys[name]; found {
			v.checkBackendValue(field, takes, value)
		} else if !strings.EqualFold(key, "Type") {
			v.report(field, "flannel's %s has no such key; it takes only %s", kind, oneOf(append([]string{"Type"}, names...)))
		}
	}
	psk, pskField := backend[spellings["psk"]], entry(backendField, respellChoice("PSK", []string{spellings["psk"]}))
	if kind == "ipsec" && len(psk) < 96 {
		v.report(pskField, "ipsec needs a PSK of at least 96 characters")
	}
	if kind == "wireguard" {
		if key, err := base64.StdEncoding.DecodeString(psk); psk != "" && (err != nil || len(key) != 32) {
			v.report(pskField, "must be a key from `wg genpsk`, of 32 bytes in base64")
		}
		v.checkChoice(entry(backendField, spellings["mode"]), backend[spellings["mode"]], "separate", "auto", "ipv4", "ipv6")
	}
}

// checkBackendValue wants numbers and switches in JSON's spelling, since any other goes to flannel as text.
func (v *validator) checkBackendValue(field string, takes backendValue, value string) {
	number, err := strconv.Atoi(value)
	isNumber := err == nil && number >= 0 && strconv.Itoa(number) == value
	switch {
	case takes == backendSwitch && value != "true" && value != "false":
		v.report(field, "must be true or false, in lower case")
	case takes == backendNumber && !isNumber:
		v.report(field, "must be a whole number, with no unit and no 0 in front")
	case takes == backendPort && (!isNumber || number > 65535):
		v.report(field, portRule)
	}
}
