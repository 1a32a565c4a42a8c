package support

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// What is between « and » must be hidden, and all else must stay.
func TestMask(t *testing.T) {
	masker := NewMasker([]byte("correct horse\n"), []byte("ops1"), []byte(`it's "<odd>"`), nil, []byte("a first line of a value\nand its second line"))
	const begin, end, line = "-----BEGIN EC PRIVATE" + " KEY-----", "-----END EC PRIVATE" + " KEY-----", "bm90IGEga2V5LCBidXQgYSBsaW5lIG9mIG9uZQ"
	for name, cases := range map[string][]string{
		"keys": {
			"a «" + begin + "\n" + line + "\nAb==\n" + end + "»\nb",
			`{"pem": "«` + begin + `\n` + line + `\n` + end + `»\n"}`,
			"10:00 F «" + line + "»\n10:01 F «Ab==»\n10:02 F «" + end + "»\nstarted",
			"«" + begin + "»\n«" + line + "»\nstopped",
			"-----BEGIN CERTIFICATE-----\n" + line + "\n-----END CERTIFICATE-----",
			"tls.key: «LS0tLS1CRUdJTiBub3RoaW5n»",
			"identity «AGE-SECRET-KEY-1NOTAKEY» of age1abc",
		},
		"tokens": {
			"join with abcdef.«0123456789abcdef», soon", `line\nabcdef.«0123456789abcdef»`, "k8s.io/apimachinery v1.34.3 abcdef.0123456789abcdef0",
			"got «eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln» back",
			`curl -H "Authorization: «Bearer abc»" -v`, "sent bearer «0123-4567.89» to it", "map[Authorization:«[Basic» «YTpiY2RlZg==»]",
			"invalid bearer token, retrying", "Basic authentication is off",
		},
		"URLs": {
			"via http://ann:«p@ss:w»@proxy:3128/a", "https://ann:«a/b»@proxy", "https://«0123456789abcdefghijk»@git.example.com",
			"https://registry:5000/pause@sha256:12", "ssh://ann@host:22", "https://[fd00::1]:6443/a@b", `Get "https://s3/a?X-Amz-Signature=«12ab»": EOF`,
		},
		"flags": {
			"run --oidc-client-secret=«a,b» --v=2", "run --token «abc» --v=2", "run --skip-token-print --config a", "    - --password=«two words»\n    - --v=2",
			"- --token\n- «abc»\n- --v=2", `["--token", "«abc»", "--v"]`, `FLAG: --password="«a \" b»"`, "run --password=«/abc»",
			"- --token-auth-file=tokens.csv", "run --client-secret=/etc/oidc/secret", "- --enable-bootstrap-token-auth=true", "- --authorization-mode=Node,RBAC",
			"- --tls-private-key-file=/etc/kubernetes/pki/apiserver.key",
		},
		"fields": {
			"  password: «two words»\n  user: ann", "password: '«it''s»'", "secret: |\n  «one: 1»\n\n  «two»\nnext: 1", "tokens:\n  - «one»\nnext: 1",
			`{"PSK":"«abc»","Type":"wireguard"}`, `"{\"client-secret\":\"«a\\\"b»\",\"v\":\"2\"}"`, `auth = "«YTpi»"`, `authorization = ["«a»", "«b»"]`,
			"export DB_PASSWORD=«a b»", "    auth_pass «s3cret»\n", "- name: API_TOKEN\n  value: «abc»\n- name: B", `{"name":"API_KEY","value":"«abc»"}`,
			"EnvVar{Name:DSN,Value:«a, b»,ValueFrom:nil,}", "client-key-data: «abc»",
			"authorization:\n  mode: Webhook", "secret:\n  secretName: tls", "credentialSecret: ops", `"automountServiceAccountToken": false,`,
			"tokens_controller.go:12] synced", "getting a token: context deadline exceeded", `"why": "sudo needs a password: ",`, "checks passed: 3",
		},
		"known values": {
			"a«correct horse»b", "«Y29ycmVjdCBob3JzZQo»=", "«correct+horse» «correct%20horse»", `"«it's \"\u003codd\u003e\"»"`,
			"as «ops1», not devops1 or ops12", "10:00 «and its second line»",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, marked := range cases {
				want := ""
				for part := range strings.SplitSeq(marked, "»") {
					kept, _, secret := strings.Cut(part, "«")
					want += kept
					if secret {
						want += Hidden
					}
				}
				if got := masker.MaskString(strings.NewReplacer("«", "", "»", "").Replace(marked)); got != want {
					t.Errorf("got  %q\nwant %q", got, want)
				}
			}
		})
	}
}

func inJSON(text string) string { return string(JSON("", map[string]string{"message": text}).Text) }

// A secret in any form, among other lines and in up to two layers of JSON, is gone, and the rest is there.
func TestNoSecretSurvives(t *testing.T) {
	prose := rapid.StringMatching(`([a-z]{1,2}[ ,:=/] ){0,6}`)
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[a-z0-9]{7}7[a-z0-9]{8}`).Draw(t, "secret")
		known := rapid.StringMatching(`[!-~]{0,4}`).Draw(t, "odd") + secret
		encoded := base64.StdEncoding.EncodeToString([]byte(prose.Draw(t, "user") + known))
		var masker *Masker
		forms := []string{"abcdef.%s", "eyJhbGciOiJub25lIn0.e30.%s", "Bearer %s", "https://ann:%s@proxy", "auth_pass %s", "AGE-SECRET-KEY-1%s",
			"--token=%s", "--token %s", `password="a %s"`, `{"PSK": "%s"}`, "client_secret: '%s'", `{"name":"A_TOKEN","value":"%s"}`}
		text := fmt.Sprintf(rapid.SampledFrom(forms).Draw(t, "form"), secret)
		masker = NewMasker()
		if rapid.Bool().Draw(t, "known") {
			masker, text = NewMasker([]byte(known)), rapid.SampledFrom([]string{known, url.QueryEscape(known), encoded}).Draw(t, "known form")
			if text == encoded {
				secret = encoded[len(encoded)-16 : len(encoded)-4]
			}
		}
		text = "FIRST\n" + prose.Draw(t, "before") + text + " " + prose.Draw(t, "after") + "\n LAST"
		layers := rapid.IntRange(0, 2).Draw(t, "layers")
		for range layers {
			text = inJSON(text)
		}
		masked := masker.MaskString(text)
		if strings.Contains(masked, secret) || !strings.Contains(masked, "FIRST") || !strings.Contains(masked, "LAST") || layers > 0 && !json.Valid([]byte(masked)) {
			t.Fatalf("%s\nbecame\n%s", text, masked)
		}
	})
}

func TestNoLineOfAKeySurvivesACut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]string{"", "RSA ", "OPENSSH ", "ENCRYPTED "}).Draw(t, "kind") + "PRIVATE KEY"
		key := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: rapid.SliceOfN(rapid.Byte(), 100, 400).Draw(t, "bytes")})
		text := strings.ReplaceAll(string(key), "\n", rapid.SampledFrom([]string{"\n", "\r\n", `\n`, `\\n`, "\n10:00 m1 kubelet[7]: "}).Draw(t, "line end"))
		if at := rapid.IntRange(50, len(text)-70).Draw(t, "cut"); rapid.Bool().Draw(t, "keeps the end") {
			text = text[at:]
		} else {
			text = text[:at]
		}
		masked := NewMasker().MaskString(text)
		for _, line := range strings.Split(string(key), "\n") {
			if len(line) >= 16 && strings.Contains(masked, line[len(line)-16:]) {
				t.Fatalf("%s\nbecame\n%s", text, masked)
			}
		}
	})
}

// Rules look before and after their words, also at the ends of a text.
func TestMaskTakesAnyText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"token", "--", "-", ":", "=", " ", "\n", `"`, "'", `\`, "[", "]", ",", "|", "value", "://", "@", ".", "İ", "\xff", "-----END PRIVATE KEY"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "")
		if masked := NewMasker().MaskString(text); masked != text && !strings.Contains(masked, Hidden) {
			t.Fatalf("%q became %q", text, masked)
		}
	})
}

func BenchmarkMask(b *testing.B) {
	log := []byte(strings.Repeat(`2026-01-01T10:00:00Z m1 kubelet[7]: E0101 reflector.go:205] "Failed to watch" err="Get \"https://10.0.0.1:6443/api/v1/secrets\": unauthorized" key="a/b"`+"\n", 10000))
	b.SetBytes(int64(len(log)))
	for masker := NewMasker([]byte("correct horse")); b.Loop(); {
		masker.Mask(log)
	}
}
