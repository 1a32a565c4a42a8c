package supply

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/berth-dev/berth/internal/packaging/image"
	"github.com/berth-dev/berth/internal/packaging/version"
)

// ownRepository is under a domain that is reserved never to exist, so no one can publish an image there.
const ownRepository = "berth.invalid/berth"

// self makes Berth's image from a berth program.
type self struct {
	path, arch string
	// name is the image's. It is empty if unfit says why there can be none.
	name  string
	unfit error

	archives shared[string, []byte]
}

// runningProgram returns a path that leads to this program even after its file has been replaced.
func runningProgram() string {
	if runtime.GOOS != "linux" {
		return ""
	}
	return "/proc/self/exe"
}

// inspectSelf reads only the program's headers. The path is empty on a system other than Linux.
func inspectSelf(path string) *self {
	s := &self{path: path}
	s.unfit = s.inspect()
	return s
}

func (s *self) inspect() error {
	if s.path == "" {
		return errors.New("is not built for Linux")
	}
	binary, err := elf.Open(s.path)
	if err != nil {
		return fmt.Errorf("cannot be read (%w)", err)
	}
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New("is linked dynamically")
	}
	identity := buildID(binary)
	if identity == nil {
		if identity, err = os.ReadFile(s.path); err != nil {
			return fmt.Errorf("cannot be read (%w)", err)
		}
	}
	sum := sha256.Sum256(identity)
	s.arch, s.name = architectureOf(binary), fmt.Sprintf("%s:%s-%x", ownRepository, image.Tag(version.String()), sum[:6])
	return nil
}

// buildID returns the note that ends with the go command's hash of the program. It returns nil if a
// packager has removed the note, or set it to a word such as "redacted".
func buildID(binary *elf.File) []byte {
	section := binary.Section(".note.go.buildid")
	if section == nil {
		return nil
	}
	note, err := section.Data()
	if err != nil || !bytes.Contains(note, []byte("/")) {
		return nil
	}
	return note
}

// serves says why there is no image for an architecture, and what to do.
func (s *self) serves(arch string) error {
	reason := s.unfit
	if reason == nil && s.arch != arch {
		reason = fmt.Errorf("is built for %s", s.arch)
	}
	if reason == nil {
		return nil
	}
	return fmt.Errorf("the controller's image cannot be made from this berth program, which %w; run one built with CGO_ENABLED=0 GOOS=linux GOARCH=%s, or set spec.berth.image or spec.berth.skip", reason, arch)
}

// offer adds the image for an architecture, or the reason why there is none.
func (s *self) offer(o *Offer, arch string) {
	o.BerthImage = s.name
	if err := s.serves(arch); err != nil {
		o.Lacks[arch] = err.Error()
	} else {
		o.Images[arch] = append(o.Images[arch], Image{Name: s.name})
	}
}

func (s *self) image() (v1.Image, error) {
	content, err := os.ReadFile(s.path)
	if err != nil {
		return nil, err
	}
	return image.Build(content, s.arch, version.String())
}

// open keeps the archive in memory for the other hosts.
func (s *self) open(ctx context.Context) (io.ReadCloser, error) {
	data, err := s.archives.do(ctx, s.name, func() ([]byte, error) {
		built, err := s.image()
		if err != nil {
			return nil, err
		}
		var archive bytes.Buffer
		err = image.Export(&archive, s.name, built)
		return archive.Bytes(), err
	})
	if err != nil {
		return nil, fmt.Errorf("making the image %s: %w", s.name, err)
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}
