package supply

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/remote"
)

// A program is a file on this machine, and the name that it is to have on hosts.
type program struct{ name, path string }

func (p program) file(ctx context.Context, c Component) (remote.File, error) {
	t, err := tallyFile(ctx, p.path)
	return c.file(p.name, t.size, t.digest(), func() (io.ReadCloser, error) { return os.Open(p.path) }), err
}

func (c Component) file(name string, size int64, digest string, open func() (io.ReadCloser, error)) remote.File {
	return remote.File{Path: path.Join(c.folder(), name), Mode: 0o755, Size: size, SHA256: digest, Open: open}
}

// owns reports whether a file of this name is one of the component's programs.
func (c Component) owns(name string) bool {
	if c == CNI {
		return pluginPattern.MatchString(name) && name != "LICENSE" && !strings.HasSuffix(name, ".md")
	}
	return slices.Contains(c.programs(), name)
}

// check refuses a program that is empty, or compiled for another architecture. A script passes.
func (p program) check(arch string) error {
	file, err := os.Open(p.path)
	if err != nil {
		return err
	}
	defer file.Close()
	magic := make([]byte, len(elf.ELFMAG))
	if _, err := io.ReadFull(file, magic); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is empty", p.path)
	} else if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	if string(magic) != elf.ELFMAG {
		return nil
	}
	binary, err := elf.NewFile(file)
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", p.path, err)
	}
	if got := architectureOf(binary); got != arch {
		return fmt.Errorf("%s is built for %s", p.path, got)
	}
	return nil
}

func architectureOf(binary *elf.File) string {
	switch binary.Machine {
	case elf.EM_X86_64:
		return "amd64"
	case elf.EM_AARCH64:
		return "arm64"
	default:
		return strings.ToLower(strings.TrimPrefix(binary.Machine.String(), "EM_"))
	}
}

func checkArchitecture(arch string) error {
	if !slices.Contains(Architectures, arch) {
		return fmt.Errorf("the architecture %q is not one of %s", arch, strings.Join(Architectures, ", "))
	}
	return nil
}
