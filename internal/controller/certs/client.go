package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/util/cert"
)

// A Client describes the certificate that the API server must show to the webhooks.
type Client struct {
	authorities []*x509.Certificate
	name        string
}

// NewClient takes the authorities in PEM, and the certificate's common name. It returns nil if both are empty.
func NewClient(authorities []byte, name string) (*Client, error) {
	switch {
	case len(authorities) == 0 && name == "":
		return nil, nil
	case len(authorities) == 0:
		return nil, errors.New("the API server's client certificate has a name but no authority")
	case name == "":
		return nil, errors.New("the API server's client certificate needs a name, since its authority may sign those of nodes and users too")
	}
	parsed, err := cert.ParseCertsPEM(authorities)
	if err != nil {
		return nil, fmt.Errorf("the authority of the API server's client certificate: %w", err)
	}
	return &Client{parsed, name}, nil
}

// Ask makes a server ask for a certificate, and verify it as the API server's or as another replica's. A
// caller without one still connects, so that Check can tell it what is wrong.
func (c *Client) Ask(config *tls.Config, own Set) {
	config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, own.Roots()
	for _, authority := range c.authorities {
		config.ClientCAs.AddCert(authority)
	}
}

// Check returns nil if a connection that was set up with Ask comes from the API server or from a replica.
func (c *Client) Check(connection *tls.ConnectionState) error {
	for _, chain := range connection.VerifiedChains {
		isReplica := !slices.ContainsFunc(c.authorities, chain[len(chain)-1].Equal)
		if isReplica || chain[0].Subject.CommonName == c.name {
			return nil
		}
	}
	if len(connection.PeerCertificates) == 0 {
		return errors.New("its caller showed none from the authority that Berth was installed with")
	}
	return fmt.Errorf("its caller's is for %.64q, which is not the name that Berth was installed with", connection.PeerCertificates[0].Subject.CommonName)
}
