package gate_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http/httptest"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// foreignWebhook sets up somebody else's mutating webhook on the pods of one namespace. It runs after
// Berth's, by the order of their names.
func (w *world) foreignWebhook(namespace string, operation admissionv1.OperationType, answer func(admission.Request) admission.Response) *admissionv1.MutatingWebhookConfiguration {
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		return answer(request)
	})})
	w.Cleanup(server.Close)
	config := &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: in("", w.unique("other")),
		Webhooks: []admissionv1.MutatingWebhook{{
			Name:              "other.example.com",
			ClientConfig:      admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			NamespaceSelector: only(namespace),
			Rules:             []admissionv1.RuleWithOperations{on(operation, "pods")},
			SideEffects:       new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: new(int32(30)),
		}},
	}
	w.create(config)
	return config
}

func (w *world) injectSidecar(namespace, requests string) {
	w.foreignWebhook(namespace, admissionv1.Create, func(admission.Request) admission.Response {
		return admission.Patched("", jsonpatch.NewOperation("add", "/spec/containers/-", container("injected", requests, "")))
	})
	w.awaitInjection(namespace)
}

// awaitInjection waits until a webhook adds a second container to new pods.
func (w *world) awaitInjection(namespace string) {
	w.Helper()
	w.Eventually(func() error { return verify.Equal("containers", len(w.probe(namespace).Spec.Containers), 2) })
}

// probe returns a pod as admission would leave it, and stores nothing.
func (w *world) probe(namespace string) *corev1.Pod {
	w.Helper()
	pod := newPod(namespace, "probe", "")
	w.Must(w.Client.Create(w.Context(), pod, client.DryRunAll))
	return pod
}

// refuse sets up somebody else's policy on one namespace.
func (w *world) refuse(namespace, resource string, operation admissionv1.OperationType, allowed string) *admissionv1.ValidatingAdmissionPolicyBinding {
	name := w.unique("policy")
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: in("", name),
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}
	w.create(binding, &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: in("", name),
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{
				NamespaceSelector: only(namespace),
				ResourceRules:     []admissionv1.NamedRuleWithOperations{{RuleWithOperations: on(operation, resource)}},
			},
			Validations: []admissionv1.Validation{{Expression: allowed, Message: "house rules"}},
		},
	})
	return binding
}

// refuseUpdates returns once somebody else's policy refuses every update of a pod.
func (w *world) refuseUpdates(pod *corev1.Pod) *admissionv1.ValidatingAdmissionPolicyBinding {
	w.Helper()
	binding := w.refuse(pod.Namespace, "pods", admissionv1.Update, fmt.Sprintf("object.metadata.name != %q", pod.Name))
	w.Eventually(func() error {
		return verify.Contains(fmt.Sprint(w.Client.Patch(w.Context(), pod, merge(`{}`), client.DryRunAll)), "house rules")
	})
	return binding
}

func only(namespace string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}}
}

func on(operation admissionv1.OperationType, resource string) admissionv1.RuleWithOperations {
	return admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{operation},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
	}
}
