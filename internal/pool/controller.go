package pool

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
)

// A Controller is what runs on the cluster once it is built.
type Controller interface {
	// Installed returns its image, which is empty unless an installation has run to its end, and the name of
	// the client certificate that its webhooks require. It is to take one round trip.
	Installed(context.Context, *rest.Config) (image, clientName string, err error)
	// Install keeps the installed image if it is given none, and the demand for a certificate if client is nil.
	Install(ctx context.Context, config *rest.Config, image string, client *WebhookClient) error
	// AwaitLeader returns once a replica leads and admits work, or else why none does when the context ends.
	AwaitLeader(context.Context, *rest.Config) error
}

// A WebhookClient is the certificate that the controller's webhooks require. The zero value requires none.
type WebhookClient struct {
	CA   []byte
	Name string
}

func (r *runner) installBerth(ctx context.Context, step plan.Step) error {
	ctx, cancel := context.WithTimeoutCause(ctx, installLimit, fmt.Errorf("gave up after %s", installLimit))
	defer cancel()
	var client *WebhookClient
	switch step.Certificate {
	case plan.StopRequiringCertificate:
		client = &WebhookClient{}
	case plan.RequireCertificate:
		files, err := r.readFiles(ctx, r.via, pkiFolder, []string{render.WebhookClientCA})
		if err != nil {
			return err
		}
		client = &WebhookClient{CA: files[render.WebhookClientCA], Name: render.WebhookClientName}
	}
	return r.controller.Install(ctx, r.master().Config, step.Images[0], client)
}
