package e2e_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// part runs a subtest on the same cluster.
func (w *world) part(name string, test func(*world)) {
	w.TB.(*testing.T).Run(name, func(t *testing.T) { test(&world{T: verify.T{TB: t}, Sandbox: w.Sandbox, dir: w.dir}) })
}

func portOf(pod corev1.Pod, name string) int {
	ports := pod.Spec.Containers[0].Ports
	return int(ports[slices.IndexFunc(ports, func(port corev1.ContainerPort) bool { return port.Name == name })].ContainerPort)
}

// call asks a replica for a path, with a bearer token unless that is empty.
func (w *world) call(pod corev1.Pod, port int, path, token string, config *tls.Config) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, "https://"+net.JoinHostPort(pod.Status.PodIP, fmt.Sprint(port))+path, nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

// ask calls a replica's port of some name as any pod could.
func (w *world) ask(pod corev1.Pod, port, path, token string) (status int, body string) {
	w.Helper()
	status, body, err := w.call(pod, portOf(pod, port), path, token, &tls.Config{InsecureSkipVerify: true})
	w.Must(err)
	return status, body
}

// requests returns how many the API server has had for a resource.
func (w *world) requests(resource string) (n int) {
	w.Helper()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(w.run("kubectl", "get", "--raw", "/metrics")))
	w.Must(err)
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families["apiserver_request_total"])
	w.Must(err)
	for _, sample := range samples {
		if string(sample.Metric["resource"]) == resource {
			n += int(sample.Value)
		}
	}
	return n
}

// servePrometheusKinds stands in for the Prometheus operator's CRDs.
func (w *world) servePrometheusKinds() {
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		plural := strings.ToLower(kind) + "s"
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + ".monitoring.coreos.com"}, Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "monitoring.coreos.com", Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: plural, Kind: kind},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: "v1", Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			}}},
		}}
		w.Must(w.Client.Create(w.Context(), crd))
		w.run("kubectl", "wait", "--for=condition=Established", "crd", crd.Name)
	}
}

func TestNothingLeaks(t *testing.T) {
	t.Parallel()
	for gating, release := range map[string]string{"policy": "", "webhook": "1.34"} {
		t.Run(gating, func(t *testing.T) {
			t.Parallel()
			w := newWorldWith(t, release, controller.Timers{TokenNotice: 5 * time.Second})
			w.servePrometheusKinds()
			w.install()
			b := w.startBurst("busy")
			shown := w.webhookPath()
			w.part("metrics need a token and a right", (*world).metricsAreProtected)
			w.part("the account's writes to pods", (*world).podWritesAreConfined)
			w.part("the account's other writes", (*world).otherWritesAreConfined)
			w.part("a webhook token dies with no sign of a failure", func(w *world) {
				w.tokenDies(shown)
				w.tokenDies(w.webhookPath())
			})
			w.Must(errors.Join(b.stop()...))
			w.part("ConfigMaps", (*world).configMapsNeedAQuota)
		})
	}
}

func (w *world) metricsAreProtected() {
	leader, _ := w.leader(0)
	answers := func(token string, want int) error {
		status, body := w.ask(*leader, "metrics", "/metrics", token)
		return errors.Join(verify.Equal("status", status, want), verify.Equal("shows a team", strings.Contains(body, `namespace="busy"`), want == http.StatusOK))
	}
	tenant := strings.TrimSpace(w.run("kubectl", "-n", "busy", "create", "token", "default"))
	w.Must(errors.Join(answers("", http.StatusUnauthorized), answers("guess", http.StatusUnauthorized), answers(tenant, http.StatusForbidden)))
	status, body := w.ask(*leader, "metrics", install.HealthPath, "")
	w.Must(verify.Equal("probe", fmt.Sprint(status, " ", body), "200 ok\n"))

	// Prometheus finds its token as the ServiceMonitor says.
	credentials := strings.Fields(w.run("kubectl", "-n", install.Namespace, "get", "servicemonitor", install.Controller,
		"-o", "jsonpath={.spec.endpoints[0].authorization.credentials['name','key']}"))
	var prometheus string
	w.Eventually(func() error {
		prometheus = string(get(w, &corev1.Secret{ObjectMeta: own(credentials[0])}).Data[credentials[1]])
		return answers(prometheus, http.StatusOK)
	})

	before, start := w.requests("tokenreviews"), time.Now()
	for i := range 40 {
		if status, _ := w.ask(*leader, "metrics", "/metrics", fmt.Sprint("guess-", i)); status != http.StatusUnauthorized && status != http.StatusTooManyRequests {
			w.Fatalf("a bad token got status %d", status)
		}
		w.Must(answers(prometheus, http.StatusOK))
	}
	// One caller gets five reviews at once and one a second, and the good token one a minute.
	reviews, elapsed := w.requests("tokenreviews")-before, time.Since(start)
	if most := 7 + int(elapsed.Seconds()+elapsed.Minutes()); reviews > most {
		w.Errorf("80 requests in %s caused %d reviews", elapsed, reviews)
	}

	w.run("kubectl", "create", "clusterrolebinding", "scrapes", "--clusterrole="+install.MetricsReader, "--serviceaccount=busy:default")
	w.Eventually(func() error { return answers(tenant, http.StatusOK) })
}

// webhookPath returns one with the token that the API server would show if a call failed now.
func (w *world) webhookPath() string {
	w.Helper()
	return *get(w, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: install.ValidateName}}).Webhooks[0].ClientConfig.Service.Path
}

func (w *world) tokenDies(path string) {
	w.Helper()
	for _, pod := range w.replicas() {
		w.Eventually(func() error {
			status, _ := w.ask(pod, "webhooks", path, "")
			return verify.Equal("status for the old token", status, http.StatusNotFound)
		})
	}
	// A call with the present token gets as far as its empty body.
	leader, _ := w.leader(0)
	status, _ := w.ask(*leader, "webhooks", w.webhookPath(), "")
	w.Must(verify.Equal("status for the present token", status, http.StatusBadRequest))
}

func TestClientCertificate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.34")
	authority := "--webhook-client-ca=" + w.WebhookClientCA()
	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth, authority), "needs a name"))
	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth, "--webhook-client-name=api", "--webhook-client-ca="+w.Kubeconfig()), "does not contain any valid"))
	key := strings.TrimSuffix(w.WebhookClientCA(), ".crt") + ".key"
	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth, "--webhook-client-name=api", "--webhook-client-ca="+key), "comes with a private key"))
	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth, "--webhook-client-name=api", "--webhook-client-ca="+os.DevNull), "is empty"))
	w.interruptAt(`is for "webhook-client", which is not the name`, "install", "--image", berth, authority, "--webhook-client-name=another")
	w.install("--webhook-client-name=webhook-client")
	// A replica with the other name may still be shutting down.
	w.Eventually(func() error { return verify.Equal("replicas", len(w.replicas()), 2) })

	// The API server calls both replicas, so half of these are passed on to the leader.
	b := w.startBurst("busy")
	pair, err := tls.LoadX509KeyPair(w.WebhookClientCA(), key)
	w.Must(err)
	for _, pod := range w.replicas() {
		status, body := w.ask(pod, "webhooks", w.webhookPath(), "")
		w.Must(errors.Join(verify.Equal("status without a certificate", status, http.StatusUnauthorized), verify.Contains(body, "showed none")))
		w.Must(w.reviewed(pod, pair))
	}
	w.install("--webhook-client-ca=")
	// On a busy machine a new leader can count for longer than a webhook waits, which has nothing to do with certificates.
	stillCounting := func(err error) bool { return strings.Contains(err.Error(), "has not counted everything yet") }
	w.Must(errors.Join(slices.DeleteFunc(b.stop(), stillCounting)...))
	w.Must(verify.Equal("requires a certificate", len(install.WorkloadOf(w.deployment()).Network.ClientCA) > 0, false))
}

// reviewed returns nil if a replica gets the leader's answer to a request that only the leader can answer.
func (w *world) reviewed(pod corev1.Pod, pair tls.Certificate) error {
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{pair}}, DisableKeepAlives: true}}
	response, err := caller.Post("https://"+net.JoinHostPort(pod.Status.PodIP, fmt.Sprint(portOf(pod, "webhooks")))+w.webhookPath(), "application/json",
		strings.NewReader(`{"request":{"uid":"a","operation":"CREATE","dryRun":true,"resource":{"version":"v1","resource":"pods"},"object":`+
			`{"metadata":{"namespace":"busy","name":"huge"},"spec":{"containers":[{"name":"main","resources":{"requests":{"cpu":"99"}}}]}}}}`))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return errors.Join(err, verify.Contains(string(body), "exceeded quota"))
}

// exists returns nil if an object does.
func (w *world) exists(object client.Object) error {
	return w.Client.Get(w.Context(), client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
}
