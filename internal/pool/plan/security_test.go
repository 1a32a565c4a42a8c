package plan_test

import (
	"cmp"
	"fmt"

	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/render"
)

// storeSecret has an API server write one as soon as it runs.
func (r *run) storeSecret(h *host) {
	if c := r.Clusters[h.Store]; h.Security.Encryption == render.Encrypts {
		c.EncryptedSecrets = true
	} else if r.plan.Pool.Spec.KubeAPIServer[poolfile.EncryptionFlag] == "" {
		c.PlainSecrets = true
	}
}

func (r *run) rewriteSecrets() []effect {
	return []effect{
		{"all rewritten", func() {
			for name, h := range r.Hosts {
				need(h.Store != r.store || h.Security.Encryption == render.Encrypts, name+" still writes plain text")
			}
			r.api().PlainSecrets = false
		}},
		{"done", func() { r.api().SecretsToRewrite = false }},
	}
}

func (r *run) installBerth(step plan.Step) {
	c := r.api()
	c.BerthImage = cmp.Or(step.Images[0], c.BerthImage)
	switch step.Certificate {
	case plan.RequireCertificate:
		c.BerthClientName = render.WebhookClientName
	case plan.StopRequiringCertificate:
		c.BerthClientName = ""
	}
}

// brokenSecurity holds every API server to what the cluster needs of it, at every moment.
func (r *run) brokenSecurity() (broken []string) {
	for name, h := range r.Hosts {
		c := r.Clusters[h.Store]
		if !r.runsEtcd(h) {
			continue
		}
		if c.EncryptedSecrets && h.Security.Encryption == render.Unencrypted && r.plan.Pool.Spec.KubeAPIServer[poolfile.EncryptionFlag] == "" {
			broken = append(broken, name+" cannot read the encrypted Secrets")
		}
		if c.BerthClientName != "" && !h.Security.WebhookCertificate {
			broken = append(broken, name+" shows Berth's webhooks no certificate")
		}
	}
	return broken
}

func (s *scenario) describeSecurity() []string {
	pool := s.file().Pool
	seen, store := s.look(pool)
	c := s.Clusters[store]
	return append([]string{fmt.Sprintf("Secrets in plain text: %t; encrypted: %t", c.PlainSecrets, c.EncryptedSecrets)}, plan.Lacks(pool, seen)...)
}
