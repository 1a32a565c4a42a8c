package render

import (
	"encoding/base64"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	webhookadmission "k8s.io/apiserver/pkg/admission/plugin/webhook/config/apis/webhookadmission/v1"
	apiserver "k8s.io/apiserver/pkg/apis/apiserver/v1"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// PKIFolder has a master's keys. kubeadm mounts it in the API server, and a reset erases it.
const PKIFolder = "/etc/kubernetes/pki"

// EncryptionConfigName is the file under [PKIFolder] with the key that encrypts Secrets.
const EncryptionConfigName = "berth/encryption.yaml"

const (
	encryptionConfig         = PKIFolder + "/" + EncryptionConfigName
	readOnlyEncryptionConfig = PKIFolder + "/berth/encryption-read-only.yaml"
	admissionConfig          = PKIFolder + "/berth/admission.yaml"
	webhookKubeconfig        = PKIFolder + "/berth/webhooks.conf"
)

// The API server shows Berth's webhooks the certificate that it shows to aggregated API servers. Its CA
// signs nothing else, and kubeadm renews it with the others.
const (
	WebhookClientName = "front-proxy-client"
	WebhookClientCA   = "front-proxy-ca.crt"
	webhookService    = "berth-controller.berth-system.svc"
)

// The names of [Security] among a host's settings.
const (
	encryptionSetting         = "security.encryptSecrets"
	webhookCertificateSetting = "security.webhookClientCertificate"
)

// An Encryption is what the API servers do with the key.
type Encryption string

// A running cluster goes through these in order, so that no API server meets a Secret that it cannot read.
const (
	Unencrypted Encryption = ""
	ReadsOnly   Encryption = "read"
	Encrypts    Encryption = "write"
)

// Security is what the API servers are to have, from the pool file and from what the cluster has now.
type Security struct {
	Encryption         Encryption
	WebhookCertificate bool
}

// SecurityIn returns what a host's settings, or a backup's, have.
func SecurityIn(settings map[string]string) Security {
	return Security{Encryption: expand[Encryption](settings[encryptionSetting]), WebhookCertificate: expand[bool](settings[webhookCertificateSetting])}
}

func (s Security) flags() map[string]string {
	flags := map[string]string{}
	switch s.Encryption {
	case ReadsOnly:
		flags[poolfile.EncryptionFlag] = readOnlyEncryptionConfig
	case Encrypts:
		flags[poolfile.EncryptionFlag] = encryptionConfig
	}
	if s.WebhookCertificate {
		flags[poolfile.AdmissionFlag] = admissionConfig
	}
	return flags
}

// EncryptionConfig returns the content of [EncryptionConfigName] for a key of 32 bytes. Of the providers
// that need no other service, secretbox is the one that Kubernetes rates strong and that needs no rotation.
// With identity after it, Secrets from before can still be read.
func EncryptionConfig(key []byte) []byte {
	return must(yaml.Marshal(&apiserver.EncryptionConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserver.SchemeGroupVersion.String(), Kind: "EncryptionConfiguration"},
		Resources: []apiserver.ResourceConfiguration{{Resources: []string{"secrets"}, Providers: []apiserver.ProviderConfiguration{
			{Secretbox: &apiserver.SecretboxConfiguration{Keys: []apiserver.Key{{Name: "berth-1", Secret: base64.StdEncoding.EncodeToString(key)}}}},
			{Identity: &apiserver.IdentityConfiguration{}},
		}}},
	}))
}

// Files returns those that the flags name, given the cluster's [EncryptionConfig] if it is to have one.
func (s Security) Files(encryption []byte) ([]File, error) {
	var files []File
	if s.Encryption != Unencrypted {
		files = append(files, File{encryptionConfig, 0o600, string(encryption)})
	}
	if s.Encryption == ReadsOnly {
		var config apiserver.EncryptionConfiguration
		if yaml.Unmarshal(encryption, &config) != nil || len(config.Resources) == 0 {
			return nil, errors.New(encryptionConfig + " is damaged") // the decoder's error could quote the key
		}
		slices.Reverse(config.Resources[0].Providers) // the first one writes
		files = append(files, File{readOnlyEncryptionConfig, 0o600, string(must(yaml.Marshal(&config)))})
	}
	if s.WebhookCertificate {
		files = append(files, webhookFiles()...)
	}
	return files, nil
}

// webhookFiles name Berth's Service alone, so no other webhook is shown the certificate.
func webhookFiles() []File {
	users := kubeconfig.Config{APIVersion: "v1", Kind: "Config", AuthInfos: []kubeconfig.NamedAuthInfo{{Name: webhookService, AuthInfo: kubeconfig.AuthInfo{
		ClientCertificate: PKIFolder + "/" + WebhookClientName + ".crt", ClientKey: PKIFolder + "/" + WebhookClientName + ".key",
	}}}}
	plugin := &runtime.Unknown{Raw: []byte(compact(webhookadmission.WebhookAdmission{
		TypeMeta: metav1.TypeMeta{APIVersion: webhookadmission.SchemeGroupVersion.String(), Kind: "WebhookAdmissionConfiguration"}, KubeConfigFile: webhookKubeconfig,
	}))}
	admission := &apiserver.AdmissionConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserver.SchemeGroupVersion.String(), Kind: "AdmissionConfiguration"},
		Plugins:  []apiserver.AdmissionPluginConfiguration{{Name: "MutatingAdmissionWebhook", Configuration: plugin}, {Name: "ValidatingAdmissionWebhook", Configuration: plugin}},
	}
	return []File{{webhookKubeconfig, 0o600, Header + string(must(yaml.Marshal(users)))}, {admissionConfig, 0o600, Header + string(must(yaml.Marshal(admission)))}}
}
