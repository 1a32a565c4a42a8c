// Package cluster reads and changes a pool's cluster through one master: its own API server and its own
// etcd, reached through SSH with that master's credentials. So it needs neither the virtual IP nor a
// route from the operator's machine to any port but SSH's.
package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
)

const fieldOwner = client.FieldOwner("berth-pool")

// A Dialer connects as from a master.
type Dialer func(ctx context.Context, address string) (net.Conn, error)

// A Master is a way into the cluster. It connects at its first request.
type Master struct {
	// Config shares the master's connection.
	Config *rest.Config

	client    client.Client
	kube      kubernetes.Interface
	ca        []byte
	api, etcd *http.Transport
	etcdURL   string
}

// Through returns the way in through a host that has a membership as a master.
func Through(host *facts.Host, dial Dialer) (*Master, error) {
	admin, err := clientcmd.RESTConfigFromKubeConfig(host.Credentials.AdminConf)
	if err != nil {
		return nil, fmt.Errorf("its admin.conf is missing or damaged: %w", err)
	}
	has := host.Membership
	m := &Master{ca: admin.CAData, etcdURL: "https://" + net.JoinHostPort(has.Address, "2379")}
	if m.api, err = transport(dial, admin.CAData, admin.CertData, admin.KeyData); err != nil {
		return nil, fmt.Errorf("its admin.conf is damaged: %w", err)
	}
	if m.etcd, err = transport(dial, host.Credentials.EtcdCA, host.Credentials.EtcdCert, host.Credentials.EtcdKey); err != nil {
		return nil, fmt.Errorf("its certificates for etcd are missing or damaged: %w", err)
	}
	// Only certificates are taken from the host's file, which could also name a program to run here.
	m.Config = &rest.Config{Host: "https://" + net.JoinHostPort(has.Address, strconv.Itoa(has.APIPort)), Transport: m.api, QPS: -1, WarningHandler: rest.NoWarnings{}}
	if m.kube, err = kubernetes.NewForConfig(m.Config); err != nil {
		return nil, err
	}
	m.client, err = client.New(m.Config, client.Options{Scheme: scheme, Mapper: mapper})
	return m, err
}

// Close ends its connections.
func (m *Master) Close() {
	m.api.CloseIdleConnections()
	m.etcd.CloseIdleConnections()
}

// transport has one connection, on which HTTP/2 carries all requests at once.
func transport(dial Dialer, ca, certificate, key []byte) (*http.Transport, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("there is no CA certificate")
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		DialContext:     func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
		TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, TLSHandshakeTimeout: 15 * time.Second,
		ForceAttemptHTTP2: true, MaxConnsPerHost: 1, HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
	}, nil
}

// Answers reports whether anything speaks TLS at an address, as a balancer with no backend does not.
func Answers(ctx context.Context, dial Dialer, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	connection, err := dial(ctx, address)
	if err != nil {
		return false
	}
	defer connection.Close()
	// Nothing is sent, and whose certificate it is does not matter.
	return tls.Client(connection, &tls.Config{InsecureSkipVerify: true}).HandshakeContext(ctx) == nil
}

// The kinds are listed, since discovery would cost round trips.
var scheme, mapper = func() (*runtime.Scheme, meta.RESTMapper) {
	scheme, mapper := runtime.NewScheme(), meta.NewDefaultRESTMapper(nil)
	for _, add := range []func(*runtime.Scheme) error{corev1.AddToScheme, appsv1.AddToScheme, rbacv1.AddToScheme,
		networkingv1.AddToScheme, policyv1.AddToScheme, apiextensionsv1.AddToScheme, berth.AddToScheme} {
		utilruntime.Must(add(scheme))
	}
	core, rbac := corev1.SchemeGroupVersion.WithKind, rbacv1.SchemeGroupVersion.WithKind
	for _, kind := range []schema.GroupVersionKind{core("Node"), core("Namespace"), rbac("ClusterRole"), rbac("ClusterRoleBinding"),
		apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), recordKind} {
		mapper.Add(kind, meta.RESTScopeRoot)
	}
	for _, kind := range []schema.GroupVersionKind{core("Pod"), core("Secret"), core("ServiceAccount"), core("ConfigMap"), core("Service"),
		appsv1.SchemeGroupVersion.WithKind("DaemonSet"), appsv1.SchemeGroupVersion.WithKind("Deployment"),
		networkingv1.SchemeGroupVersion.WithKind("NetworkPolicy"), policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget")} {
		mapper.Add(kind, meta.RESTScopeNamespace)
	}
	return scheme, mapper
}()

// Apply uses server-side apply.
func (m *Master) Apply(ctx context.Context, objects ...runtime.ApplyConfiguration) error {
	for _, object := range objects {
		if err := m.client.Apply(ctx, object, fieldOwner, client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}

// Await repeats a check until it passes. At the limit it returns the last failure.
func Await(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var last error
	for {
		err := check(bounded)
		if err == nil {
			return nil
		}
		if last == nil || bounded.Err() == nil {
			last = err
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-bounded.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("after %s: %w", limit, last)
		}
	}
}
