package render

import (
	"io/fs"
	"maps"
	"slices"
	"strconv"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// HostFiles returns the pool file's own files for a node, by path in order.
func (p *Pool) HostFiles(n *Node) (files []File) {
	given := p.hostFiles(n)
	for _, path := range slices.Sorted(maps.Keys(given)) {
		mode, _ := strconv.ParseUint(given[path].Mode, 8, 32) // checked when the pool file was read
		files = append(files, File{path, fs.FileMode(mode), string(p.File.Content(given[path]))})
	}
	return files
}

// HostFileStates returns what a host reports once it has them all.
func (p *Pool) HostFileStates(n *Node) map[string]facts.File {
	states := map[string]facts.File{}
	for _, file := range p.HostFiles(n) {
		states[file.Path] = facts.File{Mode: file.Mode, Digest: Digest(file.Text)}
	}
	return states
}

func (p *Pool) hostFiles(n *Node) map[string]berth.HostFile {
	files := map[string]berth.HostFile{}
	for _, file := range p.Spec.Files {
		files[file.Path] = file
	}
	// What the control plane reads may be tokens or keys, which a worker has no business with.
	if !n.Master() {
		for _, c := range p.components() {
			maps.DeleteFunc(files, func(path string, _ berth.HostFile) bool { return c.names(path) })
		}
	}
	for _, group := range p.Spec.GroupsOf(&n.Machine) {
		for _, file := range group.Files {
			files[file.Path] = file
		}
	}
	return files
}

// IsReadByContainerd reports whether containerd must restart when a file changes.
func IsReadByContainerd(path string) bool { return poolfile.IsWithin(path, "/etc/containerd") }
