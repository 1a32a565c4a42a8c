package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsconfig "k8s.io/client-go/applyconfigurations/apps/v1"
	coreconfig "k8s.io/client-go/applyconfigurations/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
)

var kubeProxy = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-proxy"}

func kubeletVersion(node *corev1.Node) string {
	return strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v")
}

// AwaitKubelet waits for a heartbeat that is later than the call, since a Node stays ready for most of
// a minute after its kubelet has died.
func (m *Master) AwaitKubelet(ctx context.Context, limit time.Duration, name, version string, ready bool) error {
	var first *coordinationv1.Lease
	return Await(ctx, limit, func(ctx context.Context) error {
		lease, err := m.kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if first == nil {
			first = lease
		}
		if lease.Spec.RenewTime.Equal(first.Spec.RenewTime) {
			return errors.New("its kubelet does not report; see journalctl -u kubelet there")
		}
		var node corev1.Node
		if err := m.client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
			return err
		}
		// A distribution may add a suffix.
		if has := kubeletVersion(&node); has != version && !strings.HasPrefix(has, version+"-") && !strings.HasPrefix(has, version+"+") {
			return fmt.Errorf("its kubelet reports the version %s", has)
		} else if ready {
			return notReady(&node)
		}
		return nil
	})
}

// ControlPlaneReady returns why one of a master's static pods is not. With a stamp, they must have
// been restarted with it.
func (m *Master) ControlPlaneReady(ctx context.Context, node, stamp string) error {
	for _, component := range render.ControlPlane {
		pod, err := m.kube.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, component+"-"+node, metav1.GetOptions{})
		switch {
		case err != nil:
			return cause(err)
		case stamp != "" && pod.Annotations[render.RestartedAnnotation] != stamp:
			return fmt.Errorf("its kubelet has not restarted %s", component)
		case !podutil.IsPodReady(pod):
			return fmt.Errorf("its %s is not ready; its log is under /var/log/pods there", component)
		}
	}
	return nil
}

// deleteMirrors keeps kubeadm, which finds etcd by these pods, from turning to a host that has left.
func (m *Master) deleteMirrors(ctx context.Context, node string) error {
	return m.kube.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))},
		metav1.ListOptions{LabelSelector: "tier=control-plane,component in (" + strings.Join(render.ControlPlane, ",") + ")", FieldSelector: "spec.nodeName=" + node})
}

// Served returns the certificates that the master presents to a new connection.
func (m *Master) Served(ctx context.Context) (served []facts.Certificate, _ error) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	api := strings.TrimPrefix(m.Config.Host, "https://")
	host, _, _ := net.SplitHostPort(api)
	for _, port := range []struct {
		name, address string
		way           *http.Transport
	}{
		{facts.APIServerCertificate, api, m.api},
		{facts.EtcdCertificate, net.JoinHostPort(host, "2379"), m.etcd},
		{facts.EtcdPeerCertificate, net.JoinHostPort(host, "2380"), m.etcd},
	} {
		connection, err := port.way.DialContext(ctx, "tcp", port.address)
		if err != nil {
			return nil, err
		}
		own := port.way.TLSClientConfig
		secured := tls.Client(connection, &tls.Config{RootCAs: own.RootCAs, Certificates: own.Certificates, ServerName: host})
		err = secured.HandshakeContext(ctx)
		_ = secured.Close() // nothing was sent
		if err != nil {
			return nil, fmt.Errorf("%s: %w", port.address, err)
		}
		served = append(served, facts.Certificate{Name: port.name, Expires: secured.ConnectionState().PeerCertificates[0].NotAfter.UTC()})
	}
	return served, nil
}

// RestartKubeProxy rolls its pods, unless that was last done with the same stamp.
func (m *Master) RestartKubeProxy(ctx context.Context, stamp string) error {
	return m.Apply(ctx, appsconfig.DaemonSet(kubeProxy.Name, kubeProxy.Namespace).WithSpec(appsconfig.DaemonSetSpec().
		WithTemplate(coreconfig.PodTemplateSpec().WithAnnotations(map[string]string{render.RestartedAnnotation: stamp}))))
}
