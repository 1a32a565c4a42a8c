package v1alpha1_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/yaml"

	sshprovider "github.com/berth-dev/berth/api/sshprovider/v1alpha1"
)

func newScheme(t *testing.T) *runtime.Scheme {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := sshprovider.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	return scheme
}

// The strict decoder minds letter case, and what it reads must be written the same.
func TestJSONNames(t *testing.T) {
	const ssh = `{host: h, port: 2222, publicKeys: null, CredentialSecret: {name: login}}`
	const member = `{ID: 18446744073709551557, name: m, peerURLs: [p], clientURLs: [c]}`
	codecs := serializer.NewCodecFactory(newScheme(t), serializer.EnableStrict)
	for kind, fields := range map[string]string{
		"ProvisionedMachine":     `metadata: {name: h}, spec: {sshConfig: ` + ssh + `, vipNetworkInterface: eth1}, status: {machineRef: {name: h}}`,
		"ProvisionedMachineList": `metadata: {}, items: []`,
		"ClusterSpec": `etcdCASecret: {name: a}, apiServerCASecret: {name: b}, frontProxyCASecret: {name: c},
			serviceAccountKeySecret: {name: d}, bootstrapTokenSecret: {name: e}, vipConfiguration: {ip: 192.0.2.1, routerID: 7},
			clusterConfig: {kubeAPIServer: {a: b}, kubeControllerManager: {c: d}, kubeScheduler: {e: f}, networkBackend: {g: h},
			keepAlived: {i: j}, kubelet: {failSwapOn: false, syncFrequency: 1m0s}, kubeProxy: {conntrack: {max: 0}}}`,
		"ClusterStatus": `etcdMembers: [` + member + `]`,
		"MachineSpec": `roles: [Master, Node], provisionedMachineName: h, componentVersions: {nodeadmVersion: a, etcdadmVersion: b,
			kubernetesVersion: c, cniVersion: d, flannelVersion: e, keepalivedVersion: f, etcdVersion: g}`,
		"MachineStatus": `sshConfig: ` + ssh + `, vipNetworkInterface: eth1, etcdMember: ` + member,
	} {
		t.Run(kind, func(t *testing.T) {
			text := fmt.Appendf(nil, "# YAML\n{apiVersion: sshprovider.platform9.com/v1alpha1, kind: %s, %s}", kind, fields)
			object, _, err := codecs.UniversalDeserializer().Decode(text, nil, nil)
			if err != nil {
				t.Fatal(err)
			}
			got, err := yaml.Marshal(object)
			if err != nil {
				t.Fatal(err)
			}
			want, err := yaml.JSONToYAML(text)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), string(got)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMemberIDSurvives(t *testing.T) {
	type status = sshprovider.MachineStatus
	trips := map[string]func(from, to *status) error{
		"deep copy": func(from, to *status) error {
			from.DeepCopyInto(to)
			return nil
		},
		"provider config in YAML": func(from, to *status) error {
			config, err := sshprovider.EncodeProviderConfig(from)
			if err != nil {
				return err
			}
			text, err := yaml.Marshal(config)
			if err != nil {
				return err
			}
			var read sshprovider.ProviderConfig
			if err := yaml.Unmarshal(text, &read); err != nil {
				return err
			}
			return sshprovider.DecodeProviderConfig(read, to)
		},
		"object in a RawExtension": func(from, to *status) error {
			return sshprovider.Decode(&runtime.RawExtension{Object: from}, to)
		},
	}
	codecs := serializer.NewCodecFactory(newScheme(t))
	for _, mediaType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeYAML} {
		info, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), mediaType)
		trips[mediaType] = func(from, to *status) error {
			var text bytes.Buffer
			if err := codecs.EncoderForVersion(info.Serializer, sshprovider.SchemeGroupVersion).Encode(from, &text); err != nil {
				return err
			}
			return runtime.DecodeInto(info.Serializer, text.Bytes(), to)
		}
	}
	for name, trip := range trips {
		for _, id := range []uint64{1, 1<<53 + 1, math.MaxInt64, math.MaxInt64 + 2, math.MaxUint64} {
			var got status
			if err := trip(&status{EtcdMember: &sshprovider.EtcdMember{ID: id}}, &got); err != nil {
				t.Errorf("%s of %d: %v", name, id, err)
			} else if got.EtcdMember.ID != id {
				t.Errorf("%s made %d of %d", name, got.EtcdMember.ID, id)
			}
		}
	}
}

func TestDecode(t *testing.T) {
	const head = `{"kind":"ClusterSpec","apiVersion":"sshprovider.platform9.com/v1alpha1"`
	for name, c := range map[string]struct{ config, want, problem string }{
		"no value":      {config: `{"ValueFrom":null}`, want: head + `}`},
		"unknown field": {config: `{"value":{"clusterConfig":{"kubeDNS":{}}}}`, want: head + `,"clusterConfig":{}}`},
		"padding": {
			config: `{"value":{"clusterConfig":{"kubelet":{"syncFrequency":"0s","authentication":{"x509":{},"webhook":{"cacheTTL":"0s"}},"failSwapOn":false}}}}`,
			want:   head + `,"clusterConfig":{"kubelet":{"failSwapOn":false}}}`,
		},
		"other kind":    {config: `{"value":{"kind":"MachineSpec"}}`, problem: `kind "MachineSpec"`},
		"other version": {config: `{"value":{"apiVersion":"sshproviderconfig/v1alpha1"}}`, problem: "sshproviderconfig/v1alpha1"},
		"wrong type":    {config: `{"value":{"vipConfiguration":{"routerID":"x"}}}`, problem: "routerID"},
	} {
		t.Run(name, func(t *testing.T) {
			var config sshprovider.ProviderConfig
			if err := json.Unmarshal([]byte(c.config), &config); err != nil {
				t.Fatal(err)
			}
			var spec sshprovider.ClusterSpec
			err := sshprovider.DecodeProviderConfig(config, &spec)
			if c.problem != "" {
				if err == nil || !strings.Contains(err.Error(), c.problem) {
					t.Errorf("got %v, want an error with %s", err, c.problem)
				}
				return
			}
			if got, _ := json.Marshal(spec); err != nil || string(got) != c.want {
				t.Errorf("got %s and %v, want %s", got, err, c.want)
			}
		})
	}
}

func TestEncodeLeavesItsInput(t *testing.T) {
	spec := &sshprovider.MachineSpec{}
	if _, err := sshprovider.Encode(spec); err != nil || spec.Kind != "" {
		t.Errorf("the kind is %q, and the error %v", spec.Kind, err)
	}
	if _, err := sshprovider.Encode((*sshprovider.MachineSpec)(nil)); err == nil {
		t.Error("nil was encoded")
	}
}

func TestDefaults(t *testing.T) {
	scheme := newScheme(t)
	ref := func(name string) *corev1.LocalObjectReference { return &corev1.LocalObjectReference{Name: name} }
	hosts := func(configs ...*sshprovider.SSHConfig) *sshprovider.ProvisionedMachineList {
		list := &sshprovider.ProvisionedMachineList{}
		for _, config := range configs {
			list.Items = append(list.Items, sshprovider.ProvisionedMachine{Spec: sshprovider.ProvisionedMachineSpec{SSHConfig: config}})
		}
		return list
	}
	usual := &sshprovider.SSHConfig{Port: 22, CredentialSecret: *ref("ssh-credential")}
	own := &sshprovider.SSHConfig{Port: 2222, CredentialSecret: *ref("own")}
	for _, c := range []struct{ object, want runtime.Object }{
		{&sshprovider.ClusterSpec{EtcdCASecret: ref("own"), FrontProxyCASecret: ref("")}, &sshprovider.ClusterSpec{
			EtcdCASecret: ref("own"), APIServerCASecret: ref("apiserver-ca"), FrontProxyCASecret: ref("front-proxy-ca"),
			ServiceAccountKeySecret: ref("serviceaccount-key"), BootstrapTokenSecret: ref("bootstrap-token"),
		}},
		{&sshprovider.MachineStatus{SSHConfig: &sshprovider.SSHConfig{}}, &sshprovider.MachineStatus{SSHConfig: usual}},
		{hosts(nil, &sshprovider.SSHConfig{}, own.DeepCopy()), hosts(nil, usual, own)},
	} {
		scheme.Default(c.object)
		if diff := cmp.Diff(c.want, c.object); diff != "" {
			t.Error(diff)
		}
	}
}

func ExampleEncodeProviderConfig() {
	config, err := sshprovider.EncodeProviderConfig(&sshprovider.MachineSpec{Roles: []sshprovider.MachineRole{sshprovider.NodeRole}})
	fmt.Println(string(config.Value.Raw), err)
	// Output: {"kind":"MachineSpec","apiVersion":"sshprovider.platform9.com/v1alpha1","roles":["Node"]} <nil>
}
