package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A step goes on with the guests of the one before it, unless it starts afresh.
type step struct {
	name, proves string
	afresh       bool
	release      *release
	play         func(*lab)
}

var steps = []step{
	{"cluster", "one guest becomes a cluster, and a container waits for quota", true, newerRelease, (*lab).cluster},
	{"devices", "pods get serial ports and a network card", false, newerRelease, (*lab).devices},
	{"restore", "its backup restores onto a blank guest", false, newerRelease, (*lab).restore},
	{"older", "a fresh guest runs a website on the Kubernetes before", true, olderRelease, (*lab).older},
	{"upgrade", "an interrupted upgrade ends on the new version", false, newerRelease, (*lab).upgrade},
	{"worker", "a second guest joins and is removed", false, newerRelease, (*lab).worker},
	{"masters", "three masters outlive the holder of their virtual IP", true, newerRelease, (*lab).masters},
	{"defaults", "two guests run the default versions, with DNS and a NetworkPolicy that holds", true, defaultRelease, (*lab).defaults},
	{"reboot", "both are drained and rebooted", false, defaultRelease, (*lab).reboot},
	{"secrets", "their backup restores encrypted Secrets onto two blank guests", false, defaultRelease, (*lab).secrets},
}

func describeSteps() string {
	var text strings.Builder
	for _, s := range steps {
		fmt.Fprintf(&text, "  %-8s %s\n", s.name, s.proves)
	}
	return text.String()
}

// withEarlierSteps returns the steps to run, in their order.
func withEarlierSteps(names []string) (all []string, _ error) {
	for _, name := range names {
		if !slices.ContainsFunc(steps, func(s step) bool { return s.name == name }) {
			return nil, fmt.Errorf("there is no step %q; there are:\n%s", name, describeSteps())
		}
	}
	needed := false
	for _, s := range slices.Backward(steps) {
		needed = needed || len(names) == 0 || slices.Contains(names, s.name)
		if needed {
			all = append(all, s.name)
		}
		needed = needed && !s.afresh
	}
	slices.Reverse(all)
	return all, nil
}

// releasesOf returns the releases that the named steps run.
func releasesOf(names []string) (releases []*release) {
	for _, s := range steps {
		if slices.Contains(names, s.name) && !slices.Contains(releases, s.release) {
			releases = append(releases, s.release)
		}
	}
	return releases
}

// play runs exactly the named steps, and stops at the first that fails.
func play(ctx context.Context, work workFolder, names []string, hold bool) (err error) {
	l := &lab{ctx: ctx, work: work}
	for _, s := range steps {
		if !slices.Contains(names, s.name) {
			continue
		}
		say("== %s: %s", s.name, s.proves)
		began := time.Now()
		if err = l.try(s); err != nil {
			break
		}
		say("== %s passed in %s", s.name, time.Since(began).Round(time.Second))
	}
	if hold && ctx.Err() == nil {
		if err != nil {
			say("%v", err)
		}
		say("The guests stay on until Ctrl-C. To reach them:\n  nsenter --net --target $(pgrep -nf qemu-system)\n  cd %s && ssh -F .ssh/config ADDRESS", work.lab())
		<-ctx.Done()
	}
	return err
}

func (l *lab) try(s step) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			failed, is := cause.(failure)
			if !is {
				panic(cause)
			}
			err = fmt.Errorf("%s failed: %w", s.name, failed.error)
		}
	}()
	l.release = s.release
	l.open()
	if s.afresh {
		l.powerOffAll()
	}
	s.play(l)
	return nil
}
