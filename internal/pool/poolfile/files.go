package poolfile

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// Content returns the bytes of a file of spec.files or of a machine group.
func (f *File) Content(h berth.HostFile) []byte {
	switch {
	case h.Secret != nil && f.secrets[h.Secret.Name] != nil:
		return bytes.Clone(f.secrets[h.Secret.Name].data[h.Secret.Key])
	case h.Source != "":
		return bytes.Clone(f.local[localKey(h.Source)])
	default:
		return []byte(h.Content)
	}
}

var modePattern = regexp.MustCompile(`^(?:0[oO]?)?([0-7]{3,4})$`)

// setModes gives each file a mode of four octal digits. It leaves alone one that is not valid.
func setModes(files []berth.HostFile) {
	for i := range files {
		file := &files[i]
		switch digits := modePattern.FindStringSubmatch(file.Mode); {
		case digits != nil:
			mode, _ := strconv.ParseUint(digits[1], 8, 32) // the pattern has only octal digits
			file.Mode = fmt.Sprintf("%04o", mode)
		case file.Mode == "" && file.Secret != nil:
			file.Mode = "0600"
		case file.Mode == "":
			file.Mode = "0644"
		}
	}
}

// maxHostFiles bounds spec.files and the files of all groups together.
const maxHostFiles = 1000

// readFiles checks a list of files for the hosts, and reads those that have a source.
func (l *loader) readFiles(list string, files []berth.HostFile) {
	l.hostFiles += len(files)
	if l.hostFiles > maxHostFiles {
		if len(files) > 0 {
			l.report(list, "with this list, the pool has more than %d files for its hosts", maxHostFiles)
		}
		return
	}
	listedAs := map[string]string{}
	for i, file := range files {
		field := item(list, i)
		if first, repeated := listedAs[file.Path]; repeated {
			l.report(field+".path", "%s is listed twice, first as %s", file.Path, first)
		} else if l.checkHostPath(field+".path", file.Path) {
			listedAs[file.Path] = field
			l.checkNotReserved(field+".path", file.Path)
		}
		if !modePattern.MatchString(file.Mode) {
			l.report(field+".mode", "must be permissions in octal, such as 0644")
		}
		l.readContent(field, file)
	}
}

func (l *loader) readContent(field string, file berth.HostFile) {
	given := 0
	for _, name := range []string{"content", "source", "secret"} {
		if l.has(child(field, name)) || l.isLost(child(field, name)) {
			given++
		}
	}
	switch {
	case given == 0:
		l.report(field, `needs one of content, source and secret; write content: "" for an empty file`)
	case given > 1:
		l.report(field, "may have only one of content, source and secret")
	case l.has(field + ".source"):
		if l.isLocalPath(field+".source", file.Source) {
			l.readLocal(field+".source", localKey(file.Source))
		}
	case file.Secret == nil:
	case file.Secret.Name == "":
		l.report(field+".secret.name", "is needed: the name of a Secret")
	case file.Secret.Key == "":
		l.report(field+".secret.key", "is needed: one of the Secret's keys")
	default:
		if s := l.secretAt(field+".secret.name", file.Secret.Name); s != nil {
			if _, found := s.data[file.Secret.Key]; !found {
				l.report(field+".secret.key", "the Secret %s has no key %q", s.name, file.Secret.Key)
			}
		}
	}
}

var hostPathPattern = regexp.MustCompile(`^[A-Za-z0-9._+@:=/-]*$`)

// Linux's PATH_MAX and NAME_MAX, less some room for the temporary and set-aside names that are made from a path.
const (
	maxHostPath = 1024
	maxHostName = 200
)

// checkHostPath accepts only paths that mean the same in a shell, in YAML and in TOML.
func (s *source) checkHostPath(field, name string) (ok bool) {
	switch {
	case !path.IsAbs(name):
		s.report(field, "must be an absolute path on the hosts, such as /etc/example/settings.yaml")
	case !hostPathPattern.MatchString(name):
		s.report(field, "must have only letters, digits and . _ - + @ : = /")
	case len(name) > maxHostPath || hasLongName(name):
		s.report(field, "must be at most %d characters long, and %d from one / to the next", maxHostPath, maxHostName)
	case path.Clean(name) == "/":
		s.report(field, "must be a path below /")
	case name != path.Clean(name):
		s.report(field, "write the path as %s", path.Clean(name))
	default:
		return true
	}
	return false
}

func hasLongName(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if len(part) > maxHostName {
			return true
		}
	}
	return false
}

// IsWithin reports whether a clean path is another one, or lies below it.
func IsWithin(name, folder string) bool {
	return name == folder || strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}
