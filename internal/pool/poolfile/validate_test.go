package poolfile_test

import (
	"strings"
	"testing"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // as in the kubelet's and kube-proxy's main
	kubeletconfig "k8s.io/kubernetes/pkg/kubelet/apis/config"
	kubeletscheme "k8s.io/kubernetes/pkg/kubelet/apis/config/scheme"
	kubeletvalidation "k8s.io/kubernetes/pkg/kubelet/apis/config/validation"
	"k8s.io/kubernetes/pkg/kubelet/eviction"
	proxyconfig "k8s.io/kubernetes/pkg/proxy/apis/config"
	proxyscheme "k8s.io/kubernetes/pkg/proxy/apis/config/scheme"
	proxyvalidation "k8s.io/kubernetes/pkg/proxy/apis/config/validation"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func TestValidateUsesTheVersionThatWillRun(t *testing.T) {
	const flag = "  kubeControllerManager: {concurrent-service-syncs: 2}\n"
	open, pinned := parse(t, oneMaster+flag), parse(t, oneMaster+flag+"  versions: {kubernetes: 1.36.1}\n")
	equal(t, nil, open.Validate("1.36.1"))
	wantError(t, open.Validate("1.37.2"), "the last version with it is 1.36")
	equal(t, nil, pinned.Validate("1.37.2"))
}

func TestSettingsPastTheirLimits(t *testing.T) {
	for want, text := range map[string]string{
		"more than 20 patches":    `kubeadm: {patches: [{target: etcd, patch: "` + strings.Repeat(`---\n{}\n`, 21) + `"}]}`,
		"more than 64 KiB":        `kubeadm: {patches: [{target: etcd, patch: "{}` + strings.Repeat(" ", 64<<10) + `"}]}`,
		"more than 2000 keys":     `kubeadm: {patches: [{target: etcd, patch: "spec: {volumes: [&v {name: a}` + strings.Repeat(",*v", 700) + `]}"}]}`,
		"at most 64 KiB":          `containerd: "` + strings.Repeat(" ", 64<<10+1) + `"`,
		"at most 100 groups":      "machineGroups: [" + strings.Repeat("{roles: [Master]},", 101) + "]",
		"more than 1000 files":    "files: [" + strings.Repeat("{path: /a, content: a},", 1001) + "]",
		"longer than the 128 KiB": "kubeAPIServer: {feature-gates: " + strings.Repeat("a", 128<<10+1) + "}",
	} {
		if got := check("pool.yaml", []byte(oneMaster+"  "+text)); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("got %.200q, want one mistake with %q", got, want)
		}
	}
}

// An earlier release of Berth took these settings, so a backup may have them.
func TestWhatValidateRefusesStillLoads(t *testing.T) {
	file := must(poolfile.ParseKept("pool.yaml", []byte(oneMaster+`  kubeAPIServer: {no-such-flag: a, audit-log-path: audit.log}
  kubelet: {cgroupDriver: cgroupfs}
  network: {backend: {Type: udp}}
  versions: {cni: 0.9.1}
`), nil, nil))
	wantError(t, file.Validate(""), "5 mistakes")
	equal(t, []poolfile.NamedFile(nil), poolfile.NamedFiles(file.Pool.Spec.KubeAPIServer))
}

// agree fails unless Berth refuses just those settings of a component that the component itself refuses.
func agree(t *testing.T, component string, cases []string, upstream func(settings string) error) {
	t.Helper()
	refused := 0
	for _, settings := range cases {
		got, want := parse(t, oneMaster+"  "+component+": {"+settings+"}\n").Validate("1.37.2"), upstream(settings)
		if (got == nil) != (want == nil) {
			t.Errorf("of {%s}, Berth says: %v\nand the component: %v", settings, got, want)
		}
		if want != nil {
			refused++
		}
	}
	if refused == 0 || refused == len(cases) {
		t.Errorf("the component refused %d of %d cases", refused, len(cases))
	}
}

func each(prefix string, values ...string) (cases []string) {
	for _, value := range values {
		cases = append(cases, prefix+": "+value)
	}
	return cases
}

func TestKubeletRulesAreTheKubelets(t *testing.T) {
	var cases []string
	for _, setting := range []string{
		"port", "readOnlyPort", "healthzPort", "imageGCHighThresholdPercent", "imageGCLowThresholdPercent", "oomScoreAdj", "maxPods", "podsPerCore",
		"nodeLeaseDurationSeconds", "kubeAPIQPS", "kubeAPIBurst", "eventRecordQPS", "eventBurst", "registryPullQPS", "registryBurst",
		"containerLogMaxFiles", "containerLogMaxWorkers", "maxParallelImagePulls", "nodeStatusMaxImages",
	} {
		cases = append(cases, each(setting, "-1001", "-2", "-1", "0", "1", "2", "80", "81", "84", "85", "100", "101", "1001", "65536")...)
	}
	for setting, values := range map[string][]string{
		"hairpinMode":           {"none", "hairpin-veth", "promiscuous-bridge", "veth"},
		"topologyManagerPolicy": {"none", "best-effort", "restricted", "single-numa-node", "None"},
		"topologyManagerScope":  {"pod", "container", "node"},
		"memorySwap":            {"{swapBehavior: NoSwap}", "{swapBehavior: LimitedSwap}", "{swapBehavior: UnlimitedSwap}"},
		"logging":               {"{format: json}", "{format: text}", "{format: logfmt}"},
		"featureGates":          {"{NodeSwap: true}", "{RotateKubeletServerCertificate: false}"},
		"enforceNodeAllocatable": {
			"[pods]", "[none]", "[none, pods]", "[all]", "[system-reserved]", "[kube-reserved-compressible]", "[kube-reserved], kubeReservedCgroup: /kube",
		},
		"imagePullCredentialsVerificationPolicy": {"NeverVerify", "AlwaysVerify", "NeverVerifyPreloadedImages", "NeverVerifyAllowlistedImages", "Always"},
		"reservedSystemCPUs":                     {`"0"`, `"0-3,8"`, `"3-1"`, `"0, 1"`, `"a"`, `"0", systemReservedCgroup: /system`},
		"shutdownGracePeriod":                    {"0s", "500ms", "1m", "1m, shutdownGracePeriodCriticalPods: 10s", "1m, shutdownGracePeriodCriticalPods: 2m"},
		"imageMaximumGCAge":                      {"2m", "3m", "3m, imageMinimumGCAge: 5m", "-1m"},
		"memoryThrottlingFactor":                 {"0", "0.9", "1.1"},
		"podLogsDir":                             {"/data/logs", "logs"},
		"serializeImagePulls":                    {"true, maxParallelImagePulls: 2", "false, maxParallelImagePulls: 2"},
		"evictionHard":                           {"{memory.available: 1Gi}", "{memory.available: 1GB}", `{memory.available: "0"}`, "{nodefs.available: 0%}", "{nodefs.available: 101%}", "{memory.free: 1Gi}"},
		"evictionSoft": {
			"{pid.available: 5%}", "{pid.available: 0%}", "{pid.available: 5%}, evictionSoftGracePeriod: {pid.available: 1m}",
			"{pid.available: 5%}, evictionSoftGracePeriod: {pid.available: 1d}",
		},
		"evictionMinimumReclaim": {"{memory.available: 0Mi}", "{nodefs.available: 5%}", "{nodefs.available: lots}"},
	} {
		cases = append(cases, each(setting, values...)...)
	}
	_, codecs, err := kubeletscheme.NewSchemeAndCodecs()
	if err != nil {
		t.Fatal(err)
	}
	gates := utilfeature.DefaultMutableFeatureGate.DeepCopy()
	if err := logsapi.AddFeatureGates(gates); err != nil {
		t.Fatal(err)
	}
	agree(t, "kubelet", cases, func(settings string) error {
		var c kubeletconfig.KubeletConfiguration
		if _, _, err := codecs.UniversalDecoder().Decode([]byte("---\n{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, "+settings+"}"), nil, &c); err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		c.FailCgroupV1 = false // or the answer would depend on this machine
		if err := kubeletvalidation.ValidateKubeletConfiguration(&c, gates); err != nil {
			return err
		}
		_, err := eviction.ParseThresholdConfig(c.EnforceNodeAllocatable, c.EvictionHard, c.EvictionSoft, c.EvictionSoftGracePeriod, c.EvictionMinimumReclaim)
		return err
	})
}

func TestKubeProxyRulesAreKubeProxys(t *testing.T) {
	var cases []string
	for setting, values := range map[string][]string{
		"mode":               {"iptables", "nftables", "ipvs", "userspace", "IPVS", "ipvs, ipvs: {minSyncPeriod: 1m}", "nftables, iptables: {minSyncPeriod: 1m}"},
		"detectLocalMode":    {"ClusterCIDR", "NodeCIDR", "Node"},
		"bindAddress":        {"0.0.0.0", `"::"`, "localhost"},
		"metricsBindAddress": {"0.0.0.0", "0.0.0.0:10249", `"[::]:10249"`, "localhost:10249"},
		"nodePortAddresses":  {"[primary]", "[all]", "[192.0.2.0/24]", "[192.0.2.1]"},
		"oomScoreAdj":        {"-1000", "1001"},
		"conntrack":          {"{maxPerCore: 0}", "{maxPerCore: -1}", "{min: -1}"},
		"iptables":           {"{masqueradeBit: 31}", "{masqueradeBit: 32}", "{minSyncPeriod: 30s}", "{minSyncPeriod: 31s}", "{minSyncPeriod: 1m, syncPeriod: 2m}"},
		"featureGates":       {"{NoSuchGate: true}", "{NFTablesProxyMode: true}"},
	} {
		cases = append(cases, each(setting, values...)...)
	}
	agree(t, "kubeProxy", cases, func(settings string) error {
		var c proxyconfig.KubeProxyConfiguration
		text := "---\n{apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration, " + settings + "}"
		if _, _, err := proxyscheme.Codecs.UniversalDecoder().Decode([]byte(text), nil, &c); err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		if mistakes := proxyvalidation.Validate(&c); len(mistakes) > 0 {
			return mistakes.ToAggregate()
		}
		return nil
	})
}
