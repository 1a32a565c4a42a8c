package sandbox

import (
	"context"
	"errors"
	"net"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
)

func (s *Sandbox) serviceAccountKey() string { return s.path("credentials", "service-accounts.key") }

func (s *Sandbox) spawnKubernetes(name string, args ...string) error {
	if s.options.EmulatedVersion != "" {
		args = append(args, "--emulated-version="+s.options.EmulatedVersion)
	}
	if s.options.NoDRA {
		args = append(args, "--feature-gates=DynamicResourceAllocation=false,DRAAdminAccess=false,DRAPrioritizedList=false,"+
			"DRAResourceClaimDeviceStatus=false,DRASchedulerFilterTimeout=false")
		if name == APIServer {
			args = append(args, "--runtime-config=resource.k8s.io/v1=false")
		}
	}
	if s.options.PodGroups {
		args = append(args, "--feature-gates=GenericWorkload=true")
		if name == APIServer {
			args = append(args, "--runtime-config=scheduling.k8s.io/v1beta1=true")
		}
	}
	return s.spawn(name, args...)
}

// startAPIServer starts etcd and the API server, and returns how each user connects. All keys but
// that of service accounts are new at each start.
func (s *Sandbox) startAPIServer(ctx context.Context) (map[string]*rest.Config, error) {
	var addresses [3]string
	for i := range addresses {
		var err error
		if addresses[i], err = ReserveAddress(s.life); err != nil {
			return nil, err
		}
	}
	etcdURL, peerURL, address := "https://"+addresses[0], "https://"+addresses[1], addresses[2]
	_, port, splitErr := net.SplitHostPort(address)
	etcd, etcdErr := s.newKeyPair(Etcd)
	serving, servingErr := s.newKeyPair(APIServer)
	_, _, keyErr := keyutil.LoadOrGenerateKeyFile(s.serviceAccountKey())
	admission, admissionErr := s.writeAdmissionConfig()
	if err := errors.Join(splitErr, etcdErr, servingErr, keyErr, admissionErr); err != nil {
		return nil, err
	}
	tokenFile := s.path("credentials", "tokens.csv")
	users, err := newUsers(tokenFile, address, serving)
	if err != nil {
		return nil, err
	}

	if err := s.spawn(Etcd,
		"--data-dir="+s.path("etcd"), "--log-level=warn",
		// The data survives any crash but that of the machine, and the disk does not set the pace.
		"--unsafe-no-fsync",
		// One member has nobody to wait for.
		"--heartbeat-interval=20", "--election-timeout=100",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--cert-file="+etcd.cert, "--key-file="+etcd.key, "--trusted-ca-file="+etcd.cert, "--client-cert-auth",
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
		"--peer-cert-file="+etcd.cert, "--peer-key-file="+etcd.key, "--peer-trusted-ca-file="+etcd.cert, "--peer-client-cert-auth",
	); err != nil {
		return nil, err
	}
	if err := await(ctx, Etcd, func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addresses[0])
		if err != nil {
			return err
		}
		return conn.Close()
	}); err != nil {
		return nil, err
	}

	if err := s.connect(users[adminUser]); err != nil {
		return nil, err
	}
	flags, err := s.startPrograms(ctx, address)
	if err != nil {
		return nil, err
	}
	for _, plugin := range s.options.AdmissionPlugins {
		flags = append(flags, "--enable-admission-plugins="+plugin)
	}
	if err := s.spawnKubernetes(APIServer, append(flags,
		"--etcd-servers="+etcdURL, "--etcd-cafile="+etcd.cert, "--etcd-certfile="+etcd.cert, "--etcd-keyfile="+etcd.key,
		"--bind-address="+loopback, "--advertise-address="+loopback, "--secure-port="+port,
		// A loopback address cannot be the endpoint of the kubernetes Service.
		"--endpoint-reconciler-type=none",
		"--tls-cert-file="+serving.cert, "--tls-private-key-file="+serving.key,
		"--anonymous-auth=false", "--token-auth-file="+tokenFile, "--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+s.serviceAccountKey(), "--service-account-signing-key-file="+s.serviceAccountKey(),
		"--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged", "--admission-control-config-file="+admission,
	)...); err != nil {
		return nil, err
	}
	return users, await(ctx, APIServer, func() error {
		return s.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// startControllers starts the controller manager, the scheduler and the simulated nodes.
func (s *Sandbox) startControllers(ctx context.Context, users map[string]*rest.Config) error {
	start := func(name, user string, args ...string) error {
		kubeconfig := s.path("credentials", name+".kubeconfig")
		if err := writeKubeconfig(kubeconfig, users[user]); err != nil {
			return err
		}
		return s.spawnKubernetes(name, append(args,
			"--kubeconfig="+kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000")...)
	}
	if err := errors.Join(
		start(ControllerManager, user.KubeControllerManager,
			"--use-service-account-credentials", "--service-account-private-key-file="+s.serviceAccountKey(),
			// The default is under /usr, where the controller manager would try to create it.
			"--flex-volume-plugin-dir="+s.path("flexvolume")),
		start(Scheduler, user.KubeScheduler),
		s.startNodes(ctx),
	); err != nil {
		return err
	}

	return errors.Join(s.awaitNodes(ctx), s.awaitServiceAccount(ctx, metav1.NamespaceDefault))
}

func (s *Sandbox) awaitServiceAccount(ctx context.Context, namespace string) error {
	return await(ctx, "the default service account of "+namespace, func() error {
		_, err := s.Kube.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// CreateNamespace returns once the namespace can take pods.
func (s *Sandbox) CreateNamespace(ctx context.Context, name string, labels map[string]string) error {
	if err := s.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}); err != nil {
		return err
	}
	return s.awaitServiceAccount(ctx, name)
}
