package sshconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// A criterion is one condition of a Match line.
type criterion struct {
	name, argument string
	negated        bool
}

var criteriaWithArgument = []string{"command", "exec", "host", "localnetwork", "localuser", "originalhost", "sessiontype", "tagged", "user", "version"}

func checkMatch(d directive) error {
	_, err := parseCriteria(d.args)
	return err
}

func parseCriteria(args []string) (criteria []criterion, err error) {
	if len(args) == 0 {
		return nil, errNoValue
	}
	for len(args) > 0 {
		var c criterion
		word, argument, hasArgument := strings.Cut(args[0], "=")
		args = args[1:]
		c.name, c.negated = strings.CutPrefix(strings.ToLower(word), "!")
		switch {
		case c.name == "all" && (len(args) > 0 || len(criteria) > 1):
			return nil, errors.New(`"all" must stand alone, or after "canonical" or "final"`)
		case !hasArgument && (c.name == "all" || c.name == "canonical" || c.name == "final"):
			criteria = append(criteria, c)
			continue
		case !slices.Contains(criteriaWithArgument, c.name):
			return nil, fmt.Errorf("%+.64q is not one of all, canonical, final, %s", word, strings.Join(criteriaWithArgument, ", "))
		case !hasArgument && len(args) > 0:
			argument, hasArgument, args = args[0], true, args[1:]
		}
		if mayBeEmpty := c.name == "tagged" || c.name == "command"; !hasArgument || argument == "" && !mayBeEmpty {
			return nil, fmt.Errorf("%q needs a value after it", word)
		}
		c.argument = argument
		if c.name == "localnetwork" {
			if _, err := parseNetworks(argument); err != nil {
				return nil, err
			}
		}
		criteria = append(criteria, c)
	}
	return criteria, nil
}

// matches evaluates a Match line. No command runs once a criterion has failed, or in a file that does not apply.
func (l *lookup) matches(ctx context.Context, d directive, fileApplies bool) (bool, error) {
	criteria, err := parseCriteria(d.args)
	if err != nil {
		return false, err
	}
	applies := fileApplies
	for _, c := range criteria {
		if c.name == "final" && !c.negated {
			l.wantsFinalPass = true
		}
		if c.name == "exec" {
			// ssh refuses an unknown token even in a command that it does not run.
			if _, err := l.tokens().expand(c.argument); err != nil {
				return false, err
			}
		}
		if applies {
			holds, err := l.holds(ctx, c)
			if err != nil {
				return false, err
			}
			applies = holds != c.negated
		}
	}
	return applies, nil
}

// holds evaluates a criterion, without its negation.
func (l *lookup) holds(ctx context.Context, c criterion) (bool, error) {
	// An empty tag or command is matched only by an empty argument, and not by *.
	matchUnlessEmpty := func(subject string) bool {
		return subject == "" && c.argument == "" || subject != "" && matchList(c.argument, subject)
	}
	switch c.name {
	case "canonical", "final":
		return l.isFinalPass(), nil
	case "host":
		return matchListIgnoringCase(c.argument, l.hostName()), nil
	case "originalhost":
		return matchListIgnoringCase(c.argument, l.destination.Host), nil
	case "user":
		return matchList(c.argument, l.user()), nil
	case "localuser":
		return matchList(c.argument, l.config.options.LocalUser), nil
	case "tagged":
		return matchUnlessEmpty(l.value("tag")), nil
	case "command":
		return matchUnlessEmpty(l.destination.Command), nil
	case "sessiontype":
		if l.destination.Command == "" {
			return matchList(c.argument, "shell"), nil
		}
		return matchList(c.argument, "exec"), nil
	case "version":
		return matchList(c.argument, cmp.Or(l.config.installed.release(), followedRelease)), nil
	case "localnetwork":
		return isOnNetwork(c.argument)
	case "exec":
		command, err := l.expandCommand(c.argument, l.tokens())
		if err != nil {
			return false, err
		}
		return succeeds(ctx, command)
	default: // all
		return true, nil
	}
}

// succeeds runs a command in the user's shell. As under ssh, it has no input, its output is discarded, and
// the user sees its standard error, where a tool that fetches a certificate may print the address to log in at.
func succeeds(ctx context.Context, command string) (bool, error) {
	cmd := exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", command)
	if runtime.GOOS == "windows" {
		args, err := SplitArguments(command)
		if err != nil {
			return false, err
		}
		cmd = exec.CommandContext(ctx, "cmd", append([]string{"/c"}, args...)...)
	}
	cmd.Stderr = os.Stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("run the command of exec: %w", err)
	}
	return true, nil
}

func parseNetworks(list string) (networks []netip.Prefix, err error) {
	for text := range strings.SplitSeq(list, ",") {
		network, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil || network != network.Masked() {
			return nil, fmt.Errorf("%+.64q is not a network such as 192.0.2.0/24", text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// isOnNetwork reports whether a network interface that is up has an address in one of the networks.
func isOnNetwork(list string) (bool, error) {
	networks, err := parseNetworks(list)
	if err != nil {
		return false, err
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return false, err
	}
	for _, networkInterface := range interfaces {
		addresses, err := networkInterface.Addrs()
		if err != nil || networkInterface.Flags&net.FlagUp == 0 {
			continue
		}
		for _, address := range addresses {
			own, err := netip.ParsePrefix(address.String())
			if err == nil && slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(own.Addr()) }) {
				return true, nil
			}
		}
	}
	return false, nil
}
