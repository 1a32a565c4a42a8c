package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/uninstall"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func theService() *corev1.Service { return &corev1.Service{ObjectMeta: own(install.Controller)} }

// nothingIsLeft checks that an uninstall has removed every object of Berth's but the data.
func (w *world) nothingIsLeft() {
	w.Helper()
	names := w.run("kubectl", "get", "-A", "-o", "name",
		"clusterrole,clusterrolebinding,role,rolebinding,serviceaccount,secret,service,priorityclass,flowschema,validatingadmissionpolicy,validatingadmissionpolicybinding")
	w.Must(verify.Equal("what is left", fmt.Sprint(slices.DeleteFunc(strings.Fields(names), func(name string) bool { return !strings.Contains(name, "/berth") })), "[]"))
}

func TestPlatforms(t *testing.T) {
	t.Parallel()
	w := newWorldWith(t, "1.34", controller.Timers{WriteTimeout: shortWriteTimeout, DrainTime: shortDrainTime})
	w.install()
	w.part("nodes without zones", func(w *world) {
		pods := w.replicas()
		w.Must(verify.Equal("replicas", len(pods), 2))
		w.Must(verify.Equal("share a node", pods[0].Spec.NodeName == pods[1].Spec.NodeName, false))
	})
	w.part("priority", func(w *world) { w.Must(verify.Equal("priority", *w.replicas()[0].Spec.Priority, 1_000_000_000)) })
	w.part("flow control", (*world).leaseHasItsOwnLevel)
	w.part("private GKE", func(w *world) { w.Must(verify.Equal("port", portOf(w.replicas()[0], "webhooks"), 10250)) })
	w.part("AKS", func(w *world) {
		for _, config := range []client.Object{
			get(w, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: install.GateName}}),
			get(w, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: install.ValidateName}}),
		} {
			w.Must(verify.Equal("opt-out of "+config.GetName(), config.GetLabels()["admissions.enforcer/disabled"], "true"))
		}
	})
	sidecar := func(w *world, image string, check func(corev1.PodSpec, corev1.Container) error) {
		w.set(`{"configuration":{"sidecarEvaluators":[{"name":"` + image + `","image":"doubles-cpu"}]}}`)
		w.replicasHave(func(pod corev1.PodSpec) error {
			return verify.Equal("last container", pod.Containers[len(pod.Containers)-1].Name, image)
		})
		pod := w.replicas()[0].Spec
		w.Must(check(pod, pod.Containers[1]))
	}
	w.part("a sidecar has no token", func(w *world) {
		sidecar(w, "plain", func(_ corev1.PodSpec, c corev1.Container) error {
			return errors.Join(verify.Equal("mounts", len(c.VolumeMounts), 1), verify.Contains(c.SecurityContext, "RunAsUser:*65532"))
		})
		w.set(`{"configuration":{"sidecarEvaluators":[{"name":"greedy","image":"x","volumeMounts":[{"name":"controller-token","mountPath":"/token"}]}]}}`)
		w.statusHas("ConfigError", "holds the controller's token")
	})
	w.part("OpenShift", func(w *world) {
		w.run("kubectl", "annotate", "namespace", install.Namespace, "openshift.io/sa.scc.uid-range=1000680000/10000")
		sidecar(w, "ranged", func(pod corev1.PodSpec, c corev1.Container) error {
			return verify.Equal("names a user", pod.SecurityContext.RunAsUser != nil || pod.Containers[0].SecurityContext.RunAsUser != nil || c.SecurityContext.RunAsUser != nil, false)
		})
	})
	w.part("EKS with an overlay", func(w *world) {
		w.Must(verify.Contains(w.fails(berth, "install", "--host-network", "--webhook-port=10250"), "is the kubelet's"))
		w.Must(verify.Contains(w.fails(berth, "install", "--webhook-port=443"), "from 1024 to 65535"))
		w.Must(verify.Contains(w.fails(berth, "install", "--webhook-port=8443"), "cannot both"))
		w.install("--host-network")
		// The next install keeps the network, and rolls on nodes whose ports are taken.
		w.set(`{"infra":{"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[
			{"matchExpressions":[{"key":"kubernetes.io/hostname","operator":"In","values":["simulated-1","simulated-2"]}]}]}}}}}`)
		w.install("--metrics-port=9090")
		w.replicasHave(func(pod corev1.PodSpec) error {
			return errors.Join(verify.Equal("on the host's network", pod.HostNetwork, true), verify.Contains(pod.Containers[0].Ports, "webhooks 9443 9443", "metrics 9090 9090"))
		})
	})
	w.part("a purge asks", (*world).purgeAsks)
}

func (w *world) leaseHasItsOwnLevel() {
	config := w.controllerConfig()
	caller, err := rest.HTTPClientFor(config)
	w.Must(err)
	response, err := caller.Get(config.Host + "/apis/coordination.k8s.io/v1/namespaces/" + install.Namespace + "/leases/" + install.Controller)
	w.Must(err)
	w.Must(errors.Join(response.Body.Close(), verify.Equal("status", response.StatusCode, http.StatusOK)))
	level := get(w, &flowcontrolv1.PriorityLevelConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "leader-election"}})
	w.Must(verify.Equal("priority level", response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID), string(level.UID)))
}

func (w *world) purgeAsks() {
	w.team("one", 1)
	w.team("two", 1)
	const count = "--purge deletes 2 quotas, 1 AAQ object and namespace berth-system"
	w.Must(verify.Contains(w.run(berth, "uninstall", "--purge", "--dry-run"), count))
	var said strings.Builder
	cluster, err := connection.New(w.Config, &said)
	w.Must(err)
	generation := w.deployment().Generation
	w.Must(verify.Contains(uninstall.Run(w.Context(), cluster, uninstall.Options{Purge: true, Confirm: func(string) (bool, error) { return false, verify.Contains(said.String(), count) }}), "nothing was changed"))
	w.Must(errors.Join(verify.Contains(said.String(), count), verify.Equal("generation", w.deployment().Generation, generation)))
	w.Must(uninstall.Run(w.Context(), cluster, uninstall.Options{Purge: true, WriteTimeout: shortWriteTimeout, Confirm: func(string) (bool, error) { return true, nil }}))
	w.nothingIsLeft()
}

func TestRepairs(t *testing.T) {
	t.Parallel()
	w := newWorldWith(t, "", controller.Timers{WriteTimeout: shortWriteTimeout, DrainTime: shortDrainTime})
	w.install()
	w.team("team", 9)
	w.part("the Service", func(w *world) {
		restored := func() error {
			if err := w.exists(theService()); err != nil {
				return err
			}
			spec := get(w, theService()).Spec
			return errors.Join(verify.Equal("selector", fmt.Sprint(spec.Selector), fmt.Sprint(install.ControllerLabels)), verify.Equal("type", spec.Type, corev1.ServiceTypeClusterIP), verify.Equal("ports", len(spec.Ports), 2))
		}
		w.Must(w.Client.Patch(w.Context(), theService(), strategic(`{"spec":{"type":"NodePort","selector":{"app":"other"},"ports":[{"port":443,"$patch":"delete"}]}}`)))
		w.Eventually(restored)
		w.remove(theService())
		w.Eventually(restored)
		w.healthy()
	})
	w.part("the number of replicas", func(w *world) {
		for _, n := range []int{3, 1} {
			w.Must(w.Client.Patch(w.Context(), &appsv1.Deployment{ObjectMeta: own(install.Controller)}, strategic(fmt.Sprintf(`{"spec":{"replicas":%d}}`, n))))
			w.Eventually(func() error { return verify.Equal("replicas", *w.deployment().Spec.Replicas, 2) })
		}
		w.replicasHave(func(corev1.PodSpec) error { return nil })
	})
	blocked := func(w *world, want string) {
		w.Eventually(func() error {
			leader, _ := w.leader(0)
			_, metrics := w.ask(*leader, "metrics", "/metrics", w.Config.BearerToken)
			return verify.Contains(metrics, "\nberth_leader_blocked "+want)
		})
	}
	w.part("a leader without a CRD", func(w *world) {
		const crd = "applicationawareclusterresourcequotas.aaq.kubevirt.io"
		w.run("kubectl", "delete", "crd", crd)
		old, term := w.leader(0)
		w.remove(old)
		w.leader(term)
		w.statusHas("Error", "Available False CannotRelease", "the CRD "+crd+" is missing")
		blocked(w, "1")
		w.Must(verify.Contains(w.failedChecks(), "crds", "settings"))
		pod := w.pod("team", "meanwhile")
		w.install()
		w.released(pod)
		blocked(w, "0")
	})
	w.part("a leader without a right", func(w *world) {
		w.run("kubectl", "patch", "clusterrole", install.Controller, "--type=json", "-p", `[{"op":"replace","path":"/rules/0/verbs","value":["list","watch"]}]`)
		w.Eventually(func() error { return verify.Contains(w.failedChecks(), "leader") })
		w.statusHas("Available False CannotRelease", "may not patch pods")
		blocked(w, "1")
		w.install()
	})
	w.part("the service account", (*world).accountIsPutBack)
}

// accountIsPutBack may try again: the leader loses if the API server's cache has just dropped its token.
func (w *world) accountIsPutBack() {
	account := &corev1.ServiceAccount{ObjectMeta: own(install.ServiceAccount)}
	for attempt := range 5 {
		w.released(w.pod("team", fmt.Sprint("before-", attempt))) // which puts the token in that cache
		generation := w.deployment().Generation
		w.remove(account)
		if wait.PollUntilContextTimeout(w.Context(), 100*time.Millisecond, 12*time.Second, true, func(context.Context) (bool, error) {
			return w.exists(account) == nil && w.deployment().Generation > generation, nil
		}) == nil {
			uid := string(get(w, account).UID)
			w.Eventually(func() error {
				pods := w.replicas()
				return errors.Join(verify.Equal("replicas", len(pods), 2), verify.Contains(pods[0].Annotations, uid), verify.Contains(pods[len(pods)-1].Annotations, uid))
			})
			w.released(w.pod("team", "after"))
			return
		}
		w.install()
	}
	w.Fatal("the account was never put back")
}
