package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/packaging/image"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// workImage is what the steps' own pods run. Every host of a pool has it, and like all images here it has busybox.
var _, workImage = supply.FlannelImages(flannel.version)

// supplies is the folder for `berth pool bundle --from`. Its file versions has spec.versions for a pool file.
func (w workFolder) supplies(r *release) string { return w.path("lab", "supplies-"+r.version) }

// assemble fills the folder of a release's supplies.
func (w workFolder) assemble(ctx context.Context, r *release, base v1.Layer) error {
	programs := w.built("cni", cni)
	for _, program := range []string{"kubeadm", "kubectl", "kubelet"} {
		programs[program] = w.kubernetes(r, program)
	}
	versions := fmt.Sprintf("kubernetes: %s, cni: %s, flannel: %s", r.version, cni.version, flannel.version)
	for _, runtime := range []struct {
		built        *source
		like         source
		debianFolder string
	}{{r.containerd, containerd, "usr/bin"}, {r.runc, runc, "usr/sbin"}} {
		if runtime.built != nil {
			maps.Copy(programs, w.built("", *runtime.built))
			versions += ", " + runtime.built.name + ": " + runtime.built.version
			continue
		}
		for program := range runtime.like.programs {
			programs[program] = w.root(runtime.debianFolder, program)
		}
		version, err := w.debianVersion(ctx, runtime.like.name)
		if err != nil {
			return err
		}
		versions += ", " + runtime.like.name + ": " + version
	}
	if err := link(w.supplies(r), programs); err != nil {
		return err
	}
	if err := w.writeImages(ctx, r, base); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(w.supplies(r), "versions"), []byte("{"+versions+"}"), 0o644)
}

// debianVersion returns upstream's three numbers in the version of a package.
func (w workFolder) debianVersion(ctx context.Context, name string) (string, error) {
	described, err := output(inRoot(ctx, w.root(), `dpkg-query -W -f '${Version}' "$1"`, name))
	if err != nil {
		return "", err
	}
	version := regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(described)
	if version == "" {
		return "", fmt.Errorf("no version of %s in %q", name, described)
	}
	return version, nil
}

func link(folder string, content files) error {
	for path, file := range content {
		path = filepath.Join(folder, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.Symlink(file, path); err != nil {
			return err
		}
	}
	return nil
}

// writeImages makes those that a pool runs, under upstream's names and with their programs in upstream's places.
func (w workFolder) writeImages(ctx context.Context, r *release, base v1.Layer) error {
	listed, err := output(exec.CommandContext(ctx, w.kubernetes(r, "kubeadm"), "config", "images", "list", "--kubernetes-version", r.version))
	if err != nil {
		return err
	}
	daemon, plugin := supply.FlannelImages(flannel.version)
	images := []containerImage{
		{reference: daemon, content: w.built("/opt/bin", flannel)},
		{reference: plugin, content: w.built("/", flannelPlugin)},
		{reference: supply.NetworkPolicyImage(&berth.PoolSpec{}), content: w.built("/bin", networkPolicies)},
	}
	for reference := range strings.FieldsSeq(listed) {
		switch program, _ := image.BaseAndTag(reference); program {
		case "coredns":
			if r.coreDNS != nil {
				images = append(images, containerImage{reference: reference, content: w.built("/", *r.coreDNS), entrypoint: "/coredns"})
			}
		case "pause":
			images = append(images, containerImage{reference: reference})
		case "etcd":
			images = append(images, containerImage{reference: reference, content: w.built("/usr/local/bin", r.etcd...)})
		default:
			images = append(images, containerImage{reference: reference, content: files{"/usr/local/bin/" + program: w.kubernetes(r, program)}})
		}
	}
	folder := filepath.Join(w.supplies(r), "images")
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	for _, i := range images {
		if err := i.write(folder, base); err != nil {
			return err
		}
	}
	return nil
}

// conda-forge's programs ask for libpthread and libresolv.
const librariesScript = `cd /usr/lib/x86_64-linux-gnu
ldd /usr/sbin/xtables-nft-multi xtables/* | grep -o '/[^ ]*\.so\.[0-9]*'
ls "$PWD"/xtables/* "$PWD"/libpthread.so.0 "$PWD"/libresolv.so.2 /usr/sbin/xtables-nft-multi`

// baseLayer has busybox, the C library, and iptables for kube-proxy and flannel.
func (w workFolder) baseLayer(ctx context.Context) (v1.Layer, error) {
	listed, err := output(inRoot(ctx, w.root(), librariesScript))
	if err != nil {
		return nil, err
	}
	applets, err := output(inRoot(ctx, w.root(), "busybox --list"))
	if err != nil {
		return nil, err
	}
	content, links := files{"/bin/busybox": w.root("usr/bin/busybox")}, map[string]string{}
	for path := range strings.FieldsSeq(listed) {
		content[path] = w.root(path)
	}
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" {
			links["/bin/"+applet] = "busybox"
		}
	}
	for _, tool := range []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"} {
		links["/usr/sbin/"+tool] = "xtables-nft-multi"
	}
	return newLayer(content, links)
}
