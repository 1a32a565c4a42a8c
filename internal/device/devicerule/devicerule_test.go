package devicerule

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// says checks that an error has some words, or that there is none if they are empty.
func says(t *testing.T, input string, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || !strings.Contains(fmt.Sprint(err), words) {
		t.Errorf("%s: got %v, want %q", input, err, words)
	}
}

func TestValidate(t *testing.T) {
	for spec, words := range map[string]string{
		`path: "/dev/tty[^0-9]?*", shares: 1000, attributes: {example.com/v: {version: 1.2.0-rc.1}}, capacity: {a_b: 1m}`: "",
		`interface: {name: "eth*", hardwareAddress: "02:00:00:00:00:0A"}, shares: 1, config: {interface: {mtu: 9000}}`:    "",

		``:                                      "exactly one of path, usb, pci and interface",
		`path: /dev/a, pci: {class: "03"}`:      "exactly one of path, usb, pci and interface",
		`path: /dev/a, allowDataFor: "a,b"`:     "spec.allowDataFor",
		`path: /dev/a, allowDataFor: "*"`:       "needs config.readOnly",
		`path: "/dev/tty[0"`:                    "syntax error in pattern",
		`path: "/dev/tty{S,USB}0"`:              "neither braces nor **",
		`path: "/dev/tty[!S]*"`:                 "write [^a-z]",
		`path: /dev/dri/`:                       "as /dev/dri/* does",
		`path: /dev/../etc/*`:                   "must be a path under /dev",
		`path: /dev/shm/*`:                      "/dev/shm is not a place for devices",
		`path: /dev/a, companions: [/devices]`:  "spec.companions[0]",
		`usb: {id: "0403"}`:                     "such as 0403:6001",
		`pci: {}`:                               "needs id or class",
		`pci: {class: "030"}`:                   "two, four or six",
		`interface: {}`:                         "needs name, driver or hardwareAddress",
		`interface: {hardwareAddress: "02:00"}`: "must be a MAC address",
		`interface: {name: a}, shares: 2`:       "cannot have shares",
		`path: /dev/a, shares: 0`:               "from 1 to 1000",

		`interface: {name: a}, config: {readOnly: true}`:                           "spec.config.readOnly: Forbidden",
		`path: /dev/a, config: {path: /etc/a}`:                                     "spec.config.path",
		`path: /dev/a, nodeSelector: {matchLabels: {"a b": c}}`:                    "spec.nodeSelector.matchLabels",
		`path: /dev/a, attributes: {rule: {string: other}}`:                        "Berth sets this one",
		`path: /dev/a, attributes: {berth.dev/rule: {string: other}}`:              "leave out the domain",
		`path: /dev/a, attributes: {a-b: {int: 1}}`:                                "letters, digits and underscores",
		`path: /dev/a, attributes: {a/b/c: {int: 1}}`:                              "letters, digits and underscores",
		`path: /dev/a, attributes: {a: {int: 1, bool: true}}`:                      "exactly one of string",
		`path: /dev/a, attributes: {a: {version: v1.2}}`:                           "semantic version",
		`path: /dev/a, attributes: {a: {string: ` + strings.Repeat("é", 33) + `}}`: "64 bytes",
		`path: /dev/a, capacity: {count: 1}`:                                       "a quota counts devices",
		`path: /dev/a, capacity: {a: 0}`:                                           "more than 0",
		`path: /dev/a, capacity: {a: "1e30"}`:                                      "at most 4Ei",
	} {
		rule := &berth.DeviceRule{ObjectMeta: metav1.ObjectMeta{Name: "rule"}}
		if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &rule.Spec); err != nil {
			t.Fatal(spec, err)
		}
		says(t, spec, Validate(rule), words)
	}
}

func TestDecode(t *testing.T) {
	for parameters, words := range map[string]string{
		`{}`:                                    "",
		`{"path": "/dev/", "env": {"A.b": ""}}`: "",
		`{"interface": {"addresses": ["2001:db8::1/64"], "routes": [{"destination": "::/0", "gateway": "fe80::1"}]}}`: "",

		`[]`:                                   "it needs a map",
		`{"kind": "GpuConfig", "sharing": {}}`: `it has kind "GpuConfig"`,
		`{"readonly": true}`:                   `unknown field "readonly"; the fields are`,
		`{"readOnly": true, "readOnly": null}`: `duplicate field "readOnly"`,
		`{"readOnly": "yes"}`:                  "readOnly needs true or false",
		`{"env": {"BAUD": 9600}}`:              "env needs a string, in quotes, where it has a value of type number",
		`{"path": "modem"}`:                    "must be a path under /dev",
		`{"path": "/data/modem"}`:              "must be a path under /dev",
		`{"path": "/dev//"}`:                   "must be a path under /dev",
		`{"path": "/dev/a\nb"}`:                "must be a path under /dev",
		`{"path": "/dev/shm/a"}`:               "not a place for devices",
		`{"path": "/dev/fd/"}`:                 "not a place for devices",
		`{"path": "/dev/null"}`:                "every container has /dev/null",
		`{"env": {"A=B": "c"}}`:                "env: Invalid value",
		`{"env": {"A": "\u0000"}}`:             "NUL",

		`{"interface": {"name": "net%d"}}`:                                                   "interface.name",
		`{"interface": {"mtu": 10}}`:                                                         "from 68",
		`{"interface": {"addresses": ["192.0.2.7"]}}`:                                        "length of its prefix",
		`{"interface": {"routes": [{"destination": "192.0.2.7/24"}]}}`:                       "must be a network",
		`{"interface": {"routes": [{"destination": "0.0.0.0/0", "gateway": "fe80::1"}]}}`:    "destination's family",
		`{"interface": {"routes": [{"destination": "::/0", "gateway": "fe80::1%storage"}]}}`: "destination's family",
	} {
		_, err := Decode([]byte(parameters))
		says(t, parameters, err, words)
	}
}

func TestUnmarshalNamesWhatARuleNeeds(t *testing.T) {
	for spec, words := range map[string]string{
		`"attributes": {"floor": 3}`:    "spec.attributes needs a value with its type",
		`"capacity": {"memory": "8GB"}`: "spec.capacity has a value that is no quantity",
		`"companions": "/dev/kfd"`:      "spec.companions needs a list",
		`"shares": "4"`:                 "spec.shares needs a whole number",
	} {
		_, err := Unmarshal([]byte(`{"spec": {`+spec+`}}`), &berth.DeviceRule{})
		says(t, spec, err, words)
	}
}

func TestMerge(t *testing.T) {
	decode := func(parameters string) berth.DeviceSettings {
		settings, err := Decode([]byte(parameters))
		says(t, parameters, err, "")
		return settings
	}
	const first = `{"path": "/dev/a", "readOnly": false, "env": {"A": "1", "B": "1"}, "interface": {"name": "a", "mtu": 9000, "addresses": ["192.0.2.1/24"]}}`
	earlier := decode(first)
	merged, err := Merge(earlier, decode(`{"readOnly": true, "env": {"B": "2"}, "interface": {"name": "b", "addresses": []}}`))
	says(t, "merging", err, "")
	want := decode(`{"path": "/dev/a", "readOnly": true, "env": {"A": "1", "B": "2"}, "interface": {"name": "b", "mtu": 9000, "addresses": []}}`)
	if diff := cmp.Diff(want, merged) + cmp.Diff(decode(first), earlier); diff != "" {
		t.Error(diff)
	}
	_, err = Merge(merged, earlier)
	says(t, "undoing readOnly", err, "cannot be false")
}

func TestAStatusStaysSmallAndCountsAll(t *testing.T) {
	rule := &berth.DeviceRule{ObjectMeta: metav1.ObjectMeta{Name: "rule", UID: "now"}}
	says(t, "no reports", fmt.Errorf("%v", statusOf(rule, nil, obstacle{}).Conditions), "berth install --agent")
	findings := berth.Findings{Offered: make([]berth.FoundDevice, 100), Skipped: make([]berth.FoundDevice, 20)}
	reports := []*berth.DeviceReport{{Rules: []berth.RuleFindings{{Name: "rule", UID: "deleted", Findings: findings}}}}
	for range 1000 {
		reports = append(reports, &berth.DeviceReport{Rules: []berth.RuleFindings{{Name: "rule", UID: "now", Findings: findings}}})
	}
	s := statusOf(rule, reports, obstacle{})
	const want = "100000 20000 50 16 8 Devices are offered on 1000 of the 1001 nodes that have an agent."
	if got := fmt.Sprint(s.Devices, s.Skipped, len(s.Nodes), len(s.Nodes[0].Offered), len(s.Nodes[0].Skipped), " ", s.Conditions[0].Message); got != want {
		t.Error(got)
	}
}
