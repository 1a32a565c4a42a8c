package controller

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"

	"k8s.io/klog/v2"
)

// servePprof serves Go's profiles on a port of the loopback address, which `kubectl port-forward` reaches and no other pod does.
func servePprof(ctx context.Context, port int) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("serve pprof: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: usualTimeout}
	go func() { klog.InfoS("No longer serving pprof", "cause", server.Serve(listener)) }()
	return func() { _ = server.Close() }, nil
}
