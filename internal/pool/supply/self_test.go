package supply

import (
	"archive/tar"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

func TestImageOfTheRunningProgram(t *testing.T) {
	program := staticBerth(t, "one")
	source := newOnline(&berth.PoolSpec{}, downloader{}, program)
	offer := source.Offer()
	if !regexp.MustCompile(`^berth\.invalid/berth:v.+-[0-9a-f]{12}$`).MatchString(offer.BerthImage) {
		t.Errorf("the image is named %s", offer.BerthImage)
	}
	equal(t, "images", offer.Images, map[string][]Image{"amd64": {{Name: offer.BerthImage}}})
	equal(t, "lack on amd64", offer.Lacks["amd64"], "")
	contains(t, offer.Lacks["arm64"], "is built for amd64", "GOARCH=arm64")

	files := mutate.Extract(suppliedImage(t, source, offer.BerthImage, "amd64"))
	defer files.Close()
	members := tar.NewReader(files)
	equal(t, "file", must(members.Next()).Name, "berth")
	equal(t, "content", must(io.ReadAll(members)), must(os.ReadFile(program)))

	equal(t, "a copy's name", inspectSelf(staticBerth(t, "one")).name, offer.BerthImage)
	if inspectSelf(staticBerth(t, "two")).name == offer.BerthImage {
		t.Error("another program has the same name")
	}
}

func TestProgramsThatMakeNoImage(t *testing.T) {
	for path, want := range map[string]string{
		"": "is not built for Linux",
		write(t, filepath.Join(t.TempDir(), "berth"), linuxProgram(elf.EM_X86_64, elf.PT_INTERP, "")): "is linked dynamically",
		filepath.Join(t.TempDir(), "gone"): "cannot be read",
	} {
		offer := newOnline(&berth.PoolSpec{}, downloader{}, path).Offer()
		contains(t, offer.Lacks["amd64"], want, "CGO_ENABLED=0", "spec.berth.image", "spec.berth.skip")
		equal(t, "images", len(offer.Images), 0)

		offer = newOnline(&berth.PoolSpec{Berth: berth.Berth{Image: "registry.example/berth:v1"}}, downloader{}, path).Offer()
		equal(t, "named image", offer.BerthImage, "registry.example/berth:v1")
		equal(t, "lacks and images", len(offer.Lacks)+len(offer.Images), 0)
	}
}

func TestGoProgramsHaveABuildID(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the test program is not an ELF file")
	}
	binary := must(elf.Open(runningProgram()))
	defer binary.Close()
	equal(t, "slashes in the build ID", strings.Count(string(buildID(binary)), "/"), 3)
}
