package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	bootstrap "k8s.io/cluster-bootstrap/token/api"
	tokens "k8s.io/cluster-bootstrap/token/util"
)

// An Invitation lets one machine join.
type Invitation struct {
	Token, CAHash string
	// Withdraw ends it early.
	Withdraw func(context.Context) error
}

// Invite makes a token that ends at a time on the masters' clock, should nothing withdraw it.
func (m *Master) Invite(ctx context.Context, machine string, ends time.Time) (*Invitation, error) {
	certificates, err := cert.ParseCertsPEM(m.ca)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256(certificates[0].RawSubjectPublicKeyInfo)
	token, err := tokens.GenerateBootstrapToken()
	if err != nil {
		return nil, err
	}
	id, private, _ := strings.Cut(token, ".")
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: tokens.BootstrapTokenSecretName(id)},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			bootstrap.BootstrapTokenIDKey: id, bootstrap.BootstrapTokenSecretKey: private,
			bootstrap.BootstrapTokenDescriptionKey: "For " + machine + " to join", bootstrap.BootstrapTokenExpirationKey: ends.UTC().Format(time.RFC3339),
			bootstrap.BootstrapTokenUsageSigningKey: "true", bootstrap.BootstrapTokenUsageAuthentication: "true",
			bootstrap.BootstrapTokenExtraGroupsKey: "system:bootstrappers:kubeadm:default-node-token",
		},
	}
	if err := m.client.Create(ctx, secret, fieldOwner); err != nil {
		return nil, err
	}
	return &Invitation{Token: token, CAHash: "sha256:" + hex.EncodeToString(hash[:]),
		Withdraw: func(ctx context.Context) error { return m.client.Delete(ctx, secret) }}, nil
}
