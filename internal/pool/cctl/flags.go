package cctl

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/poolfile/kubenames"
)

// A component is a part of the control plane that takes flags.
type component struct {
	// field is its name in both the state and the pool.
	field string
	// flags is its program's name.
	flags kubenames.Set
	// refused has the flags that are dropped for a reason of their own.
	refused map[string]string
}

const (
	ownEtcd  = "the new cluster's etcd is kubeadm's, with its own address and certificates"
	noClouds = "cloud providers are no longer built into Kubernetes; run your cloud's controller manager"
)

var (
	apiServer = component{
		field: "kubeAPIServer",
		flags: "kube-apiserver",
		refused: map[string]string{
			"experimental-encryption-provider-config": gone + "; its successor is encryption-provider-config",
			"service-account-api-audiences":           gone + "; its successor is api-audiences",
			"cloud-provider":                          noClouds,
			"cloud-config":                            noClouds,
			"etcd-servers":                            ownEtcd,
			"etcd-cafile":                             ownEtcd,
			"etcd-certfile":                           ownEtcd,
			"etcd-keyfile":                            ownEtcd,
		},
	}
	controllerManager = component{
		field: "kubeControllerManager",
		flags: "kube-controller-manager",
		refused: map[string]string{
			"pod-eviction-timeout":                  gone + "; pods now leave a lost node after the API server's default-unreachable-toleration-seconds, 300 by default",
			"experimental-cluster-signing-duration": gone + "; its successor is cluster-signing-duration",
			"cloud-provider":                        noClouds,
			"cloud-config":                          noClouds,
		},
	}
	scheduler = component{
		field: "kubeScheduler",
		flags: "kube-scheduler",
	}
)

// carryFlags returns the flags that the component still takes, or nil.
func (im *importer) carryFlags(c component, from map[string]string) map[string]string {
	flags := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(from)) {
		name := poolfile.FlagName(key)
		subject := c.field + "." + shown(name)
		_, repeated := flags[name]
		switch {
		case c.refused[name] != "":
			im.drop(subject, "%s", c.refused[name])
		case inNewest(c.flags, name) == kubenames.Absent:
			im.drop(subject, gone)
		case repeated:
			im.drop(c.field+"."+shown(key), "the flag is there twice, in two spellings")
		default:
			value := im.pruneList(subject, name, from[key])
			if value != "" || from[key] == "" {
				flags[name] = value
			}
			if named := poolfile.NamedFiles(map[string]string{name: value}); len(named) > 0 && !named[0].Written {
				im.check(subject, "it names a file, which the state does not hold; give it to the control-plane nodes with spec.files")
			}
		}
	}
	if len(flags) == 0 {
		return nil
	}
	return flags
}

// pruneList takes out of a flag's value the items that would keep its component from starting.
func (im *importer) pruneList(subject, flag, value string) string {
	var keep func(name string) bool
	switch flag {
	case "feature-gates":
		keep = func(name string) bool { return im.keepGate(subject, name) }
	case "admission-control", "enable-admission-plugins", "disable-admission-plugins":
		keep = func(name string) bool {
			exists := inNewest(kubenames.AdmissionPlugins, name) != kubenames.Absent
			if !exists {
				im.drop(subject+" "+shown(name), gone)
			}
			return exists
		}
	case "runtime-config":
		keep = func(name string) bool {
			// The stable versions of 2018 are still there, as are the switches such as api/all.
			old := strings.Contains(name, "alpha1") || strings.Contains(name, "beta1") || strings.Contains(name, "beta2") || name == "api/legacy"
			if old {
				im.drop(subject+" "+name, "it names a version of the API that is gone or has other resources now")
			}
			return !old
		}
	default:
		return value
	}
	var kept []string
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		if name, _, _ := strings.Cut(item, "="); item != "" && keep(strings.TrimSpace(name)) {
			kept = append(kept, item)
		}
	}
	return strings.Join(kept, ",")
}
