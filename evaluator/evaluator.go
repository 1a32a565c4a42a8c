// Package evaluator makes a program a sidecar evaluator: one that tells Berth what some pods cost.
//
// It speaks the protocol of KubeVirt's application-aware-quota (AAQ), so the program works there too.
package evaluator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluate"
)

const (
	// DefaultDir is where a sidecar container mounts the volume sockets-dir.
	DefaultDir = "/var/run/aaq-sockets"
	// DirVariable is the environment variable that gives Main another folder, such as a sandbox's.
	DirVariable = "BERTH_SOCKETS_DIR"
)

// A Func prices a pod. It may be called for several pods at once.
//
// It returns nil for a pod that it does not price. Any other list, even an empty one, is added to those
// of other evaluators and replaces the pod's ordinary price, "pods" included. After an error or a
// panic the pod waits, with the message as its reason, and is asked about again.
type Func func(ctx context.Context, request Request) (corev1.ResourceList, error)

// Main serves a Func until the process is signalled, in DefaultDir or the folder in DirVariable. If it
// cannot, it prints the cause and exits.
func Main(price Func) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := Serve(ctx, cmp.Or(os.Getenv(DirVariable), DefaultDir), price)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// Serve answers on a new socket in a folder until the context ends, and then removes the socket.
func Serve(ctx context.Context, dir string, price Func) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(dir, "sidecar-"+rand.Text()[:6]+".sock"))
	if err != nil {
		return fmt.Errorf("%w; mount the volume sockets-dir at %s, or set %s to a folder with a short path", err, DefaultDir, DirVariable)
	}
	// A request has a whole namespace in it, which soon passes gRPC's default of 4 MiB.
	server := grpc.NewServer(grpc.MaxRecvMsgSize(math.MaxInt32))
	evaluate.RegisterPodUsageServer(server, service{price: price})
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}
