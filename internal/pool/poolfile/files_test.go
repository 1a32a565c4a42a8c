package poolfile_test

import (
	"strings"
	"testing"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func TestModes(t *testing.T) {
	for rest, want := range map[string]string{
		"content: a": "0644", "secret: {name: s, key: k}": "0600", "content: a, mode: 640": "0640", "content: a, mode: 0640": "0640",
		`content: a, mode: "0640"`: "0640", "content: a, mode: 0o640": "0640", "content: a, mode: 2755": "2755", "content: a, mode: 044": "0044",
	} {
		files := "files: [{path: /etc/a, " + rest + "}]"
		spec := parse(t, oneMaster+"  "+files+"\n  machineGroups: [{roles: [master], "+files+"}]\n"+secret("s", "k", "v")).Pool.Spec
		equal(t, []string{want, want}, []string{spec.Files[0].Mode, spec.MachineGroups[0].Files[0].Mode})
	}
}

func TestDefaultsOfVolumesAndPatches(t *testing.T) {
	spec := parse(t, oneMaster+`  kubeadm:
    extraVolumes: {kubeScheduler: [{hostPath: /a}, {hostPath: /b, mountPath: /c}]}
    patches: [{target: Etcd, patch: "metadata: {labels: {a: b}}"}]
  machineGroups: [{machines: [A], kubelet: {MaxPods: 5}}]
`).Pool.Spec
	equal(t, []berth.HostPathMount{{HostPath: "/a", MountPath: "/a"}, {HostPath: "/b", MountPath: "/c"}}, spec.Kubeadm.ExtraVolumes.KubeScheduler)
	equal(t, []berth.KubeadmPatch{{Target: berth.PatchEtcd, Type: berth.PatchStrategic, Patch: "metadata: {labels: {a: b}}"}}, spec.Kubeadm.Patches)
	equal(t, berth.Security{}, spec.Security)
	equal(t, `{"maxPods":5}`, string(spec.GroupsOf(&spec.Machines[0])[0].Kubelet.Raw))
}

func TestRegistryLogins(t *testing.T) {
	file := parse(t, oneMaster+"  registryCredentials: {z.example.com: one, 'a.example.com:5000': two}\n"+
		secret("one", "username", "ann\n", "password", "hunter2\r\n")+secret("two", "username", "robot$ci", "password", `a "b" \c`))
	equal(t, []poolfile.RegistryLogin{
		{Registry: "a.example.com:5000", Username: "robot$ci", Password: `a "b" \c`}, {Registry: "z.example.com", Username: "ann", Password: "hunter2"},
	}, file.RegistryLogins())
}

func TestNamedFiles(t *testing.T) {
	equal(t, []poolfile.NamedFile{
		{Flag: "audit-log-path", Path: "/var/log/audit.log", Written: true},
		{Flag: "audit-policy-file", Path: "/etc/policy.yaml"},
		{Flag: "authentication-config", Path: "/etc/authn.yaml"},
		{Flag: "tls-sni-cert-key", Path: "/etc/a.crt"},
		{Flag: "tls-sni-cert-key", Path: "/etc/a.key"},
	}, poolfile.NamedFiles(map[string]string{
		"audit-policy-file": "/etc//policy.yaml", "audit-log-path": "/var/log/audit.log", "authentication-config": "/etc/authn.yaml",
		"tls-sni-cert-key": "/etc/a.crt,/etc/a.key:*.example.com,example.com", "oidc-ca-file": "", "runtime-config": "api/all=true",
	}))
	equal(t, []poolfile.NamedFile(nil), poolfile.NamedFiles(map[string]string{"audit-log-path": "-"}))
}

func TestUnprovidedFiles(t *testing.T) {
	const (
		pool = head + `  machines: [{host: a, roles: [Master]}, {host: b, roles: [Master]}, {host: c, roles: [Node]}]
  loadBalancer: api
  kubeAPIServer: {audit-policy-file: /etc/audit/policy.yaml, audit-log-path: /var/log/audit/log, oidc-ca-file: /etc/kubernetes/pki/oidc.crt}
  kubeScheduler: {client-ca-file: /etc/kubernetes/pki/ca.crt, authentication-kubeconfig: /etc/kubernetes/scheduler.conf}
  `
		file    = "files: [{path: /etc/audit/policy.yaml, content: a}]"
		both    = "audit-policy-file client-ca-file"
		oneLeft = "client-ca-file" // the scheduler has no mount of the certificates
	)
	for text, want := range map[string]string{
		"":   both,
		file: oneLeft,
		"machineGroups: [{roles: [Master], " + file + "}]":                                                                                                          oneLeft,
		"machineGroups: [{machines: [a], " + file + "}, {machines: [b], " + file + "}]":                                                                             oneLeft,
		"machineGroups: [{machines: [a, c], " + file + "}]":                                                                                                         both,
		"kubeadm: {extraVolumes: {kubeAPIServer: [{hostPath: /srv, mountPath: /etc/audit}]}}":                                                                       oneLeft,
		"kubeadm: {extraVolumes: {kubeAPIServer: [{hostPath: /etc/audit, mountPath: /srv}]}}":                                                                       both,
		"kubeadm: {extraVolumes: {kubeAPIServer: [{hostPath: /etc/aud}], kubeScheduler: [{hostPath: /etc/audit}]}}":                                                 both,
		"kubeadm: {extraVolumes: {kubeScheduler: [{hostPath: /etc/kubernetes/pki/ca.crt}]}}":                                                                        "audit-policy-file",
		"kubeadm: {patches: [{target: kube-apiserver, patch: 'spec: {containers: [{name: kube-apiserver, volumeMounts: [{mountPath: /etc/audit/}]}]}'}]}":           oneLeft,
		"kubeadm: {patches: [{target: etcd, patch: 'spec: {containers: [{name: etcd, volumeMounts: [{mountPath: /etc/audit}]}]}'}]}":                                both,
		"kubeadm: {patches: [{target: kube-apiserver, type: json, patch: '[{op: add, path: /spec/containers/0/volumeMounts/-, value: {mountPath: /etc/audit}}]'}]}": oneLeft,
	} {
		var flags []string
		for _, named := range poolfile.UnprovidedFiles(&parse(t, pool+text).Pool.Spec) {
			flags = append(flags, named.Flag)
		}
		if got := strings.Join(flags, " "); got != want {
			t.Errorf("with %s, got %q, want %q", text, got, want)
		}
	}
}
