package sshconfig

import (
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A valueCheck says what is wrong with the arguments of a directive, if anything.
type valueCheck func(directive) error

var errNoValue = errors.New("the value is missing")

func anything(directive) error { return nil }

// single takes exactly one argument.
func single(check func(string) error) valueCheck {
	return func(d directive) error {
		switch {
		case len(d.args) == 0 || d.args[0] == "":
			return errNoValue
		case len(d.args) > 1:
			return fmt.Errorf("takes one value, and has %d: put a value with spaces in quotes, and # before a comment", len(d.args))
		default:
			return check(d.args[0])
		}
	}
}

// each takes any number of arguments.
func each(check func(string) error) valueCheck {
	return func(d directive) error {
		for _, arg := range d.args {
			if err := check(arg); err != nil {
				return err
			}
		}
		return nil
	}
}

// listOrNone takes any number of arguments, or the word "none" alone.
func listOrNone(check func(string) error) valueCheck {
	return func(d directive) error {
		switch {
		case !slices.ContainsFunc(d.args, isNone):
			return each(check)(d)
		case len(d.args) > 1:
			return errors.New(`"none" must be the only value`)
		default:
			return nil
		}
	}
}

// choice takes one of some words, in any letter case.
func choice(words ...string) valueCheck {
	return single(func(value string) error {
		if !slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, value) }) {
			return fmt.Errorf("%+.64q is not one of %s", value, strings.Join(words, ", "))
		}
		return nil
	})
}

func yesOrNo(otherWords ...string) valueCheck {
	return choice(append([]string{"yes", "no", "true", "false"}, otherWords...)...)
}

func isYes(value string) bool {
	return strings.EqualFold(value, "yes") || strings.EqualFold(value, "true")
}

func isNone(value string) bool { return strings.EqualFold(value, "none") }

func notEmpty(value string) error {
	if value == "" {
		return errors.New("a value is empty")
	}
	return nil
}

func isNumber(value string) error {
	if n, err := strconv.ParseInt(value, 10, 32); err != nil || n < 0 {
		return fmt.Errorf("%+.64q is not a whole number from 0 up", value)
	}
	return nil
}

func isPort(value string) error {
	_, err := parsePort(value)
	return err
}

// parsePort takes a number, or a service's name such as "ssh".
func parsePort(value string) (int, error) {
	port, err := net.LookupPort("tcp", value)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%+.64q is not a port from 1 to 65535", value)
	}
	return port, nil
}

func isTime(value string) error {
	_, err := parseTime(value)
	return err
}

var (
	timeFormat = regexp.MustCompile(`^(?:\d+[smhdw])*(?:(?:\d*\.)?\d+s?)?$`)
	timePart   = regexp.MustCompile(`([\d.]+)([smhdw]?)`)
	secondsIn  = map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}
)

// parseTime reads a time such as 90 or 1m30s, in whole seconds. It returns zero for "none".
func parseTime(value string) (time.Duration, error) {
	if value == "none" {
		return 0, nil
	}
	lower, seconds := strings.ToLower(value), 0.0
	for _, part := range timePart.FindAllStringSubmatch(lower, -1) {
		number, _ := strconv.ParseFloat(part[1], 64) // A part that is no number fails the format below.
		seconds += number * secondsIn[part[2]]
	}
	if !timeFormat.MatchString(lower) || seconds > math.MaxInt32 {
		return 0, fmt.Errorf("%+.64q is not a time such as 30 or 1m30s", value)
	}
	return time.Duration(seconds) * time.Second, nil
}

var domainFormat = regexp.MustCompile(`^\w[\w-]*(\.[\w-]+)*\.?$`)

func isDomain(value string) error {
	if !domainFormat.MatchString(value) {
		return fmt.Errorf("%+.64q is not a domain name", value)
	}
	return nil
}

func isCNAMERule(value string) error {
	if _, targets, _ := strings.Cut(value, ":"); targets == "" && value != "*" {
		return fmt.Errorf("%+.64q is not a rule such as *.a.example:*.b.example", value)
	}
	return nil
}

var variableFormat = regexp.MustCompile(`^\w+$`)

func isAgentSocket(value string) error {
	if name, ok := socketVariable(value); ok && !variableFormat.MatchString(name) {
		return fmt.Errorf("%+.64q is not the name of a variable: within a path, write ${NAME}", name)
	}
	_, err := tokens(nil).expandWithVariables(strings.ReplaceAll(value, "%", ""))
	return err
}

// socketVariable returns the NAME of an IdentityAgent that is written as $NAME.
func socketVariable(value string) (name string, ok bool) {
	name, ok = strings.CutPrefix(value, "$")
	return name, ok && !strings.HasPrefix(name, "{")
}
