package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// Renew gives the masters new certificates, also after the old ones have expired.
func (p *Pool) Renew(ctx context.Context, options Options) (Result, error) {
	return (&work{Pool: p, Options: options, decide: func(seen *facts.Pool) *plan.Plan { return plan.Renew(p.file.Pool, seen) }}).do(ctx)
}

// sign runs the kubeadm that a master has, whatever version the file asks for.
func (r *runner) sign(ctx context.Context, master *render.Node, script, subject string) ([]byte, error) {
	host := r.seen.Hosts[master.Name]
	version := cmp.Or(host.Installed[supply.Kubernetes], host.ControlPlane)
	return r.kubeadm(ctx, master, version, script, map[string]string{"subject": subject, "configuration": r.plan.Pool.CertificatesConfiguration(master, version, pkiFolder)})
}

func (r *runner) renewMaster(ctx context.Context, n *render.Node) error {
	_, err := r.sign(ctx, n, `write "$state/pending/`+facts.PendingCertificates+`" ""
run_kubeadm "$configuration" certs renew all`, "")
	return err
}

const (
	kubeletPKI     = "/var/lib/kubelet/pki"
	kubeletCurrent = kubeletPKI + "/kubelet-client-current.pem"
	// The files are as the kubelet's own rotation leaves them, which so goes on.
	kubeletScript = `write "$file" "$pair"
ln -sfn "$file" "$current"
write /etc/kubernetes/kubelet.conf "$kubeconfig"
` + startScript
)

// renewKubelet is for one that was off for too long: with an expired certificate, it cannot ask for another.
func (r *runner) renewKubelet(ctx context.Context, n, signer *render.Node) error {
	output, err := r.sign(ctx, signer, `ask_kubeadm "$configuration" kubeconfig user --org system:nodes --client-name "system:node:$subject"`, n.Name)
	if err != nil {
		return fmt.Errorf("signing on %s: %w", signer.Name, err)
	}
	_, signed, err := userOf(output)
	if err != nil {
		return fmt.Errorf("kubeadm's output on %s: %w", signer.Name, err)
	}
	files, err := r.readFiles(ctx, n.Name, kubernetesFolder, []string{"kubelet.conf"})
	if err != nil {
		return err
	}
	config, user, err := userOf(files["kubelet.conf"])
	if err != nil {
		return fmt.Errorf("its kubelet.conf: %w", err)
	}
	*user = kubeconfig.AuthInfo{ClientCertificate: kubeletCurrent, ClientKey: kubeletCurrent}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	return r.script(ctx, n, kubeletScript, map[string]string{"current": kubeletCurrent, "kubeconfig": string(text),
		"file": kubeletPKI + time.Now().Format("/kubelet-client-2006-01-02-15-04-05.pem"), "pair": string(signed.ClientCertificateData) + string(signed.ClientKeyData)})
}

func userOf(text []byte) (*kubeconfig.Config, *kubeconfig.AuthInfo, error) {
	config, err := clientcmd.Load(text)
	if err != nil {
		return nil, nil, err
	}
	if current := config.Contexts[config.CurrentContext]; current != nil && config.AuthInfos[current.AuthInfo] != nil {
		return config, config.AuthInfos[current.AuthInfo], nil
	}
	return nil, nil, errors.New("it has no current user")
}
