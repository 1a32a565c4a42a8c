// Package controller runs the quota controller: the gate, its webhooks and the reporter.
//
// It takes no lease. Whoever starts it must see to it that only one runs for a cluster.
package controller

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/client/clientset"
	"github.com/berth-dev/berth/client/informers"
	"github.com/berth-dev/berth/internal/gate"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/report"
)

// Options is what Run needs.
type Options struct {
	// Config authenticates as install.ServiceAccount.
	Config *rest.Config
	Gating install.Gating
	// Address is where the webhooks listen. The API server must reach that very address.
	Address string
	// SocketsDir is where the sidecar evaluators listen.
	SocketsDir string

	// Lapse and EventRenewal have defaults that suit an API server with its own.
	Lapse, EventRenewal time.Duration
}

// Run works until the context ends.
func Run(ctx context.Context, options Options) error {
	config := rest.CopyConfig(options.Config)
	// The API server's own flow control is the limit. One in the client would cap releases.
	config.QPS, config.UserAgent = -1, "berth"
	clients, err := newClients(config)
	if err != nil {
		return err
	}
	generic, err := install.NewClient(config)
	if err != nil {
		return err
	}
	gating, err := install.ChooseGating(options.Gating, generic.RESTMapper())
	if err != nil {
		return err
	}
	listener, caBundle, err := listen(ctx, options.Address)
	if err != nil {
		return fmt.Errorf("serve webhooks: %w", err)
	}
	defer listener.Close()
	admission := install.Admission{Gating: gating, URL: "https://" + listener.Addr().String(), CABundle: caBundle}

	factory := informers.NewSharedInformerFactory(clients.aaq, 0)
	g, err := gate.New(gate.Options{
		Kube: clients.kube, Metadata: clients.metadata, Dynamic: clients.dynamic, Mapper: generic.RESTMapper(), Informers: factory,
		Namespace: install.Namespace, SocketsDir: options.SocketsDir,
		Arm:   func(ctx context.Context, rules gate.Rules) error { return admission.Apply(ctx, generic, rules) },
		Lapse: cmp.Or(options.Lapse, gate.DefaultLapse),
	})
	if err != nil {
		return err
	}
	reporter, err := report.New(report.Options{
		Gate: g, Kube: clients.kube, AAQ: clients.aaq, Informers: factory,
		EventRenewal: cmp.Or(options.EventRenewal, report.DefaultEventRenewal),
	})
	if err != nil {
		return err
	}

	var parts sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	defer factory.Shutdown()
	defer parts.Wait()
	defer cancel()
	factory.Start(ctx.Done())
	parts.Go(func() { g.Run(ctx) })
	select {
	case <-g.Ready():
	case <-ctx.Done():
		return nil
	}
	klog.InfoS("Everything is counted", "gating", gating, "webhooks", admission.URL)
	parts.Go(func() { reporter.Run(ctx) })
	parts.Go(func() {
		if err := admission.Watch(ctx, clients.metadata, g.Rearm); err != nil {
			klog.ErrorS(err, "Changes to the admission configuration will not be reverted")
		}
	})

	server := &http.Server{Handler: g.Handler(), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve webhooks: %w", err)
	}
	return nil
}

type clients struct {
	kube     kubernetes.Interface
	aaq      clientset.Interface
	metadata metadata.Interface
	dynamic  dynamic.Interface
}

func newClients(config *rest.Config) (c clients, err error) {
	protobuf := rest.CopyConfig(config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	if c.kube, err = kubernetes.NewForConfig(protobuf); err != nil {
		return c, err
	}
	if c.aaq, err = clientset.NewForConfig(config); err != nil {
		return c, err
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return c, err
	}
	c.metadata, err = metadata.NewForConfig(config)
	return c, err
}

// listen serves TLS with a key that lives in memory only.
func listen(ctx context.Context, address string) (listener net.Listener, caBundle []byte, err error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, nil, err
	}
	chain, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, nil, err
	}
	if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address); err != nil {
		return nil, nil, err
	}
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}), chain, nil
}
