package render_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/client-go/applyconfigurations/apps/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/render"
)

func withBackend(backend map[string]string) *render.Pool {
	return &render.Pool{Spec: &berth.PoolSpec{Network: berth.Network{Plugin: berth.NetworkFlannel, Pods: "10.244.0.0/16", Backend: backend}}}
}

func TestBackendsAreComparedByMeaning(t *testing.T) {
	for _, c := range []struct {
		running string
		file    map[string]string
		same    bool
	}{
		{`{"Type":"vxlan"}`, nil, true},
		{`{"Type":"VXLAN","vni":1,"Port":0,"GBP":false}`, map[string]string{"Port": "8472"}, true},
		{`{"Type":"vxlan","DirectRouting":true}`, map[string]string{"directrouting": "true"}, true},
		{`{"Type":"wireguard","PSK":"one","Mode":"separate"}`, map[string]string{"type": "wireguard", "psk": "one", "ListenPort": "51820"}, true},
		{`{"Type":"wireguard","PSK":"one"}`, map[string]string{"Type": "wireguard", "PSK": "two"}, false},
		{`{"Type":"vxlan","DirectRouting":true}`, nil, false},
		{`{"Type":"vxlan"}`, map[string]string{"VNI": "0"}, false},
		{`{"Type":"vxlan"}`, map[string]string{"Type": "host-gw"}, false},
	} {
		running := render.ParseFlannelBackend(`{"Network":"10.244.0.0/16","EnableIPv4":true,"Backend":` + c.running + `}`)
		if wanted := withBackend(c.file).FlannelBackend(); maps.Equal(running, wanted) != c.same || running["psk"] == "one" {
			t.Errorf("%s and %v give %v and %v", c.running, c.file, running, wanted)
		}
	}
}

func TestWhatABackendNeedsOfHosts(t *testing.T) {
	for traffic, c := range map[string]struct {
		backend map[string]string
		modules []string
	}{
		"UDP port 8472":  {nil, []string{"vxlan"}},
		"UDP port 4789":  {map[string]string{"Port": "4789"}, []string{"vxlan"}},
		"UDP port 51820": {map[string]string{"Type": "wireguard"}, []string{"wireguard"}},
		"":               {map[string]string{"Type": "host-gw"}, nil},
	} {
		p := withBackend(c.backend)
		if p.FlannelTraffic() != traffic || !slices.Equal(p.NetworkModules(), c.modules) {
			t.Errorf("%v needs %q and %v", c.backend, p.FlannelTraffic(), p.NetworkModules())
		}
		p.EnforcesNetworkPolicy = true
		if !slices.Contains(p.NetworkModules(), "nfnetlink_queue") {
			t.Errorf("with NetworkPolicies, %v needs only %v", c.backend, p.NetworkModules())
		}
	}
}

// Before 0.28.9 flannel has no /readyz, and would never be ready.
func TestFlannelHasProbesWhereItServesThem(t *testing.T) {
	for version, probed := range map[string]bool{"0.28.8": false, "0.28.9": true, "0.28.11": true} {
		p := withBackend(nil)
		p.Versions.Flannel = version
		objects := p.Flannel()
		c := objects[len(objects)-1].(*apps.DaemonSetApplyConfiguration).Spec.Template.Spec.Containers[0]
		if command := strings.Join(c.Command, " "); (c.ReadinessProbe != nil) != probed || (c.LivenessProbe != nil) != probed ||
			probed && !strings.HasSuffix(command, "--healthz-port="+c.ReadinessProbe.HTTPGet.Port.String()) {
			t.Errorf("%s runs %s with the probes %v and %v", version, command, c.ReadinessProbe, c.LivenessProbe)
		}
	}
}
