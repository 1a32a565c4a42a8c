package gate_test

import (
	"context"
	"encoding/pem"
	"net/http/httptest"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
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
	w.eventually(func() error {
		pod := newPod(namespace, "probe", "")
		w.must(w.Client.Create(w.Context(), pod, client.DryRunAll))
		return equal("containers", len(pod.Spec.Containers), 2)
	})
}
