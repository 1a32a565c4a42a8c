// Package poolfile reads, checks and writes the file that describes a pool.
//
// Loading parses the YAML, converts it along the Go types, fills in defaults and checks the result. No stage
// stops at a mistake, so that all are reported together. [File.Validate] then finds what would fail on the hosts.
// Neither contacts a host, and no error holds a Secret's value.
package poolfile

import (
	"bytes"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/text/manifest"
	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// DefaultPath is where commands look for a pool file.
const DefaultPath = "pool.yaml"

// A File is a pool with the Secrets that it names.
type File struct {
	// Pool has its defaults and is valid.
	Pool *berth.Pool
	// Warnings are about what is allowed but probably not meant. Print each with its String method.
	Warnings []Problem

	folder  string
	secrets map[string]*secret
	pki     map[string][]byte
	// document knows the lines of the Pool's fields.
	document  *source
	manifests []Manifest
	// local has the files that sources and manifests name, by their [localKey].
	local map[string][]byte
	// containerdMistakes are found while loading, with the warnings, and are reported by [File.Validate].
	containerdMistakes Problems
	// The texts as they were read.
	poolText, secretsText []byte
}

// Load reads a pool file, and the file of Secrets that it may name. Mistakes in them come as [Problems].
func Load(path string) (*File, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Read is [Load] for a stream. Relative paths start at name's folder.
func Read(name string, from io.Reader) (*File, error) {
	data, err := readAll(from)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return Parse(name, data)
}

// Parse is [Load] for a file that is already read. Relative paths start at name's folder.
func Parse(name string, data []byte) (*File, error) {
	file := newFile(name, data)
	return load(name, file, disk{file.resolve})
}

// ParseKept is [Parse] for what [File.Sources] and [File.LocalFiles] returned. It reads nothing from disk.
func ParseKept(name string, pool, secrets []byte, local map[string][]byte) (*File, error) {
	return load(name, newFile(name, pool), kept{secrets, local})
}

// Sources returns the texts as they were read. secrets is nil if the pool names no secretsFile.
func (f *File) Sources() (pool, secrets []byte) {
	return bytes.Clone(f.poolText), bytes.Clone(f.secretsText)
}

func newFile(name string, data []byte) *File {
	return &File{folder: filepath.Dir(name), secrets: map[string]*secret{}, local: map[string][]byte{}, poolText: bytes.Clone(data)}
}

func load(name string, file *File, from store) (*File, error) {
	l := &loader{File: file, store: from, objects: manifest.NewReader()}
	if l.readPool(name, l.poolText) {
		l.readSecretsFile()
		respell(&l.Pool.Spec)
		setDefaults(l.Pool)
		l.check()
	}
	if len(l.problems) > 0 {
		return nil, l.problems.sorted(name)
	}
	// This comes last, so that a mistake in spec.ssh is not reported for each machine.
	for i := range l.Pool.Spec.Machines {
		m := &l.Pool.Spec.Machines[i]
		m.Login = l.inherit(m.Login)
	}
	l.document = l.source
	mistakes, warnings := l.containerdFindings()
	l.containerdMistakes, l.Warnings = mistakes, l.findWarnings(warnings)
	return l.File, nil
}

// APIPort returns the port on which each API server listens.
func APIPort(spec *berth.PoolSpec) int {
	if port, ok := parsePort(spec.KubeAPIServer["secure-port"]); ok {
		return port
	}
	return 6443
}

// VirtualIP returns the masters' shared address, or the zero one if they have none.
func VirtualIP(spec *berth.PoolSpec) netip.Addr {
	if spec.VirtualIP == nil {
		return netip.Addr{}
	}
	address, _ := netip.ParseAddr(spec.VirtualIP.Address) // checked when the pool file was read
	return address
}

func parsePort(text string) (int, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return int(port), err == nil && text[0] != '0' // a flag with 0 in front is read as octal
}

// resolve returns where a path of the pool file leads.
func (f *File) resolve(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		return filepath.Join(home, path[1:]), err
	}
	if path == "" || filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(f.folder, path), nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAll(file)
}

// readAll stops as soon as the input is known to be too large.
func readAll(from io.Reader) ([]byte, error) { return yamlfile.NewReader(fileLimits).ReadAll(from) }
