package poolfile

import berth "github.com/berth-dev/berth/api/berth/v1alpha1"

// The API server's flags that Berth sets for spec.security. A pool file that sets one itself has its own arrangement.
const (
	EncryptionFlag = "encryption-provider-config"
	AdmissionFlag  = "admission-control-config-file"
)

// checkSecurity refuses a protection that is asked for where the pool has its own way to it. One that is left out gives way.
func (s *source) checkSecurity(spec *berth.PoolSpec) {
	conflict := func(name string, wanted *bool, clashes bool, other string) {
		if wanted != nil && *wanted && clashes {
			s.report(child("spec.security", name), "cannot be true together with %s; take one of them out", other)
		}
	}
	_, ownEncryption := spec.KubeAPIServer[EncryptionFlag]
	_, ownAdmission := spec.KubeAPIServer[AdmissionFlag]
	conflict("encryptSecrets", spec.Security.EncryptSecrets, ownEncryption, "your own "+EncryptionFlag+" in spec.kubeAPIServer")
	conflict("webhookClientCertificate", spec.Security.WebhookClientCertificate, ownAdmission,
		"your own "+AdmissionFlag+" in spec.kubeAPIServer")
	conflict("enforceNetworkPolicy", spec.Security.EnforceNetworkPolicy, spec.Network.Plugin == berth.NetworkNone,
		"spec.network.plugin: none, which leaves NetworkPolicies to the plugin that you install")
}
