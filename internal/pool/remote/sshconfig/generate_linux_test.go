package sshconfig_test

import (
	"math/rand/v2"
	"strings"

	"github.com/berth-dev/berth/internal/pool/remote/sshconfig"
)

// hostsFile is all that either side can look up. A name is there with a final dot too, as glibc looks for it.
const hostsFile = `127.0.0.1 localhost
192.0.2.1 web.a.test web.a.test.
192.0.2.2 real.b.test real.b.test. db.b.test db.b.test. db
192.0.2.3 web.b.test web.b.test.
192.0.2.4 gpu.lab.a.test gpu.lab.a.test.
`

// In these tables, each line of a configuration is a keyword and then, after |, the values that it may take.
var (
	blockLines = []string{
		"Host|*|web|WEB|db|web db|w?b|*.test|*.a.test|real.*|* !web|!db|192.0.2.*|gpu*|\"web\"|web,db|web # db|2001:db8::1|*e*b*",
		"Match|all|final|final all|canonical|canonical all|!canonical|!all|host web|host *.TEST,!web.b.*|!host db|final host *.test" +
			"|originalhost web,db|originalhost WEB|user ops|user OPS|!user root|localuser root|localuser ops|host=db|host web user ann # why" +
			`|exec true|exec false|!exec "exit 2"|exec "test %h = web"|exec "test %p = 22"|exec "test %r%n = opsweb"|host db exec "test %k = db"`,
	}
	settingLines = []string{
		"HostName|web|db|%h.a.test|Web.B.Test|192.0.2.9|2001:DB8:0::1|2001:DB8::1|real.b.test|\"gpu.lab\"|web.a.test.",
		"Port|1|2222|+23|022|ssh|\"24\"|25 # why",
		`User|ops|ann|CORP\ann|CORP\\bob|ann@corp.test|"two words"|'o"ps'|a\ b|"a\ b"|a#b`,
		"AddressFamily|any|inet|INET",
		"ConnectTimeout|3|1m30s|2H|none|0|1w2d",
		"CanonicalizeHostname|yes|yes|always|no|True",
		"CanonicalDomains|a.test|b.test a.test|B.Test.|c.test|none",
		"CanonicalizeMaxDots|0|1|2",
		"CanonicalizeFallbackLocal|yes|yes|no",
		"IdentityFile|/keys/a|/keys/b|\"/my keys/c\"",
		"CertificateFile|/keys/a-cert.pub|/keys/d",
		"IdentitiesOnly|yes|no|TRUE",
		"IdentityAgent|none|SSH_AUTH_SOCK|~/agent|/run/%r-%h-%p|${SITE}/agent",
		"ProxyJump|gate|ann@gate:23|one,two|CORP\\ann@gate",
		"ProxyCommand|none|connect 'a b' # kept|connect=1",
		"UserKnownHostsFile|none|/a /b|~/hosts|%d/%u-%i-%L-%l|/%h/%n/%k/%p/%r/%%|${SITE}/hosts|~root/hosts",
		"GlobalKnownHostsFile|none|/c /d",
		"HostKeyAlias|Alias|web",
		"HashKnownHosts|yes|no",
		"IgnoreUnknown|Colour|col*,other|*,!colour",
		"ControlMaster|auto|no", "StrictHostKeyChecking|accept-new|no", "SendEnv|LANG LC_*", "ServerAliveInterval|30",
		"Protocol|2", "UseRoaming|no", "RSAAuthentication|yes", "Ciphers|aes128-ctr|-*cbc", "LocalForward|8080 localhost:80",
	}
	// canonicalLines open some of the files, since they do something only together.
	canonicalLines = []string{
		"CanonicalizeHostname|yes|always", "CanonicalDomains|a.test b.test|b.test|a.test",
		"CanonicalizePermittedCNAMEs|none|*|*.b.test:real.*|*.a.test:* DB*:*.B.test|*:*.a.test",
	}
	// newLines need OpenSSH 10.
	newLines = []string{
		"Tag|gpu|cpu", "User|%u-%n|${SITE}", "UserKnownHostsFile|/%j/%C", "Include|${SITE}/%n", "WarnWeakCrypto|no",
		`Match|tagged gpu|tagged *|tagged ""|!final|version OpenSSH_1*|version OpenSSH_9*|sessiontype exec|sessiontype shell|command "exec *"` +
			"|localnetwork 192.0.2.0/24|exec 'test -n \"%j\"'",
	}
	wrongLines = []string{
		"Hots|web", "Colour|red", "Colour|red", "Colour|", "\ufeffHost|web", "\u00a0Port|2", "Port||0|65536|two|1 2|\"\"|# none", "User||a b|\"a|\"\"",
		"HostName||a b|%x|a%", "Host||\"\"", "Include||\"\"", "ConnectTimeout|soon|-1|1x|99999999999", "IdentitiesOnly|maybe|1", "AddressFamily|ipv4",
		"Match||host|hots web|all host web|host web user ops all|exec %x|user # none", "ProxyJump|a,,b|gate:0|@gate|ssh://gate/path",
		"UserKnownHostsFile|none /a|/%x|${BERTH_UNSET}", "IdentityAgent|$a-b|${BERTH_UNSET}|${SITE", "IdentityFile|a b",
		"CanonicalDomains|a..test|-a|none a.test", "CanonicalizePermittedCNAMEs|a.test|a:", "CanonicalizeMaxDots|-1|x", "CanonicalizeHostname|sometimes",
		"ControlMaster|maybe", "ForwardX11|si", "ServerAliveInterval|often", "LogLevel|LOUD", "ControlPath|a b",
	}
	// linesThatOnlySSHRefuses pass where no ssh is installed.
	linesThatOnlySSHRefuses = []string{"Ciphers|aes1-ctr", "LocalForward|8080", "SetEnv|A", "EscapeChar|abc", "UseKeychain|yes"}
)

// An example is a configuration, and a destination to resolve by it.
type example struct {
	files       map[string]string
	destination sshconfig.Destination
	needsSSH    bool
}

type generator struct {
	*rand.Rand
	example
	withNewLines bool
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func generate(seed uint64, withNewLines bool) example {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), withNewLines: withNewLines}
	g.destination = sshconfig.Destination{
		Host: pick(g, "web", "web", "db", "db", "WEB", "gpu.lab", "web.a.test", "192.0.2.1", "2001:db8::1"),
		User: pick(g, "", "", "ops"), Port: pick(g, 0, 0, 0, 29), JumpHosts: pick(g, nil, nil, nil, nil, nil, []string{"mine"}),
		Command: "exec bash",
	}
	g.files = map[string]string{"conf.d/.a.swp": "not a configuration"}
	for _, name := range []string{"conf.d/a", "conf.d/b", "lab/web"} {
		g.files[name] = g.file(3, "Include|absent")
	}
	if g.IntN(3) == 0 {
		for _, line := range canonicalLines {
			g.files["config"] += g.line(line)
		}
	}
	g.files["config"] += g.file(16, "Include|conf.d/*|conf.d/b conf.d/a|~/.ssh/conf.d/[!a]|conf.d|absent conf.d/?")
	return g.example
}

func (g *generator) file(maxLines int, includeLine string) string {
	var text strings.Builder
	for range 1 + g.IntN(maxLines) {
		switch n := g.IntN(100); {
		case n < 3:
			text.WriteString(g.line(pick(g, wrongLines...)))
		case n < 4 && g.IntN(2) == 0:
			text.WriteString(g.line(pick(g, linesThatOnlySSHRefuses...)))
			g.needsSSH = true
		case n < 8:
			text.WriteString(pick(g, "\n", "  \t\r\n", "# Port 9\n", "  #Host \"\n"))
		case n < 14:
			text.WriteString(g.line(includeLine))
		case n < 38:
			text.WriteString(g.line(pick(g, blockLines...)))
		case n < 48 && g.withNewLines:
			text.WriteString(g.line(pick(g, newLines...)))
		case n < 62:
			text.WriteString(g.line(pick(g, settingLines[:3]...))) // Where to connect, and as whom, matter most.
		default:
			text.WriteString(g.line(pick(g, settingLines...)))
		}
	}
	return text.String()
}

// line writes an entry of the tables in one of the ways that people do.
func (g *generator) line(entry string) string {
	parts := strings.Split(entry, "|")
	keyword := pick(g, parts[0], parts[0], strings.ToLower(parts[0]), strings.ToUpper(parts[0]))
	return pick(g, "", "  ", "\t") + keyword + pick(g, " ", " ", "\t", "=", " = ") + pick(g, parts[1:]...) + pick(g, "\n", "\n", "\r\n", " \n")
}
