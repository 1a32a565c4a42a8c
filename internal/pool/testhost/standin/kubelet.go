package standin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/certificate"
	"k8s.io/kubernetes/pkg/kubelet/certificate/bootstrap"
	"sigs.k8s.io/yaml"
)

const (
	kubeletDir    = "/var/lib/kubelet/"
	kubeletPKIDir = kubeletDir + "pki"
	// kubeletState has the process's ID, and what systemctl is to say of it.
	kubeletState = "/run/testhost/kubelet"

	kubeletPort = 10250
	healthzPort = 10248

	requestTimeout = 10 * time.Second
	heartbeat      = 2 * time.Second
	podsPeriod     = time.Second
)

// kubelet runs until it is killed.
func kubelet(ctx context.Context, r release, options flags) error {
	if options["config"] == "" || options["kubeconfig"] == "" {
		return errors.New("the kubelet's unit must give --config and --kubeconfig")
	}
	// A real one exits, and systemd starts it again.
	for said := ""; ; time.Sleep(time.Second) {
		obstacle := checkStart(options)
		if obstacle == nil {
			break
		}
		if obstacle.Error() != said {
			said = obstacle.Error()
			log.Print("failed to run Kubelet: ", said)
		}
		if err := setKubeletState("activating"); err != nil {
			return err
		}
	}
	var config struct{ StaticPodPath string }
	text, err := os.ReadFile(options["config"])
	if err := cmp.Or(err, yaml.Unmarshal(text, &config)); err != nil {
		return err
	}
	// A real kubelet has its port on every address of the host. Here those include the pods' addresses, since
	// pods have no network of their own, and Berth's replicas listen on the same port.
	for _, port := range []int{healthzPort, kubeletPort} {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return err
		}
		go func() {
			log.Print(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })))
		}()
	}
	n, err := newNode(r, options)
	if err != nil {
		return err
	}
	if err := setKubeletState("active"); err != nil {
		return err
	}
	log.Printf("started kubelet v%s", r)
	go runStaticPods(config.StaticPodPath, n.wanted.Name)

	retry("get a client certificate", func() error {
		return bootstrap.LoadClientCert(ctx, options["kubeconfig"], options["bootstrap-kubeconfig"], kubeletPKIDir, types.NodeName(n.wanted.Name))
	})
	connection, err := connect(options["kubeconfig"])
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

// checkStart returns what would make a real kubelet exit at once.
func checkStart(options flags) error {
	if _, err := os.Stat(options["config"]); err != nil || exists(options["bootstrap-kubeconfig"]) {
		return err
	}
	connection, err := clientcmd.BuildConfigFromFlags("", options["kubeconfig"])
	if err == nil {
		err = rest.LoadTLSFiles(connection)
	}
	var pair tls.Certificate
	if err == nil {
		pair, err = tls.X509KeyPair(connection.CertData, connection.KeyData)
	}
	if err == nil && time.Now().After(pair.Leaf.NotAfter) {
		err = fmt.Errorf("part of the existing bootstrap client certificate in %s is expired: %v", options["kubeconfig"], pair.Leaf.NotAfter)
	}
	if err != nil {
		return fmt.Errorf("%w; unable to load bootstrap kubeconfig %s", err, options["bootstrap-kubeconfig"])
	}
	return nil
}

// connect uses kubelet-client-current.pem, as a kubelet does that rotates its certificate. The one in
// the kubeconfig only serves to make that file if there is none.
func connect(kubeconfig string) (*rest.Config, error) {
	connection, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	store, err := certificate.NewFileStore("kubelet-client", kubeletPKIDir, kubeletPKIDir, "", "")
	if err := cmp.Or(err, rest.LoadTLSFiles(connection)); err != nil {
		return nil, err
	}
	if !exists(store.CurrentPath()) {
		if _, err := store.Update(connection.CertData, connection.KeyData); err != nil {
			return nil, err
		}
	}
	// It is read once, so a new one takes a restart.
	current, err := os.ReadFile(store.CurrentPath())
	connection.CertFile, connection.KeyFile, connection.CertData, connection.KeyData = "", "", current, current
	return connection, err
}

func setKubeletState(state string) error {
	if err := os.WriteFile(kubeletState+".new", fmt.Appendln(nil, os.Getpid(), state), 0o644); err != nil {
		return err
	}
	return os.Rename(kubeletState+".new", kubeletState)
}

func hasKubeletState(pid int) bool {
	state, _ := os.ReadFile(kubeletState) // no kubelet may have run yet
	return strings.HasPrefix(string(state), fmt.Sprint(pid, " "))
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
