package supply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// folders are the origin of a bundle that is made without downloads.
type folders struct {
	// files are in the order of preference: by folder, and an architecture's own before the rest.
	files   []localFile
	scratch string
	shelf
}

// A localFile lies at ROOT[/ARCH][/SECTION]/NAME.
type localFile struct{ path, arch, section, name string }

const (
	pluginSection = "cni"
	imageSection  = "images"
)

func (f localFile) serves(arch string) bool { return f.arch == "" || f.arch == arch }

func listFolders(roots []string, scratch string) (*folders, error) {
	f := &folders{scratch: scratch}
	for _, root := range roots {
		if info, err := os.Stat(root); err != nil {
			return nil, fmt.Errorf("the folder %s: %w", root, cmp.Or(errors.Unwrap(err), err))
		} else if !info.IsDir() {
			return nil, fmt.Errorf("%s is not a folder", root)
		}
		for _, arch := range append(slices.Clone(Architectures), "") {
			for _, section := range []string{"", pluginSection, imageSection} {
				if err := f.list(root, arch, section); err != nil {
					return nil, err
				}
			}
		}
	}
	return f, nil
}

// list follows links, so that a folder can be put together from files that lie elsewhere.
func (f *folders) list(root, arch, section string) error {
	folder := filepath.Join(root, arch, section)
	if info, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			f.files = append(f.files, localFile{path, arch, section, entry.Name()})
		}
	}
	return err
}

// architectures returns those that have a folder of their own.
func (f *folders) architectures() []string {
	return slices.DeleteFunc(slices.Clone(Architectures), func(arch string) bool {
		return !slices.ContainsFunc(f.files, func(file localFile) bool { return file.arch == arch })
	})
}

func (f *folders) versions(c Component, architectures []string) []string {
	var versions []string
	for _, file := range f.files {
		if r, ok := releaseIn(file.name); ok && r.component == c && slices.Contains(architectures, r.arch) {
			versions = append(versions, r.version)
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

// programs prefers an archive, whose name vouches for its version, to plain programs.
func (f *folders) programs(ctx context.Context, r release) ([]program, error) {
	for _, file := range f.files {
		if held, ok := releaseIn(file.name); ok && held == r {
			if err := file.checkDigest(ctx); err != nil {
				return nil, err
			}
			return unpack(ctx, r, file.path, filepath.Join(f.scratch, r.arch, string(r.component)))
		}
	}
	names := r.component.programs()
	if r.component == CNI {
		names = f.plugins(r.arch)
	}
	var programs []program
	var lacking, reasons []string
	for _, name := range names {
		switch p, err := f.plain(ctx, r, name); {
		case errors.Is(err, errNotInFolders):
			lacking = append(lacking, name)
		case err != nil:
			reasons = append(reasons, err.Error())
		default:
			programs = append(programs, p)
		}
	}
	if len(lacking) > 0 || len(names) == 0 {
		reasons = append(reasons, f.describeLack(r, lacking))
	}
	if len(reasons) > 0 {
		return nil, errors.New(strings.Join(reasons, "; "))
	}
	return programs, nil
}

func (f *folders) describeLack(r release, lacking []string) string {
	text := "no folder has " + cmp.Or(strings.Join(lacking, ", "), "plugins under "+pluginSection+"/")
	if first := r.assets()[0]; first.program == "" {
		text += ", nor " + first.file
	}
	if others := f.versions(r.component, []string{r.arch}); len(others) > 0 {
		text += " (only the archive of " + strings.Join(others, " and ") + ")"
	}
	return text
}

func (f *folders) plugins(arch string) []string {
	var names []string
	for _, file := range f.files {
		if _, archive := releaseIn(file.name); file.section == pluginSection && file.serves(arch) && CNI.owns(file.name) && !archive && !isDigestList(file.name) {
			names = append(names, file.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var errNotInFolders = errors.New("no folder has it")

// plain returns the first program of that name that is for the architecture.
func (f *folders) plain(ctx context.Context, r release, name string) (program, error) {
	section := ""
	if r.component == CNI {
		section = pluginSection
	}
	var unfit error
	for _, file := range f.files {
		if file.section != section || !file.serves(r.arch) || file.name != name && file.name != name+"."+r.arch {
			continue
		}
		p := program{name, file.path}
		if err := p.check(r.arch); err != nil {
			unfit = cmp.Or(unfit, err)
			continue
		}
		return p, file.checkDigest(ctx)
	}
	return program{}, cmp.Or(unfit, errNotInFolders)
}

func (f *folders) kubeadm(ctx context.Context, r release) (program, error) {
	return f.plain(ctx, r, "kubeadm")
}

var digestSuffixes = []string{".sha256", ".sha256sum"}

func isDigestList(name string) bool { return slices.Contains(digestSuffixes, filepath.Ext(name)) }

// checkDigest uses upstream's list of digests, if that was put beside the file.
func (f localFile) checkDigest(ctx context.Context) error {
	stem := f.path
	if slices.Contains(Architectures, strings.TrimPrefix(f.name, "runc.")) {
		stem = strings.TrimSuffix(stem, filepath.Ext(stem))
	} else if f.name == "runc" {
		return nil // its list knows it only by upstream's name
	}
	for _, suffix := range digestSuffixes {
		if err := checkAgainstList(ctx, f.path, stem+suffix); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
