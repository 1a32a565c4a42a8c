package v1alpha1

import corev1 "k8s.io/api/core/v1"

// The names that cctl gave its Secrets.
const (
	DefaultCredentialSecret        = "ssh-credential"
	DefaultAPIServerCASecret       = "apiserver-ca"
	DefaultFrontProxyCASecret      = "front-proxy-ca"
	DefaultEtcdCASecret            = "etcd-ca"
	DefaultServiceAccountKeySecret = "serviceaccount-key"
	DefaultBootstrapTokenSecret    = "bootstrap-token"
	AdminKubeconfigSecret          = "admin-kubeconfig"
)

// The keys in those Secrets' data. A CA has tls.crt and tls.key.
const (
	CredentialSecretUsernameKey      = "username"
	CredentialSecretSSHPrivateKeyKey = corev1.SSHAuthPrivateKey
	ServiceAccountPrivateKeyKey      = "privatekey"
	ServiceAccountPublicKeyKey       = "publickey"
	BootstrapTokenKey                = "token"
	BootstrapTokenCAHashKey          = "cahash"
	AdminKubeconfigKey               = "data"
)
