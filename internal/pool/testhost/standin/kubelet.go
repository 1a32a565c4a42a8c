package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/kubernetes/pkg/kubelet/certificate/bootstrap"
	"sigs.k8s.io/yaml"
)

const (
	kubeletDir  = "/var/lib/kubelet/"
	kubeletPort = 10250
	healthzPort = 10248

	requestTimeout = 10 * time.Second
	heartbeat      = 5 * time.Second
	podsPeriod     = time.Second
)

// kubelet runs until it is killed.
func kubelet(ctx context.Context, options flags) error {
	if options["config"] == "" || options["kubeconfig"] == "" {
		return errors.New("the kubelet's unit must give --config and --kubeconfig")
	}
	// A real one exits, and systemd starts it again.
	for !exists(options["config"]) {
		time.Sleep(time.Second)
	}
	var config struct{ StaticPodPath string }
	text, err := os.ReadFile(options["config"])
	if err := cmp.Or(err, yaml.Unmarshal(text, &config)); err != nil {
		return err
	}
	for _, address := range []string{fmt.Sprint("127.0.0.1:", healthzPort), fmt.Sprint(":", kubeletPort)} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		go func() {
			log.Print(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })))
		}()
	}
	go runStaticPods(config.StaticPodPath)

	n, err := newNode(options)
	if err != nil {
		return err
	}
	retry("get a client certificate", func() error {
		return bootstrap.LoadClientCert(ctx, options["kubeconfig"], options["bootstrap-kubeconfig"], kubeletDir+"pki", types.NodeName(n.wanted.Name))
	})
	connection, err := clientcmd.BuildConfigFromFlags("", options["kubeconfig"])
	if err != nil {
		return err
	}
	connection.Timeout, connection.QPS = requestTimeout, -1
	if n.kube, err = kubernetes.NewForConfig(connection); err != nil {
		return err
	}
	// Like a real one, it does not come back as a Node that was deleted until it is restarted.
	retry("register the node", func() error { return n.register(ctx) })
	go repeat(ctx, "report the node", heartbeat, n.report)

	p, err := newPods(n, connection, config.StaticPodPath)
	if err != nil {
		return err
	}
	repeat(ctx, "report pods", podsPeriod, p.sync)
	return nil
}

func retry(what string, try func() error) {
	for err := try(); err != nil; err = try() {
		log.Printf("%s: %v", what, err)
		time.Sleep(500 * time.Millisecond)
	}
}

func repeat(ctx context.Context, what string, period time.Duration, do func(context.Context) error) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := do(ctx); err != nil {
			log.Printf("%s: %v", what, err)
		}
	}, period)
}
