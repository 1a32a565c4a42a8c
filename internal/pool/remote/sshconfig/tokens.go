package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// tokens has the values of %h, %p and the like, by their letter.
type tokens map[byte]string

// tokens returns the values as they stand at this point of the lookup.
func (l *lookup) tokens() tokens {
	localHost, _ := os.Hostname()
	shortLocalHost, _, _ := strings.Cut(localHost, ".")
	t := tokens{
		'h': l.hostName(), 'n': l.destination.Host, 'p': strconv.Itoa(l.port()), 'r': l.user(), 'j': l.lastJumpHost(),
		'k': cmp.Or(l.value("hostkeyalias"), l.hostName()),
		'd': l.config.options.Home, 'u': l.config.options.LocalUser, 'i': strconv.Itoa(os.Getuid()),
		'l': localHost, 'L': shortLocalHost,
	}
	t.hashConnection()
	return t
}

// hashConnection sets %C, which depends on other tokens.
func (t tokens) hashConnection() {
	t['C'] = fmt.Sprintf("%x", sha1.Sum([]byte(t['l']+t['h']+t['p']+t['r']+t['j'])))
}

// only returns the tokens with the given letters, for a keyword that does not take all.
func (t tokens) only(letters string) tokens {
	subset := tokens{}
	for _, letter := range []byte(letters) {
		subset[letter] = t[letter]
	}
	return subset
}

var (
	tokenFormat           = regexp.MustCompile(`%.?`)
	tokenOrVariableFormat = regexp.MustCompile(`%.?|\$\{[^}]*\}?`)
	errUnsetVariable      = errors.New("is not set in the environment")
)

func (t tokens) expand(text string) (string, error) { return t.replace(tokenFormat, text) }

// expandWithVariables also replaces each ${NAME} with that variable of the environment.
func (t tokens) expandWithVariables(text string) (string, error) {
	return t.replace(tokenOrVariableFormat, text)
}

func (t tokens) replace(format *regexp.Regexp, text string) (string, error) {
	var firstErr error
	expanded := format.ReplaceAllStringFunc(text, func(reference string) string {
		value, err := t.valueOf(reference)
		firstErr = cmp.Or(firstErr, err)
		return value
	})
	return expanded, firstErr
}

func (t tokens) valueOf(reference string) (string, error) {
	if rest, isVariable := strings.CutPrefix(reference, "${"); isVariable {
		name, closed := strings.CutSuffix(rest, "}")
		if !closed || name == "" {
			return "", errors.New("write a variable as ${NAME}")
		}
		value, set := os.LookupEnv(name)
		if !set {
			return "", fmt.Errorf("%q %w", name, errUnsetVariable)
		}
		return value, nil
	}
	if reference == "%%" {
		return "%", nil
	}
	if value, ok := t[reference[len(reference)-1]]; ok {
		return value, nil
	}
	var known []string
	for _, letter := range slices.Sorted(maps.Keys(t)) {
		known = append(known, "%"+string(rune(letter)))
	}
	return "", fmt.Errorf("%q is not a token here: use %s, or %%%% for a percent sign", reference, strings.Join(known, ", "))
}

// inertUser matches the user names in which a shell finds nothing to run or expand. It takes a backslash
// between two parts of a name, as in CORP\ann, where it can only escape a letter or a digit.
var inertUser = regexp.MustCompile(`^[\pL\pN_.]([\pL\pN_.@+:/=-]|\\[\pL\pN_])*$`)

// IsInertUser reports whether a user name can go into a shell command without quotes and run nothing.
func IsInertUser(name string) bool { return inertUser.MatchString(name) }

// expandCommand expands the tokens of a shell command. The destination's user comes from outside the
// configuration, so it must not be able to add to the command.
func (l *lookup) expandCommand(command string, t tokens) (string, error) {
	name := l.destination.User
	if name != "" && !IsInertUser(name) && slices.Contains(tokenFormat.FindAllString(command, -1), "%r") {
		return "", fmt.Errorf("user %q is not safe to put into a command: leave out %%r", name)
	}
	return t.expand(command)
}

// ExpandHome replaces ~ or ~USER at the start of a path with that home folder, if there is one.
func (c *Config) ExpandHome(path string) string {
	rest, ok := strings.CutPrefix(path, "~")
	if !ok {
		return path
	}
	name, rest, _ := strings.Cut(filepath.ToSlash(rest), "/")
	home := c.options.Home
	if name != "" {
		owner, err := user.Lookup(name)
		if err != nil {
			return path
		}
		home = owner.HomeDir
	}
	if home == "" {
		return path
	}
	return filepath.Join(home, rest)
}
