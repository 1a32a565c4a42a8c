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

	"github.com/berth-dev/berth/internal/image"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// workImage is what the steps' own pods run. Every host of a pool has it, and like all images here it has busybox.
var _, workImage = supply.FlannelImages(flannel.version)

// supplies is the folder for `berth pool bundle --from`. Its file versions has spec.versions for a pool file.
func (w workFolder) supplies(kubernetes string) string { return w.path("lab", "supplies-"+kubernetes) }

// assemble gives the older Kubernetes Debian's containerd 1.7, so that both of its configurations are run.
func (w workFolder) assemble(ctx context.Context) error {
	base, err := w.baseLayer(ctx)
	if err != nil {
		return err
	}
	described, err := output(inRoot(ctx, w.root(), `dpkg-query -W -f '${Version} ' containerd runc`))
	if err != nil {
		return err
	}
	debian := regexp.MustCompile(`\d+\.\d+\.\d+`).FindAllString(described, -1)
	if len(debian) != 2 {
		return fmt.Errorf("no versions of containerd and runc in %q", described)
	}
	for _, version := range []string{olderKubernetes, newerKubernetes} {
		programs, runtimeVersion, etcd := w.built(containerd, ""), containerd.version, w.built(newerEtcd, "/usr/local/bin")
		maps.Copy(etcd, w.built(etcdutl, "/usr/local/bin"))
		if version == olderKubernetes {
			for program := range programs {
				programs[program] = w.root("usr/bin", program)
			}
			runtimeVersion, etcd = debian[0], w.built(olderEtcd, "/usr/local/bin")
		}
		programs["runc"] = w.root("usr/sbin/runc")
		maps.Copy(programs, w.built(cni, "cni"))
		for _, program := range []string{"kubeadm", "kubectl", "kubelet"} {
			programs[program] = w.kubernetes(version, program)
		}
		if err := link(w.supplies(version), programs); err != nil {
			return err
		}
		if err := w.writeImages(ctx, version, base, etcd); err != nil {
			return err
		}
		versions := fmt.Sprintf("{kubernetes: %s, containerd: %s, runc: %s, cni: %s, flannel: %s}", version, runtimeVersion, debian[1], cni.version, flannel.version)
		if err := os.WriteFile(filepath.Join(w.supplies(version), "versions"), []byte(versions), 0o644); err != nil {
			return err
		}
	}
	return nil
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
func (w workFolder) writeImages(ctx context.Context, version string, base v1.Layer, etcd files) error {
	listed, err := output(exec.CommandContext(ctx, w.kubernetes(version, "kubeadm"), "config", "images", "list", "--kubernetes-version", version))
	if err != nil {
		return err
	}
	daemon, plugin := supply.FlannelImages(flannel.version)
	images := map[string]files{daemon: w.built(flannel, "/opt/bin"), plugin: w.built(flannelPlugin, "/")}
	for reference := range strings.FieldsSeq(listed) {
		switch program, _ := image.BaseAndTag(reference); program {
		case "coredns":
		case "pause":
			images[reference] = nil
		case "etcd":
			images[reference] = etcd
		default:
			images[reference] = files{"/usr/local/bin/" + program: w.kubernetes(version, program)}
		}
	}
	folder := filepath.Join(w.supplies(version), "images")
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	for reference, content := range images {
		if err := writeImage(folder, reference, base, content); err != nil {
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
