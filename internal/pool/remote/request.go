package remote

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// loader runs one frame from standard input, and leaves the rest unread. It runs nothing of a frame
// that is cut short. It has no single quote, backslash, exclamation mark or line break, so every
// login shell passes it on unchanged between single quotes.
const loader = `export LC_ALL=C; unset TMOUT; read -r berth_size && read -rN "$berth_size" berth_text || exit; eval "$berth_text"`

// bash reads no startup file with these options, and takes no function from the environment.
const bash = "bash --norc -pc "

// commandLine is all that the login shell sees.
const commandLine = "exec " + bash + "'" + loader + "'"

// Marks set a script's output apart from that of the login shell and sudo, and show that it is whole.
const (
	startMark = "berth-7c1e5b0d-start"
	endMark   = "berth-7c1e5b0d-end"
)

const searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func frame(text string) string {
	return strconv.Itoa(len(text)) + "\n" + text
}

// program returns bash text that prepares the shell and then runs body.
func program(body string, vars map[string]string) (string, error) {
	var b strings.Builder
	b.WriteString("echo " + startMark + "; echo " + startMark + " >&2; ")
	b.WriteString("set -euo pipefail; umask 022; cd /; export PATH=" + searchPath + "; ")
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !variableName.MatchString(name) {
			return "", fmt.Errorf("%q is not a name for a shell variable", name)
		}
		if strings.ContainsRune(vars[name], 0) {
			return "", fmt.Errorf("variable %s holds a NUL byte, which bash cannot store", name)
		}
		// An existing variable may be exported, or evaluate what is assigned to it as arithmetic.
		b.WriteString("unset -v " + name + "; " + name + "=" + quote(vars[name]) + "; ")
	}
	return b.String() + body, nil
}

// quote returns one line of ASCII that bash reads as the word s.
func quote(s string) string {
	var b strings.Builder
	b.WriteString("$'")
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			fmt.Fprintf(&b, `\x%02x`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String() + "'"
}
