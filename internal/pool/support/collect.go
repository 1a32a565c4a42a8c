package support

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

// itemPatience is for one program on a host.
const itemPatience = time.Minute

//go:embed collect.sh
var script string

// Each part is a command, so what has come is kept if a later one hangs. The last asks every disk.
var parts = []string{"files", "journals", "pods", "system"}

// files are not taken from package render, so that a new file with a secret is not collected unawares.
// Static pods go by name, since those of others may have anything in them.
var files = []string{
	facts.MembershipFile, facts.StateFolder + "/*.log", facts.StateFolder + "/pause-tag", facts.StateFolder + "/installed/*", facts.StateFolder + "/pending/*",
	"/etc/kubernetes/manifests/etcd.yaml", "/etc/kubernetes/manifests/kube-apiserver.yaml", "/etc/kubernetes/manifests/kube-controller-manager.yaml",
	"/etc/kubernetes/manifests/kube-scheduler.yaml", "/etc/kubernetes/manifests/berth-keepalived.yaml",
	"/etc/containerd/config.toml", "/etc/systemd/system/containerd.service", "/etc/berth/registries/*/hosts.toml",
	"/var/lib/kubelet/config.yaml", "/var/lib/kubelet/instance-config.yaml", "/var/lib/kubelet/kubeadm-flags.env",
	"/etc/systemd/system/kubelet.service", "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf",
	render.KeepalivedConfig, "/usr/libexec/keepalived/berth-check",
	"/etc/modules-load.d/berth.conf", "/etc/sysctl.d/99-zz-berth.conf", render.FlannelCNIConfig, "/run/flannel/subnet.env",
}

const berthNamespace = "berth-system"

// Namespaces are those of the system's pods.
var Namespaces = []string{"kube-system", render.FlannelNamespace, berthNamespace}

// podLogs matches the present logs and the rotated ones that the kubelet has not yet compressed.
func podLogs() (patterns []string) {
	for _, pod := range []string{"kube-system_etcd-", "kube-system_kube-apiserver-", "kube-system_kube-controller-manager-", "kube-system_kube-scheduler-",
		"kube-system_kube-proxy-", "kube-system_berth-keepalived-", render.FlannelNamespace + "_", berthNamespace + "_"} {
		patterns = append(patterns, "/var/log/pods/"+pod+"*/*/*.log", "/var/log/pods/"+pod+"*/*/*.log.*[0-9]")
	}
	return patterns
}

// Collect yields a host's items, not yet masked, a part at a time. An error is the last that it yields.
func Collect(ctx context.Context, host *remote.Host, limits Limits) iter.Seq2[[]Item, error] {
	return func(yield func([]Item, error) bool) {
		for _, part := range parts {
			output, err := host.Run(ctx, remote.Command{Script: script, Vars: map[string]string{
				"part": part, "files": strings.Join(files, " "), "pods": strings.Join(podLogs(), " "),
				"limit": strconv.Itoa(limits.itemBytes()), "since": seconds(limits.Since), "patience": seconds(itemPatience),
			}})
			if err != nil {
				yield(nil, cmp.Or(context.Cause(ctx), err))
				return
			}
			if items, err := parse(output, limits); !yield(items, err) || err != nil {
				return
			}
		}
	}
}

func seconds(d time.Duration) string { return strconv.FormatInt(int64(d/time.Second), 10) }

func parse(output []byte, limits Limits) (items []Item, _ error) {
	const width = 4
	fields := bytes.Split(bytes.TrimSuffix(output, []byte{0}), []byte{0})
	start, err := strconv.ParseInt(string(fields[0]), 10, 64)
	if err != nil || len(fields[1:])%width != 0 {
		return nil, errors.New("its answer is garbled; check that its shell prints nothing of its own")
	}
	for row := range slices.Chunk(fields[1:], width) {
		item, notes := Item{Name: string(row[0]), Text: row[1]}, []string(nil)
		cut := len(item.Text) > limits.itemBytes()
		if cut {
			// The rest of a line may be a secret without the name that it is known by.
			_, item.Text, _ = bytes.Cut(item.Text, []byte("\n"))
		}
		if whole := len(item.Text); strings.HasPrefix(item.Name, "pods/") {
			item.Text = linesSince(item.Text, time.Unix(start, 0))
			cut = cut && len(item.Text) == whole
		}
		if cut {
			notes = append(notes, fmt.Sprintf("cut to the last %d MiB", limits.ItemMiB))
		}
		switch status, complaint := string(row[2]), string(bytes.TrimSpace(row[3])); status {
		case "0":
		case "124", "137":
			notes = append(notes, fmt.Sprintf("it had not ended after %s", itemPatience))
		default:
			notes = append(notes, cmp.Or(complaint, "exit status "+status))
		}
		item.Note = strings.Join(notes, "; ")
		items = append(items, item)
	}
	return items, nil
}

// linesSince drops the first lines of a container's log, for as long as they begin with an earlier time.
func linesSince(log []byte, start time.Time) []byte {
	for line := range bytes.Lines(log) {
		stamp, _, _ := bytes.Cut(line, []byte(" "))
		if at, err := time.Parse(time.RFC3339Nano, string(stamp)); err != nil || !at.Before(start) {
			break
		}
		log = log[len(line):]
	}
	return log
}
