package cctl

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	sshprovider "github.com/berth-dev/berth/api/sshprovider/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

const (
	gone     = "Kubernetes no longer has it"
	noEffect = "it no longer has any effect"
	neverRan = "cctl stored it but did not apply it"
)

func (im *importer) carrySettings(from *sshprovider.ClusterConfig) (err error) {
	if from == nil {
		return nil
	}
	spec := &im.Pool.Spec
	spec.KubeAPIServer = im.carryFlags(apiServer, from.KubeAPIServer)
	spec.KubeControllerManager = im.carryFlags(controllerManager, from.KubeControllerManager)
	spec.KubeScheduler = im.carryFlags(scheduler, from.KubeScheduler)
	if spec.Kubelet, err = im.carryKubelet(from.Kubelet); err != nil {
		return err
	}
	if spec.KubeProxy, err = im.carryKubeProxy(from.KubeProxy); err != nil {
		return err
	}
	if len(from.NetworkBackend) > 0 {
		spec.Network.Backend = from.NetworkBackend
		im.check("network.backend", "%s, and Berth gives it to flannel", neverRan)
	}
	im.carryKeepalived(from.KeepAlived)
	return nil
}

func (im *importer) carryKubelet(c *sshprovider.KubeletConfiguration) (*runtime.RawExtension, error) {
	if c == nil {
		return nil, nil
	}
	c.TypeMeta = metav1.TypeMeta{}
	if !strings.EqualFold(c.CgroupDriver, "systemd") {
		unset(im, &c.CgroupDriver, "kubelet.cgroupDriver", "it matched Docker's, and Berth runs containerd with the systemd driver")
	}
	c.CgroupDriver = ""
	unset(im, &c.IPTablesMasqueradeBit, "kubelet.iptablesMasqueradeBit", noEffect)
	unset(im, &c.IPTablesDropBit, "kubelet.iptablesDropBit", noEffect)
	unset(im, &c.StreamingConnectionIdleTimeout, "kubelet.streamingConnectionIdleTimeout", noEffect)
	im.pruneGates("kubelet.featureGates", c.FeatureGates)
	return fieldsOf(c)
}

func (im *importer) carryKubeProxy(c *sshprovider.KubeProxyConfiguration) (*runtime.RawExtension, error) {
	if c == nil {
		return nil, nil
	}
	c.TypeMeta = metav1.TypeMeta{}
	switch c.Mode = sshprovider.ProxyMode(strings.ToLower(string(c.Mode))); c.Mode {
	case "userspace":
		unset(im, &c.Mode, "kubeProxy.mode", "the userspace mode is gone, so the default is used")
	case "ipvs":
		im.check("kubeProxy.mode", "ipvs is deprecated, and needs its kernel modules on every host; nftables succeeds it")
	}
	unset(im, &c.PortRange, "kubeProxy.portRange", noEffect)
	unset(im, &c.ResourceContainer, "kubeProxy.resourceContainer", gone)
	unset(im, &c.UDPIdleTimeout, "kubeProxy.udpIdleTimeout", gone)
	unset(im, &c.Conntrack.Max, "kubeProxy.conntrack.max", gone+"; use conntrack.maxPerCore and conntrack.min")
	im.pruneGates("kubeProxy.featureGates", c.FeatureGates)
	return fieldsOf(c)
}

// unset clears a setting, and says why if it was set.
func unset[T comparable](im *importer, setting *T, name, reason string) {
	var zero T
	if *setting != zero {
		im.drop(name, "%s", reason)
	}
	*setting = zero
}

// fieldsOf returns the fields of a configuration that are set, or nil if none is.
func fieldsOf[C sshprovider.KubeletConfiguration | sshprovider.KubeProxyConfiguration](c *C) (*runtime.RawExtension, error) {
	raw, err := json.Marshal(c)
	if err != nil || string(raw) == "{}" {
		return nil, err
	}
	return &runtime.RawExtension{Raw: raw}, nil
}

func (im *importer) carryKeepalived(from map[string]string) {
	settings := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(from)) {
		switch name := strings.ToLower(key); {
		case im.Pool.Spec.VirtualIP == nil:
			im.drop("keepAlived."+shown(key), "without a virtual IP, keepalived does not run")
		case poolfile.IsKeepalivedSetting(name):
			settings[name] = from[key]
		default:
			im.drop("keepAlived."+shown(key), "%s, and a pool has no such setting", neverRan)
		}
	}
	if len(settings) > 0 {
		im.Pool.Spec.Keepalived.Settings = settings
		im.check("keepalived.settings", "%s, and Berth gives it to keepalived", neverRan)
	}
}
