package poolfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// These limits hold for all the local files that a pool's sources and manifests name, together.
const (
	MaxLocalFiles = 1000
	MaxLocalBytes = 32 << 20
)

// LocalFiles returns the files that `source` and spec.manifests have read, for [ParseKept]. A key is the path as the
// pool file has it, cleaned, so it may be absolute or begin with ../ or ~/. A folder's files have their names added.
func (f *File) LocalFiles() map[string][]byte {
	files := make(map[string][]byte, len(f.local))
	for key, data := range f.local {
		files[key] = bytes.Clone(data)
	}
	return files
}

// localKey cleans a path of the pool file, and keeps what starts at the user's home apart from what does not.
func localKey(written string) string {
	if written == "~" || strings.HasPrefix(written, "~/") {
		return "~/" + path.Clean("."+written[1:])
	}
	key := path.Clean(written)
	if key == "~" || strings.HasPrefix(key, "~/") {
		return "./" + key
	}
	return key
}

// A store has the files that a pool file names: the disk, or what a backup has kept of it.
type store interface {
	readSecrets(path string) ([]byte, error)
	// read returns at most limit bytes of a file.
	read(key string, limit int) ([]byte, error)
	// list returns the sorted names of the files in a folder. isFolder is false for anything else.
	list(key string) (names []string, isFolder bool, err error)
}

// A disk is the store of the machine that runs berth.
type disk struct {
	resolve func(path string) (string, error)
}

func (disk) readSecrets(path string) ([]byte, error) { return readFile(path) }

func (d disk) stat(key string) (string, os.FileInfo, error) {
	name, err := d.resolve(key)
	if err != nil {
		return "", nil, err
	}
	info, err := os.Stat(name)
	if errors.Is(err, os.ErrNotExist) {
		return "", nil, fmt.Errorf("there is no file %s", name)
	}
	return name, info, err
}

func (d disk) read(key string, limit int) ([]byte, error) {
	name, info, err := d.stat(key)
	if err != nil {
		return nil, err
	}
	// A pipe would keep every command waiting, and give each another text.
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)))
}

func (d disk) list(key string) (names []string, isFolder bool, err error) {
	name, info, err := d.stat(key)
	if err != nil || !info.IsDir() {
		return nil, false, err
	}
	entries, err := os.ReadDir(name)
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, true, err
}

// kept is the store of a backup.
type kept struct {
	secrets []byte
	files   map[string][]byte
}

var errNotKept = errors.New("its text was not kept with the pool file")

func (k kept) readSecrets(string) ([]byte, error) {
	if k.secrets == nil {
		return nil, errNotKept
	}
	return bytes.Clone(k.secrets), nil
}

func (k kept) read(key string, limit int) ([]byte, error) {
	data, found := k.files[key]
	if !found {
		return nil, errNotKept
	}
	return bytes.Clone(data[:min(limit, len(data))]), nil
}

func (k kept) list(key string) (names []string, isFolder bool, err error) {
	for _, file := range slices.Sorted(maps.Keys(k.files)) {
		if name := path.Base(file); localKey(key+"/"+name) == file {
			names = append(names, name)
		}
	}
	return names, len(names) > 0, nil
}

// isLocalPath reports a field that does not name a file on the machine that runs berth.
func (s *source) isLocalPath(field, written string) bool {
	switch {
	case written == "":
		s.report(field, "must be a path")
	case strings.Contains(written, "://"):
		s.report(field, "is a URL, and Berth reads only local files, so that each run applies the same; download it, and name the file")
	default:
		return s.checkPath(field, written)
	}
	return false
}

// readLocal returns a local file and keeps it, or reports why it cannot. Past a limit, it reads nothing more.
func (l *loader) readLocal(field, key string) (data []byte, ok bool) {
	if data, found := l.local[key]; found || l.localRefused {
		return data, found
	}
	data, err := l.store.read(key, MaxLocalBytes-l.localBytes+1)
	switch {
	case err != nil:
		l.report(field, "%v", err)
	case len(l.local) == MaxLocalFiles || l.localBytes+len(data) > MaxLocalBytes:
		l.report(field, "with %s, the pool's sources and manifests are more than %d files or %d MiB", key, MaxLocalFiles, MaxLocalBytes>>20)
		l.localRefused = true
	default:
		l.local[key], l.localBytes = data, l.localBytes+len(data)
		return data, true
	}
	return nil, false
}
