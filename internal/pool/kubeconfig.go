package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
)

// Kubeconfig returns an administrator's, named after the pool. It needs a master's SSH, and no API.
func (p *Pool) Kubeconfig(ctx context.Context) (*kubeconfig.Config, error) {
	masters := p.masters()
	hosts, name := p.Gather(ctx, masters), p.file.Pool.Name
	if strangers := plan.Strangers(p.file.Pool, &facts.Pool{Hosts: hosts}); len(strangers) > 0 {
		return nil, fmt.Errorf("%s; check its host in the file", strangers[0])
	}
	failures := []error{errors.New("no control-plane node has a kubeconfig")}
	for _, m := range masters {
		host := hosts[m.Name]
		if !host.In(facts.Joined) || host.Membership.Pool != name {
			failures = append(failures, fmt.Errorf("%s: %s", m.Name, cmp.Or(host.Unreachable, "it has not joined this pool")))
			continue
		}
		admin, err := clientcmd.RESTConfigFromKubeConfig(host.Credentials.AdminConf)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: its admin.conf: %w", m.Name, err))
			continue
		}
		return &kubeconfig.Config{
			Clusters:       map[string]*kubeconfig.Cluster{name: {Server: admin.Host, CertificateAuthorityData: admin.CAData}},
			AuthInfos:      map[string]*kubeconfig.AuthInfo{name + "-admin": {ClientCertificateData: admin.CertData, ClientKeyData: admin.KeyData}},
			Contexts:       map[string]*kubeconfig.Context{name: {Cluster: name, AuthInfo: name + "-admin"}},
			CurrentContext: name,
		}, nil
	}
	return nil, cmp.Or(context.Cause(ctx), errors.Join(failures...))
}
