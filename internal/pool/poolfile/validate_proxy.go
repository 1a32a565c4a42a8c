package poolfile

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	proxyconfig "k8s.io/kube-proxy/config/v1alpha1"
	netutils "k8s.io/utils/net"
)

// checkKubeProxy repeats kube-proxy's rules for the settings in common use, as for the kubelet.
func (v *validator) checkKubeProxy() {
	if v.spec.Kubeadm.SkipKubeProxy {
		return
	}
	var c proxyconfig.KubeProxyConfiguration
	decodeOver(v.spec.KubeProxy, &c)
	at := func(setting string) string { return child("spec.kubeProxy", setting) }

	v.checkChoice(at("mode"), string(c.Mode), "iptables", "nftables", "ipvs")
	v.checkChoice(at("detectLocalMode"), string(c.DetectLocalMode), "ClusterCIDR", "NodeCIDR", "BridgeInterface", "InterfaceNamePrefix")
	v.checkChoice(at("logging.format"), c.Logging.Format, logFormats...)
	for name, enabled := range inOrder(c.FeatureGates) {
		v.checkGate(at(entry("featureGates", name)), name, enabled)
	}
	v.checkRange(at("oomScoreAdj"), c.OOMScoreAdj, -1000, 1000)
	v.checkRange(at("iptables.masqueradeBit"), c.IPTables.MasqueradeBit, 0, 31)
	v.checkAtLeast(at("conntrack.maxPerCore"), c.Conntrack.MaxPerCore, 0)
	v.checkAtLeast(at("conntrack.min"), c.Conntrack.Min, 0)

	if c.BindAddress != "" && !isAddress(c.BindAddress) {
		v.report(at("bindAddress"), "must be an IP address")
	}
	for setting, text := range inOrder(map[string]string{"healthzBindAddress": c.HealthzBindAddress, "metricsBindAddress": c.MetricsBindAddress}) {
		if _, err := netip.ParseAddrPort(text); err != nil && text != "" && !isAddress(text) {
			v.report(at(setting), "must be an IP address and a port, such as 0.0.0.0:10249")
		}
	}
	keywords := []string{"primary"}
	if isFrom(v.minors[len(v.minors)-1], "1.37") {
		keywords = append(keywords, "localhost", "all")
	}
	for i, text := range c.NodePortAddresses {
		if _, _, err := netutils.ParseCIDRSloppy(text); err != nil && !slices.Contains(keywords, text) {
			v.report(at(item("nodePortAddresses", i)), "must be %s", oneOf(append([]string{"a network such as 192.0.2.0/24"}, keywords...)))
		}
	}

	// kube-proxy reads only the periods of its mode.
	section, least, period := "iptables", c.IPTables.MinSyncPeriod, c.IPTables.SyncPeriod
	switch c.Mode {
	case "nftables":
		section, least, period = "nftables", c.NFTables.MinSyncPeriod, c.NFTables.SyncPeriod
	case "ipvs":
		section, least, period = "ipvs", c.IPVS.MinSyncPeriod, c.IPVS.SyncPeriod
	}
	if longest := cmp.Or(period.Duration, 30*time.Second); least.Duration < 0 || least.Duration > longest {
		v.report(at(section+".minSyncPeriod"), "must be from 0s to syncPeriod, which is %s", longest)
	}
}

func isAddress(text string) bool { return netutils.ParseIPSloppy(text) != nil }
