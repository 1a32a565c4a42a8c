package program

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/probe"
)

// A Proxy plays kube-proxy for a client that speaks HTTP CONNECT: it joins each connection for a
// Service's cluster IP to one of its ready pods, and refuses all others. It goes by pods, since an
// EndpointSlice cannot hold a loopback address.
type Proxy struct {
	Runtime *Runtime
	Kube    kubernetes.Interface
}

func (p Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		http.Error(w, "only CONNECT is served", http.StatusMethodNotAllowed)
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer client.Close()
	pod, err := p.dial(r.Context(), r.RequestURI)
	if err != nil {
		// The API server passes on only the status line, so the cause goes there.
		fmt.Fprintf(client, "HTTP/1.1 %d %v\r\n\r\n", http.StatusServiceUnavailable, err)
		return
	}
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	// However one side ends, the other is closed.
	go func() {
		defer pod.Close()
		_, _ = io.Copy(pod, buffered)
	}()
	_, _ = io.Copy(client, pod)
}

func (p Proxy) dial(ctx context.Context, destination string) (net.Conn, error) {
	service, port, err := p.service(ctx, destination)
	if err != nil {
		return nil, err
	}
	pods, err := p.Kube.CoreV1().Pods(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(service.Spec.Selector)})
	if err != nil {
		return nil, err
	}
	var backends []netip.AddrPort
	for _, pod := range pods.Items {
		address, running := p.Runtime.addressOf(pod.UID)
		number, found := targetPort(&pod, port.TargetPort)
		if running && found && pod.DeletionTimestamp == nil && (podutil.IsPodReady(&pod) || service.Spec.PublishNotReadyAddresses) {
			backends = append(backends, netip.AddrPortFrom(address, number))
		}
	}
	if len(backends) == 0 {
		return nil, fmt.Errorf("service %s/%s has no ready pod that runs a program on port %s", service.Namespace, service.Name, &port.TargetPort)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", backends[rand.N(len(backends))].String())
}

func (p Proxy) service(ctx context.Context, destination string) (*corev1.Service, *corev1.ServicePort, error) {
	address, err := netip.ParseAddrPort(destination)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is not the address of a service", destination)
	}
	services, err := p.Kube.CoreV1().Services(metav1.NamespaceAll).List(ctx,
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.clusterIP", address.Addr().String()).String()})
	if err != nil {
		return nil, nil, err
	}
	for _, service := range services.Items {
		i := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			return port.Protocol == corev1.ProtocolTCP && port.Port == int32(address.Port())
		})
		if i >= 0 && len(service.Spec.Selector) > 0 {
			return &service, &service.Spec.Ports[i], nil
		}
	}
	return nil, nil, fmt.Errorf("no service that selects pods is at %s", destination)
}

func targetPort(pod *corev1.Pod, port intstr.IntOrString) (_ uint16, found bool) {
	for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		if number, err := probe.ResolveContainerPort(port, c); err == nil {
			return uint16(number), true
		}
	}
	return 0, false
}
