package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/berth-dev/berth/internal/controller/certs"
	"github.com/berth-dev/berth/internal/controller/metrics"
	"github.com/berth-dev/berth/internal/install"
)

// serve answers with TLS on a listener, and asks for a client's certificate if one is given. stop waits for the requests under way.
func (r *replica) serve(listener net.Listener, handler http.Handler, client *certs.Client, fail context.CancelCauseFunc) (stop func()) {
	// The API server drops an idle connection after 90 seconds. If this side did so first, a request could cross it.
	server := &http.Server{Handler: handler, ReadHeaderTimeout: usualTimeout, IdleTimeout: 2 * time.Minute}
	config := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return r.tlsConfig(client), nil }}
	go func() {
		if err := server.Serve(tls.NewListener(listener, config)); !errors.Is(err, http.ErrServerClosed) {
			fail(failure{fmt.Errorf("serve on %s: %w", listener.Addr(), err)})
		}
	}()
	return func() {
		grace := time.Second
		if r.Deployed {
			grace = usualTimeout // there is another replica to answer them
		}
		ctx, cancel := context.WithTimeout(context.Background(), grace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
}

// tlsConfig gives each connection the certificate and the profile of the moment.
func (r *replica) tlsConfig(client *certs.Client) *tls.Config {
	serving, set := r.serving(), r.certs.Current()
	config := &tls.Config{
		Certificates: []tls.Certificate{set.Server}, MinVersion: serving.MinVersion, CipherSuites: serving.CipherSuites,
		NextProtos: []string{"http/1.1"}, // the API server speaks nothing else to a Service
	}
	if client != nil {
		client.Ask(config, *set)
	}
	return config
}

// observe serves the metrics and the probes. A replica is ready whether or not a leader releases pods,
// since it can add the gate without one.
func (r *replica) observe() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+install.MetricsPath, metrics.Protect(r.kube, r.metrics.Handler()))
	mux.HandleFunc("GET "+install.HealthPath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	return mux
}
