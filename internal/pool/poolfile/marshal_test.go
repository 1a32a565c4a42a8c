package poolfile_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func TestMarshal(t *testing.T) {
	pool := &berth.Pool{Spec: berth.PoolSpec{
		Machines: []berth.Machine{
			{Host: "fd00::1", Roles: []berth.Role{berth.RoleMaster}, Login: berth.Login{JumpHosts: []string{}}},
			{Host: "b", Roles: []berth.Role{berth.RoleNode}, Labels: map[string]string{"gpu": "no", "rack": "7"}, Taints: []corev1.Taint{{Key: "a", Effect: "NoSchedule"}}},
		},
		Kubelet:   &runtime.RawExtension{Raw: []byte(`{"maxPods": 500, "evictionHard": {}, "clusterDNS": null}`)},
		KubeProxy: &runtime.RawExtension{Raw: []byte(`{}`)},
	}}
	got := string(must(poolfile.Marshal(pool,
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string][]byte{"username": []byte("ops")}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "b"}, StringData: map[string]string{"tls.crt": "one\ntwo\n"}},
	)))
	equal(t, head+`  machines:
  - {host: 'fd00::1', roles: [Master], jumpHosts: []}
  - host: b
    roles: [Node]
    labels:
      gpu: "no"
      rack: "7"
    taints:
    - {key: a, effect: NoSchedule}
  kubelet:
    maxPods: 500
    evictionHard: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: a
data:
  username: b3Bz
---
apiVersion: v1
kind: Secret
metadata:
  name: b
stringData:
  tls.crt: |
    one
    two
`, got)
	parse(t, got)
}

func TestMarshalKeepsAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(" \t\n\r\u0085\u2028\ufffd#:-~*0a"))), rapid.Just("null")).Draw(t, "text")
		pool := &berth.Pool{Spec: berth.PoolSpec{Machines: []berth.Machine{{Host: "a", Roles: []berth.Role{berth.RoleMaster}}}}}
		pool.Annotations = map[string]string{"note": text}
		file, err := poolfile.Parse("pool.yaml", must(poolfile.Marshal(pool)))
		if err != nil {
			t.Fatal(err)
		}
		if got := file.Pool.Annotations["note"]; got != text {
			t.Fatalf("got %q", got)
		}
	})
}
