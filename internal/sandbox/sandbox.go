// Package sandbox runs a real Kubernetes control plane on loopback, with simulated nodes, to try
// Berth on and to test it against.
//
// Each server is a child process of a program that calls component.Dispatch.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/sandbox/program"
)

// Notice says what is not real. Whatever starts a sandbox for a person shows it.
const Notice = "The control plane is real. The nodes are simulated, as are their GPUs: no container runs."

const startTimeout = 3 * time.Minute

// Options is what Start needs.
type Options struct {
	// Dir holds the data, keys and logs. It is made if it is missing.
	Dir    string
	Gating install.Gating
	// SocketsDir is where the controller looks for sidecar evaluators. The default is sockets in Dir.
	SocketsDir string
	// Bare leaves out Berth and its CRDs.
	Bare bool
	// Executable is the program that holds the servers. The default is the running one.
	Executable string
	// Env has variables for the servers, as NAME=value, beside those of this process.
	Env []string
	// EmulatedVersion, such as 1.34, has the servers offer only what that release does.
	EmulatedVersion string
	// NoDRA turns DRA off, which only an EmulatedVersion of 1.34 allows.
	NoDRA bool
	// PodGroups turns on Kubernetes' own gang scheduling, which is off by default.
	PodGroups bool
	// AdmissionPlugins has those that the API server runs beside its default ones.
	AdmissionPlugins []string
	// Servers is a folder whose kube-apiserver, kube-controller-manager and kube-scheduler replace those
	// of Executable.
	Servers string
	// Programs holds the local program that is an image's entrypoint, by image. Containers of that image
	// run as processes of it, with no isolation.
	Programs map[string]string
}

// A Sandbox is a running control plane. Its clients are an administrator's.
type Sandbox struct {
	Config *rest.Config
	Kube   kubernetes.Interface
	Client client.WithWatch
	// Gating is the way of gating that was chosen, unless the sandbox is bare.
	Gating install.Gating
	// MetricsURL is that of Berth's controller, unless the sandbox is bare. It takes the bearer token of Config.
	MetricsURL string

	options Options
	lock    *flock.Flock
	// servers has the paths of those that Executable does not provide, by name.
	servers map[string]string
	// processes has the latest of each server.
	processes map[string]*process
	// programs is nil without Programs.
	programs *program.Runtime
	// life ends at Stop, or with the cause when a server exits.
	life  context.Context
	end   context.CancelCauseFunc
	parts sync.WaitGroup
}

// Start returns when everything is ready and Kubeconfig is written. The context bounds only the start.
func Start(ctx context.Context, options Options) (_ *Sandbox, err error) {
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	if options.Executable == "" {
		if options.Executable, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	if options.SocketsDir, err = filepath.Abs(cmp.Or(options.SocketsDir, filepath.Join(options.Dir, "sockets"))); err != nil {
		return nil, err
	}
	if options.Programs, err = findPrograms(options.Programs); err != nil {
		return nil, err
	}
	s := &Sandbox{options: options, processes: map[string]*process{}}
	if s.servers, err = findServers(options.Servers); err != nil {
		return nil, err
	}
	if err := s.claimDir(); err != nil {
		return nil, err
	}
	s.life, s.end = context.WithCancelCause(context.WithoutCancel(ctx))

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	if err := s.start(ctx); err != nil {
		if cause := context.Cause(s.life); cause != nil {
			err = cause
		}
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Temporary calls a function with a sandbox, and leaves nothing behind but the logs of a failure.
func Temporary(ctx context.Context, options Options, use func(*Sandbox) error) (err error) {
	if options.Dir, err = os.MkdirTemp("", "berth-sandbox-"); err != nil {
		return err
	}
	s, err := Start(ctx, options)
	if err == nil {
		err = errors.Join(use(s), context.Cause(s.life))
		s.Stop()
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, filepath.Join(options.Dir, "logs"))
	}
	return errors.Join(err, os.RemoveAll(options.Dir))
}

func (s *Sandbox) path(elements ...string) string {
	return filepath.Join(s.options.Dir, filepath.Join(elements...))
}

// Kubeconfig returns the path of the administrator's kubeconfig.
func (s *Sandbox) Kubeconfig() string { return s.path("kubeconfig") }

// SocketsDir returns the folder in which sidecar evaluators must listen.
func (s *Sandbox) SocketsDir() string { return s.options.SocketsDir }

func (s *Sandbox) claimDir() error {
	for _, dir := range []string{s.path("credentials"), s.path("logs"), s.SocketsDir()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	s.lock = flock.New(s.path("lock"))
	if locked, err := s.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("another sandbox is running in %s; stop it, or choose another folder", s.options.Dir)
	}
	return nil
}

func (s *Sandbox) start(ctx context.Context) (err error) {
	// One left by a sandbox that was killed would say that this one is ready.
	if err := s.removeKubeconfig(); err != nil {
		return err
	}
	users, err := s.startAPIServer(ctx)
	if err != nil {
		return err
	}
	if s.Client, err = install.NewClient(s.Config); err != nil {
		return err
	}
	if !s.options.Bare {
		if err := s.startBerth(ctx); err != nil {
			return err
		}
	}
	if err := s.startControllers(ctx, users); err != nil {
		return err
	}
	if !s.options.Bare {
		if err := s.AwaitBerth(ctx); err != nil {
			return err
		}
	}
	return writeKubeconfig(s.Kubeconfig(), s.Config)
}

func (s *Sandbox) connect(config *rest.Config) (err error) {
	s.Config = config
	protobuf := rest.CopyConfig(config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	s.Kube, err = kubernetes.NewForConfig(protobuf)
	return err
}

// Wait returns nil when the context ends, or the cause if a server exits first.
func (s *Sandbox) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.life.Done():
		return context.Cause(s.life)
	}
}

// Stop ends every server and keeps the data.
func (s *Sandbox) Stop() {
	s.end(nil)
	s.parts.Wait()
	// Neither can fail in a way that the next start does not mend.
	_ = s.removeKubeconfig()
	_ = s.lock.Unlock()
}

// removeKubeconfig refuses to touch one that no sandbox wrote.
func (s *Sandbox) removeKubeconfig() error {
	if _, err := os.Stat(s.Kubeconfig()); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if !isSandboxKubeconfig(s.Kubeconfig()) {
		return fmt.Errorf("%s is not a sandbox's kubeconfig; move it, or choose another folder", s.Kubeconfig())
	}
	return os.Remove(s.Kubeconfig())
}
