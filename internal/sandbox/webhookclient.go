package sandbox

import (
	"errors"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	webhookadmission "k8s.io/apiserver/pkg/admission/plugin/webhook/config/apis/webhookadmission/v1"
	apiserver "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

// WebhookClient is the common name of the certificate that the API server shows to a webhook that asks for one.
const WebhookClient = "webhook-client"

// WebhookClientCA returns the path of that certificate, which is its own authority.
func (s *Sandbox) WebhookClientCA() string { return s.path("credentials", WebhookClient+".crt") }

// writeAdmissionConfig makes that certificate, and returns the path of the configuration that has the API server show it.
func (s *Sandbox) writeAdmissionConfig() (path string, err error) {
	pair, err := s.newKeyPair(WebhookClient)
	if err != nil {
		return "", err
	}
	// Given as files, they would be watched for changes once for each webhook.
	certificate, certificateErr := os.ReadFile(pair.cert)
	key, keyErr := os.ReadFile(pair.key)
	kubeconfig := s.path("credentials", WebhookClient+".kubeconfig")
	kubeconfigErr := clientcmd.WriteToFile(clientcmdapi.Config{
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"*": {ClientCertificateData: certificate, ClientKeyData: key}},
	}, kubeconfig)

	plugin, pluginErr := yaml.Marshal(webhookadmission.WebhookAdmission{
		TypeMeta: metav1.TypeMeta{APIVersion: webhookadmission.SchemeGroupVersion.String(), Kind: "WebhookAdmissionConfiguration"}, KubeConfigFile: kubeconfig,
	})
	pluginPath := s.path("credentials", "webhooks.yaml")
	config, configErr := yaml.Marshal(apiserver.AdmissionConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserver.SchemeGroupVersion.String(), Kind: "AdmissionConfiguration"},
		Plugins:  []apiserver.AdmissionPluginConfiguration{{Name: "MutatingAdmissionWebhook", Path: pluginPath}, {Name: "ValidatingAdmissionWebhook", Path: pluginPath}},
	})
	path = s.path("credentials", "admission.yaml")
	return path, errors.Join(certificateErr, keyErr, kubeconfigErr, pluginErr, configErr, os.WriteFile(pluginPath, plugin, 0o600), os.WriteFile(path, config, 0o600))
}
