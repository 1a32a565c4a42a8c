package sshconfig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxIncludeDepth is ssh's limit.
const maxIncludeDepth = 16

// include walks the files that an Include line names.
func (l *lookup) include(ctx context.Context, d directive, block scope) error {
	block.depth++
	for _, pattern := range d.args {
		if l.onlyChecks && strings.Contains(pattern, "%") {
			// The files depend on the destination, and may have an IgnoreUnknown.
			l.excuseAllUnknownKeywords()
			continue
		}
		paths, err := l.includedPaths(pattern, block.isSystem)
		if err != nil {
			return d.refuse(err)
		}
		for _, path := range paths {
			if block.depth > maxIncludeDepth {
				return d.refuse(fmt.Errorf("a file includes itself, or files are nested more than %d deep", maxIncludeDepth))
			}
			directives, err := l.config.readIncluded(ctx, path)
			if err != nil {
				return d.refuse(err)
			}
			if err := l.walk(ctx, directives, block); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lookup) includedPaths(pattern string, isSystem bool) ([]string, error) {
	pattern, err := l.tokens().expandWithVariables(pattern)
	switch {
	case errors.Is(err, errUnsetVariable):
		return nil, nil // ssh goes on as for a pattern that matches no file.
	case err != nil:
		return nil, err
	case strings.HasPrefix(pattern, "~") && isSystem:
		return nil, errors.New("a path in the system's configuration cannot begin with ~")
	case strings.HasPrefix(pattern, "~") || filepath.IsAbs(pattern):
	case isSystem:
		pattern = filepath.Join(systemFolder(), pattern)
	default:
		pattern = "~/.ssh/" + pattern
	}
	return glob(l.config.ExpandHome(pattern)), nil
}

// glob lists the files that match a pattern as in a shell. Unlike in filepath.Glob, [!a] is a negation,
// and a wildcard does not match the dot that begins a name, such as that of an editor's swap file.
func glob(pattern string) []string {
	pattern = filepath.Clean(pattern)
	paths, err := filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^"))
	if err != nil {
		paths = []string{pattern} // A bracket that is not closed stands for itself.
	}
	patternParts := strings.Split(pattern, string(filepath.Separator))
	paths = slices.DeleteFunc(paths, func(path string) bool {
		for i, part := range strings.Split(path, string(filepath.Separator)) {
			if strings.HasPrefix(part, ".") && i < len(patternParts) && !strings.HasPrefix(patternParts[i], ".") {
				return true
			}
		}
		info, err := os.Stat(path)
		return err != nil || info.IsDir()
	})
	slices.Sort(paths)
	return paths
}

func (c *Config) readIncluded(ctx context.Context, path string) ([]directive, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if directives, ok := c.included[path]; ok {
		return directives, nil
	}
	err := checkPermissions(path)
	if err != nil {
		return nil, err
	}
	directives, err := c.readFile(ctx, path)
	if err == nil {
		c.included[path] = directives
	}
	return directives, err
}
