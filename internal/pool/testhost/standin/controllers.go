package standin

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/sandbox/program"
)

const (
	berthProgram = "/testhost/shared/berth"
	// berthImage replaces whichever image a pod names, since a runtime finds programs by image.
	berthImage = "berth"
	// tokenSeconds is long because nothing renews a token.
	tokenSeconds int64 = 24 * 60 * 60
)

// controllers runs the pods of Berth's own image.
type controllers struct {
	node       *node
	connection *rest.Config
	runtime    *program.Runtime
	started    map[types.UID]controller
	// starts numbers the pods' addresses.
	starts int
}

type controller struct {
	*program.Pod
	address string
}

func newControllers(n *node, connection *rest.Config) (_ *controllers, err error) {
	c := &controllers{node: n, connection: connection, started: map[types.UID]controller{}}
	c.runtime, err = program.New(program.Options{
		Programs: map[string]string{berthImage: berthProgram}, PodsDir: kubeletDir + "pods", LogsDir: logsDir, WriteKubeconfig: c.writeKubeconfig,
	})
	return c, err
}

func isController(pod *corev1.Pod) bool {
	return pod.Namespace == install.Namespace && slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == specs.ControllerContainer })
}

// run starts a pod unless it has been.
func (c *controllers) run(ctx context.Context, pod *corev1.Pod) (program.Report, error) {
	running, found := c.started[pod.UID]
	if !found {
		if !exists(berthProgram) {
			return program.Report{}, fmt.Errorf("pod %s waits for the test to call SetBerth", pod.Name)
		}
		var err error
		running.address = c.nextAddress()
		if running.Pod, err = c.runtime.Start(ctx, placed(pod, running.address), func() {}); err != nil {
			return program.Report{}, err
		}
		c.started[pod.UID] = running
	}
	report := running.Report()
	report.IP = running.address
	return report, nil
}

// nextAddress takes from the range that the host at a.b.0.x has as local, which is a.b.x.0/24.
func (c *controllers) nextAddress() string {
	host := netip.MustParseAddr(c.node.address).As4()
	c.starts++
	return netip.AddrFrom4([4]byte{host[0], host[1], host[3], byte(c.starts%250 + 1)}).String()
}

// placed returns a pod that uses an address which other hosts can reach. A runtime's own are on loopback.
func placed(pod *corev1.Pod, address string) *corev1.Pod {
	pod = pod.DeepCopy()
	for c := range podutil.ContainerIter(&pod.Spec, podutil.Containers) {
		if c.Name != specs.ControllerContainer {
			continue
		}
		c.Image = berthImage
		for i, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "status.podIP" {
				c.Env[i] = corev1.EnvVar{Name: variable.Name, Value: address}
			}
		}
		if c.ReadinessProbe != nil && c.ReadinessProbe.HTTPGet != nil {
			c.ReadinessProbe.HTTPGet.Host = address
		}
	}
	return pod
}

// stop asks a deleted pod's processes to end, and reports whether none is left.
func (c *controllers) stop(pod *corev1.Pod) bool {
	running, found := c.started[pod.UID]
	if !found {
		return true
	}
	running.StopWithin(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))
	return podutil.IsPodPhaseTerminal(running.Report().Phase)
}

// keepOnly kills the processes of all other pods.
func (c *controllers) keepOnly(pods []corev1.Pod) {
	for uid, running := range c.started {
		if !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.UID == uid }) {
			running.Kill()
			delete(c.started, uid)
		}
	}
}

// writeKubeconfig leads a pod to the kubelet's API server, with a token of its service account.
func (c *controllers) writeKubeconfig(ctx context.Context, path string, pod *corev1.Pod) error {
	token, err := c.node.kube.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			ExpirationSeconds: new(tokenSeconds),
			BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("get a token: %w", err)
	}
	const name = "pod"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.connection.Host, CertificateAuthority: pkiDir + "ca.crt"}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: pod.Namespace}},
		CurrentContext: name,
	}, path)
}
