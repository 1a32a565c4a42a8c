package e2e_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/controller/certs"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// replicasHave waits until both replicas, and no others, pass a check.
func (w *world) replicasHave(check func(corev1.PodSpec) error) {
	w.Helper()
	w.Eventually(func() error {
		pods := w.replicas()
		err := verify.Equal("replicas", len(pods), 2)
		for _, pod := range pods {
			err = errors.Join(err, check(pod.Spec))
		}
		return err
	})
	w.healthy()
}

func (w *world) statusHas(parts ...string) {
	w.Helper()
	w.Eventually(func() error { return verify.Contains(get(w, theAAQ()).Status, parts...) })
}

func TestSettings(t *testing.T) {
	t.Parallel()
	w := newWorldWith(t, "", controller.Timers{WriteTimeout: shortWriteTimeout, DrainTime: shortDrainTime})
	w.install()
	quota := w.team("team", 3)

	second := &aaq.AAQ{ObjectMeta: metav1.ObjectMeta{Name: "second"}}
	w.Must(verify.Contains(w.Client.Create(w.Context(), second), "a cluster has one AAQ object"))
	w.Must(verify.Contains(w.trySet(`{"certConfig":{"server":{"duration":"1h","renewBefore":"2h"}}}`), "spec.certConfig.server.renewBefore"))
	for _, duration := range []string{"30d", "99999999999h", "1..5h"} { // no replica could read the object again
		w.Must(verify.Contains(w.trySet(`{"certConfig":{"ca":{"duration":"`+duration+`"}}}`), "spec.certConfig.ca.duration", "is invalid"))
	}
	w.Must(verify.Contains(w.run("kubectl", "patch", "aaq", "aaq", "--type=merge", "-p", `{"spec":{"configuration":{"sidecarEvaluators":[{"name":"berth"}]}}}`),
		"Warning", "another container", "image: Required"))
	w.statusHas("Error", "ConfigError", "another container")

	// Only the API server knows what is wrong with these.
	w.set(`{"infra":{"nodeSelector":{"not a label":"x"}},"configuration":null}`)
	w.statusHas("Error", "ConfigError", "not a label")
	w.released(w.pod("team", "meanwhile"))
	w.set(`{"infra":null,"configuration":{"sidecarEvaluators":[{"name":"root","image":"x","securityContext":{"runAsUser":0}}]}}`)
	w.statusHas("Degraded True", "violates PodSecurity")
	w.set(`{"configuration":{"sidecarEvaluators":[{"name":"silent","image":"is-only-simulated"}]}}`)
	w.statusHas("Degraded True SidecarsDown", "0 of 1 sidecar evaluators answer")
	w.Must(verify.Contains(w.failedChecks(), "settings"))

	w.set(`{"imagePullPolicy":"Never","priorityClass":"late","namespaceSelector":{},
		"infra":{"nodeSelector":{"kubernetes.io/hostname":"simulated-2"},"tolerations":[{"key":"infra","operator":"Exists"}],
			"affinity":{"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[{"weight":7,"preference":{}}]}}},
		"configuration":{"allowApplicationAwareClusterResourceQuota":true,"sidecarEvaluators":[{"name":"prices","image":"doubles-cpu"}]}}`)
	w.Eventually(func() error {
		return verify.Equal("pull policy", w.deployment().Spec.Template.Spec.Containers[0].ImagePullPolicy, corev1.PullNever)
	})
	w.Must(verify.Equal("a class that does not exist", w.deployment().Spec.Template.Spec.PriorityClassName, install.OwnPriorityClass))
	w.Must(w.Client.Create(w.Context(), &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "late"}, Value: 9}))
	placed := func(pod corev1.PodSpec) error {
		return errors.Join(verify.Equal("node", pod.NodeName, "simulated-2"), verify.Equal("class", pod.PriorityClassName, "late"), verify.Equal("containers", len(pod.Containers), 2),
			verify.Contains(pod.Tolerations, "infra"), verify.Contains(pod.Affinity, "Weight:7"))
	}
	w.replicasHave(placed)
	w.uses(quota, 2)
	w.waits(w.pod("team", "doubled"))

	// The selector takes every namespace, but for these two.
	w.Must(verify.Equal("gated in default", len(w.pod(metav1.NamespaceDefault, "pod").Spec.SchedulingGates), 1))
	w.Must(verify.Equal("gated in kube-system", len(w.pod(metav1.NamespaceSystem, "pod").Spec.SchedulingGates), 0))
	generation := w.deployment().Generation
	w.install()
	w.Must(verify.Equal("generation after a second install", w.deployment().Generation, generation))

	w.countsSecretsOnlyWithAGrant()

	w.remove(theAAQ())
	w.replicasHave(func(pod corev1.PodSpec) error {
		return errors.Join(verify.Equal("class", pod.PriorityClassName, install.OwnPriorityClass), verify.Equal("containers", len(pod.Containers), 1), verify.Equal("selector", len(pod.NodeSelector), 0))
	})
	w.released(sandbox.NewPod("team", "doubled", nil))
	w.uses(quota, 2)
}

func (w *world) countsSecretsOnlyWithAGrant() {
	shared := &aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "shared"}}
	shared.Spec.Selector.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "team"}}
	shared.Spec.Quota.Hard = corev1.ResourceList{"count/deployments": resource.MustParse("1")}
	w.Must(verify.Contains(w.Client.Create(w.Context(), shared), "has no resource deployments"))
	shared.Spec.Quota.Hard = corev1.ResourceList{"services": resource.MustParse("1"), "count/secrets": resource.MustParse("0")}
	refusal := w.Client.Create(w.Context(), shared)
	w.Must(verify.Contains(refusal, "no right to count secrets", "read every Secret in the cluster"))
	_, commands, _ := strings.Cut(refusal.Error(), "right: ")
	for command := range strings.SplitSeq(commands, "&&") {
		words := strings.Fields(command)
		w.run(words[0], words[1:]...)
	}
	w.Eventually(func() error { return w.Client.Create(w.Context(), shared) })
	w.Eventually(func() error {
		return verify.Contains(w.Client.Create(w.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "one"}}, client.DryRunAll), "exceeded quota")
	})
}

func (w *world) certificates() certs.Set {
	w.Helper()
	set, err := certs.Decode(get(w, &corev1.Secret{ObjectMeta: own(install.Certificates)}).Data)
	w.Must(err)
	return set
}

// fetch asks a replica with a client that offers only the given version and ciphers.
func (w *world) fetch(pod corev1.Pod, port int, path string, version uint16, ciphers ...uint16) (string, error) {
	config := &tls.Config{RootCAs: w.certificates().Roots(), ServerName: install.ServiceHost, MinVersion: version, MaxVersion: version, CipherSuites: ciphers}
	_, body, err := w.call(pod, port, path, w.Config.BearerToken, config)
	return body, err
}

func TestRotationInABurst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.34")
	w.install()
	w.Must(verify.Contains(w.run(berth, "check"), "gates by webhook"))
	b := w.startBurst("busy")

	// A change of the authorities makes the API server connect anew, so it has to verify each of them.
	w.set(`{"certConfig":{"ca":{"duration":"45s","renewBefore":"25s"},"server":{"duration":"30s"}}}`)
	var signers []string
	w.Eventually(func() error {
		if signer := w.certificates().Server.Leaf.Issuer.CommonName; !slices.Contains(signers, signer) {
			signers = append(signers, signer)
		}
		return verify.Equal("authorities that have signed", len(signers), 4)
	})
	w.remove(&corev1.Secret{ObjectMeta: own(install.Certificates)})
	w.Eventually(func() error {
		return w.Client.Get(w.Context(), client.ObjectKey{Namespace: install.Namespace, Name: install.Certificates}, &corev1.Secret{})
	})
	w.Must(errors.Join(b.stop()...))

	leader, _ := w.leader(0)
	for _, pod := range w.replicas() {
		metrics, err := w.fetch(pod, install.MetricsPort, "/metrics", tls.VersionTLS13)
		w.Must(errors.Join(err, verify.Contains(metrics, `berth_build_info{version="v1.0.0"}`)))
		w.Must(verify.Equal("has quota series", verify.Contains(metrics, "berth_leader 1", "kube_application_aware_resourcequota{") == nil, pod.Name == leader.Name))
		answer, err := w.fetch(pod, install.WebhookPort, "/guess/reserve", tls.VersionTLS13)
		w.Must(errors.Join(err, verify.Contains(answer, "not found")))
	}

	const gcm, chacha = tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
	for _, c := range []struct{ profile, served string }{
		{`null`, "[false true true true]"},
		{`{"type":"Old"}`, "[true true true true]"},
		{`{"type":"Modern"}`, "[false false false true]"},
		{`{"type":"Custom","custom":{"minTLSVersion":"VersionTLS12","ciphers":["ECDHE-RSA-CHACHA20-POLY1305"]}}`, "[false false true true]"},
	} {
		w.set(`{"tlsSecurityProfile":` + c.profile + `}`)
		for _, pod := range w.replicas() {
			serves := func(version uint16, ciphers ...uint16) bool {
				_, err := w.fetch(pod, install.WebhookPort, "/", version, ciphers...)
				return err == nil
			}
			w.Eventually(func() error {
				return verify.Equal("profile "+c.profile, fmt.Sprint([]bool{serves(tls.VersionTLS10), serves(tls.VersionTLS12, gcm), serves(tls.VersionTLS12, chacha), serves(tls.VersionTLS13)}), c.served)
			})
		}
	}
	w.healthy()
}
