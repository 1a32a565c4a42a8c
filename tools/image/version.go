package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

func chooseVersion(ctx context.Context, given string) (string, error) {
	if given != "" {
		if semver.Canonical(given)+semver.Build(given) != given {
			return "", fmt.Errorf("--version: %q is not a semantic version such as v1.2.3", given)
		}
		return given, nil
	}
	version, err := checkoutVersion(ctx)
	if err != nil {
		return "", fmt.Errorf("no version is known, so pass --version: %w", err)
	}
	return version, nil
}

// checkoutVersion is what `go build` would stamp. The stamp itself is known only after the build,
// and is missing in a linked work tree.
func checkoutVersion(ctx context.Context) (string, error) {
	version, err := commitVersion(ctx)
	if err != nil {
		return "", err
	}
	changes, err := git(ctx, "status", "--porcelain")
	if changes != "" {
		version += "+dirty"
	}
	return version, err
}

func commitVersion(ctx context.Context) (string, error) {
	if tag, err := highestTag(ctx, "--points-at"); tag != "" || err != nil {
		return tag, err
	}
	older, err := highestTag(ctx, "--merged")
	if err != nil {
		return "", err
	}
	commit, err := git(ctx, "log", "-1", "--no-show-signature", "--format=%ct %H")
	if err != nil {
		return "", err
	}
	var seconds int64
	var hash string
	if _, err := fmt.Sscanf(commit, "%d %12s", &seconds, &hash); err != nil {
		return "", fmt.Errorf("git log printed %q: %w", commit, err)
	}
	return module.PseudoVersion("", older, time.Unix(seconds, 0), hash), nil
}

// highestTag returns the highest version of this module with that relation to HEAD, if any.
func highestTag(ctx context.Context, relation string) (string, error) {
	tags, err := git(ctx, "tag", relation, "HEAD")
	var highest string
	for tag := range strings.FieldsSeq(tags) {
		if tag == semver.Canonical(tag) && module.Check(modulePath, tag) == nil && semver.Compare(tag, highest) > 0 {
			highest = tag
		}
	}
	return highest, err
}

func git(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		if stderr.Len() > 0 {
			return "", fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(stderr.Bytes()))
		}
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}
