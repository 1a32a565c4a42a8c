package cctl_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/pool/cctl"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := stateFile("version2")
	replaced := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	key := encoded("login.key")
	want := describe(importText(t, clean))
	for name, text := range map[string]string{
		"CRLF":            replaced("\n", "\r\n"),
		"CR":              replaced("\n", "\r"),
		"BOM":             "\ufeff" + clean,
		"UTF-16":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"empty documents": "---\n# saved\n---\n" + clean + "...\n---\n",
		"JSON":            string(must(yaml.YAMLToJSON([]byte(clean)))),
		"letter case": replaced("clusterList", "ClusterList", "CredentialSecret", "credentialsecret", "routerID", "routerId",
			"- Master", "- MASTER", "PreferNoSchedule", "prefernoschedule", "tls.crt", "TLS.crt", "maxPods", "MaxPods"),
		"other scalars":  replaced("port: 22", `port: "22"`, "failSwapOn: false", "failSwapOn: No", "maxPods: 500", "maxPods: 500.0"),
		"mangled times":  replaced(`"2019-05-20T08:15:00Z"`, "2019-05-20 08:15:00+00:00", "17000000000000000011", "1.7e+19"),
		"wrapped base64": replaced(key, key[:64]+"\n        "+key[64:]),
	} {
		t.Run(name, func(t *testing.T) {
			if text == clean {
				t.Fatal("the variant is the clean file")
			}
			if diff := cmp.Diff(want, describe(importText(t, text))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	bomb := "clusterList: {}\na0: &a0 [x, x]\n"
	for i := range 25 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	const oneCluster = "clusterList: {items: [{}]}\n"
	for name, c := range map[string]struct{ text, want string }{
		"empty":           {"# nothing\n---\n", "it is empty"},
		"backup":          {"\x1f\x8b\x08\x00", "tar -xzf"},
		"other file":      {"kind: Pool\n", "not a state file"},
		"list":            {"- clusterList\n", "not a state file"},
		"tab":             {"clusterList:\n\titems: []\n", "line 2: this is not valid YAML: found character that cannot start any token; indent with spaces"},
		"no-break space":  {"a:\u00a01\nclusterList: {}\n", "replace the no-break space"},
		"fence":           {"```yaml\nclusterList: {}\n```\n", "take out the lines with ```"},
		"open quote":      {"a: 1\nclusterList: 'x\n", "line 2: this is not valid YAML"},
		"two documents":   {oneCluster + "---\n" + oneCluster, "line 3: a second document"},
		"later version":   {"schemaVersion: 3\nclusterList: 1\n", "schemaVersion is 3"},
		"no cluster":      {"schemaVersion: 2\nclusterList: {items: null}\n", "no cluster"},
		"prerelease":      {"Cluster: {metadata: {name: a}}\nMachines: null\n", "it is from a prerelease of cctl"},
		"two clusters":    {"clusterList: {items: [{}, {}]}\n", "2 clusters"},
		"two spellings":   {oneCluster + "CLUSTERLIST: {}\n", `line 2: the key "CLUSTERLIST" is already on line 1`},
		"two secrets":     {oneCluster + "secretList: {items: [&s {metadata: {name: a}}, *s]}\n", `two Secrets named "a"`},
		"two secret keys": {oneCluster + "secretList: {items: [{data: {a: '', A: ''}}]}\n", "differ only in letter case"},
		"two hosts":       {oneCluster + "provisionedMachineList: {items: [&h {metadata: {name: a}}, *h]}\n", `two ProvisionedMachines named "a"`},
		"not a list":      {"clusterList:\n  items: {}\n", "line 2: clusterList.items must be a list"},
		"not a number":    {oneCluster + "provisionedMachineList: {items: [{spec: {sshConfig: {port: ssh}}}]}\n", "items[0].spec.sshConfig.port must be a whole number"},
		"not base64":      {oneCluster + "secretList: {items: [{data: {username: '!'}}]}\n", "data.username must be in base64"},
		"large":           {oneCluster + strings.Repeat("#\n", 2<<20), "larger than 4 MiB"},
		"deep":            {"clusterList: " + strings.Repeat("[", 40) + strings.Repeat("]", 40), "more than 32 levels deep"},
		"cycle":           {"clusterList: &a {<<: *a}\n", "more than 32 levels deep"},
		"growing aliases": {bomb, "more than 1048576 keys and values"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := cctl.Import("state.yaml", strings.NewReader(c.text), now)
			if err == nil || !strings.HasPrefix(err.Error(), "state.yaml: ") || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

// Each slip is made at every value of a Secret in turn.
func TestMessagesHoldNoSecret(t *testing.T) {
	clean := stateFile("version2")
	for _, at := range regexp.MustCompile(`(?:tls\.key|privatekey|token|data): (\S{20,})`).FindAllStringSubmatchIndex(clean, -1) {
		value := clean[at[2]:at[3]]
		for _, slip := range []string{"*%s", "!!int %s", "!%s x", "%s!", "[%s]", "{%s: x}", "{[%s]: x}", "'%s", "x\n      %s: '!'", "''\n    %s: x", "''\n      %s: ''\n      %[1]s: ''"} {
			result, err := cctl.Import("state.yaml", strings.NewReader(clean[:at[2]]+fmt.Sprintf(slip, value)+clean[at[3]:]), now)
			said := fmt.Sprint(err)
			if err == nil {
				said = fmt.Sprint(result.Dropped, result.Check)
			}
			if strings.Contains(strings.ToLower(said), strings.ToLower(value[:8])) {
				t.Errorf("after %q: %s", slip, said)
			}
		}
	}
}

func FuzzImport(f *testing.F) {
	for _, name := range scenarios() {
		f.Add(stateFile(name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		result, err := cctl.Import("state.yaml", strings.NewReader(text), now)
		if err != nil {
			return
		}
		if first, second := describe(result), describe(importText(t, text)); first != second {
			t.Error(cmp.Diff(first, second))
		}
	})
}
