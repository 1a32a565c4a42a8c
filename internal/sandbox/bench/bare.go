package bench

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/admit"
)

// withBareWebhooks has the API server make the two calls that it makes to Berth for a pod, to a server that
// allows everything. No accounting can be faster. The server runs until the context ends.
func (b *bench) withBareWebhooks(ctx context.Context, in spread, _ int) error {
	var (
		gating     registrationv1.MutatingWebhookConfiguration
		validation registrationv1.ValidatingWebhookConfiguration
	)
	server := httptest.NewTLSServer(http.HandlerFunc(allow))
	context.AfterFunc(ctx, server.Close)
	authority, err := cert.EncodeCertificates(server.Certificate())
	if err := errors.Join(err,
		b.Client.Get(ctx, client.ObjectKey{Name: install.GateName}, &gating),
		b.Client.Get(ctx, client.ObjectKey{Name: install.ValidateName}, &validation),
	); err != nil {
		return err
	}

	labels := map[string]string{"bench.berth.dev/bare": "true"}
	selector, endpoint := &metav1.LabelSelector{MatchLabels: labels}, registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: authority}
	gating.ObjectMeta, validation.ObjectMeta = metav1.ObjectMeta{Name: in.prefix}, metav1.ObjectMeta{Name: in.prefix}
	validation.Webhooks = validation.Webhooks[:1] // that of pods
	gating.Webhooks[0].NamespaceSelector, gating.Webhooks[0].ClientConfig = selector, endpoint
	validation.Webhooks[0].NamespaceSelector, validation.Webhooks[0].ClientConfig = selector, endpoint
	return errors.Join(b.Client.Create(ctx, &gating), b.Client.Create(ctx, &validation), b.createNamespaces(ctx, in, labels, nil))
}

func allow(w http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	if body, err := io.ReadAll(request.Body); err != nil || admit.Decode(body, &review) != nil || review.Request == nil {
		http.Error(w, "the request is no AdmissionReview", http.StatusBadRequest)
		return
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(&review) // it fails only if the caller has gone
}
