package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	kubernetesDir       = "/etc/kubernetes/"
	manifestsDir        = kubernetesDir + "manifests/"
	kubeletKubeconfig   = kubernetesDir + "kubelet.conf"
	bootstrapKubeconfig = kubernetesDir + "bootstrap-kubelet.conf"
	adminKubeconfig     = kubernetesDir + "admin.conf"
	pkiDir              = kubernetesDir + "pki/"
	etcdDir             = "/var/lib/etcd"
)

// A workflow is kubeadm's init, join, upgrade apply or upgrade node.
type workflow struct {
	command string
	// options are those that it takes beside --config and --ignore-preflight-errors.
	options []string
	steps   []step
}

// A step is a real phase, or else a function.
type step struct {
	name string
	// phase is the arguments that select it.
	phase string
	run   func(context.Context, *setup) error
	// mastersOnly leaves the step out of a worker's join.
	mastersOnly bool
}

var (
	initWorkflow = workflow{"init", []string{"skip-token-print"}, []step{
		{name: "preflight", run: preflight},
		{name: "certs", phase: "certs all"},
		{name: "kubeconfig", phase: "kubeconfig all"},
		{name: "etcd", phase: "etcd local"},
		{name: "control-plane", phase: "control-plane all"},
		{name: "kubelet-start", phase: "kubelet-start"},
		{name: "wait", run: awaitControlPlane},
		{name: "upload-config", phase: "upload-config all"},
		{name: "mark-control-plane", phase: "mark-control-plane"},
		{name: "bootstrap-token", phase: "bootstrap-token --skip-token-print"},
		{name: "kubelet-finalize", phase: "kubelet-finalize all"},
		{name: "addon", run: applyAddons("init")},
	}}
	joinWorkflow = workflow{"join", nil, []step{
		{name: "preflight", run: preflight},
		{name: "prepare", phase: "control-plane-prepare all", mastersOnly: true},
		{name: "kubelet-start", phase: "kubelet-start"},
		{name: "etcd-add", run: joinEtcd, mastersOnly: true},
		{name: "bootstrap", run: awaitBootstrap},
		{name: "mark-control-plane", phase: "control-plane-join all", mastersOnly: true},
		{name: "wait", run: awaitControlPlane, mastersOnly: true},
	}}
)

func kubeadm(ctx context.Context, r release, args []string) error {
	options := parseFlags(args)
	switch args[0] {
	case "init":
		return initWorkflow.run(ctx, r, options)
	case "join":
		return joinWorkflow.run(ctx, r, options)
	case "upgrade":
		return upgrade(ctx, r, args[1], options)
	}
	return reset(ctx, options)
}

func (w workflow) run(ctx context.Context, r release, options flags) error {
	for name := range options {
		if name != "config" && name != "ignore-preflight-errors" && !slices.Contains(w.options, name) {
			return fmt.Errorf("the stand-in for kubeadm %s has no option --%s", w.command, name)
		}
	}
	s, err := readSetup(r, w.command, options)
	if err != nil {
		return err
	}
	for _, phase := range s.skipped {
		// The stand-in never runs the last two.
		if !slices.Contains([]string{"addon", "addon/coredns", "addon/kube-proxy", "show-join-command", "upload-certs"}, phase) {
			return fmt.Errorf("the stand-in for kubeadm cannot skip phase %s", phase)
		}
	}
	if err := s.kubeadm(ctx, "config validate").Run(); err != nil {
		return fmt.Errorf("kubeadm config validate: %w", err)
	}
	for _, step := range w.steps {
		if step.mastersOnly && !s.master {
			continue
		}
		if err := reach(w.point("before", step)); err != nil {
			return err
		}
		if step.run != nil {
			err = step.run(ctx, s)
		} else {
			err = s.kubeadm(ctx, w.command+" phase "+step.phase).Run()
		}
		if err != nil {
			return fmt.Errorf("error execution phase %s: %w", step.name, err)
		}
		if err := reach(w.point("after", step)); err != nil {
			return err
		}
	}
	return nil
}

func (w workflow) point(when string, s step) string {
	return strings.Fields(w.command)[0] + ":" + when + "-" + s.name
}

// kubeadm returns a command of the real one.
func (s *setup) kubeadm(ctx context.Context, args string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.release.program("kubeadm"), append(strings.Fields(args), "--config", s.file)...)
	if s.kubeconfig != "" && strings.HasPrefix(args, "upgrade ") {
		cmd.Args = append(cmd.Args, "--kubeconfig", s.kubeconfig)
	}
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), thrift...), os.Stdout, os.Stderr
	return cmd
}

// applyAddons heeds skipPhases, which kubeadm does not when it is asked for one phase.
func applyAddons(command string) func(context.Context, *setup) error {
	return func(ctx context.Context, s *setup) error {
		for _, addon := range []string{"coredns", "kube-proxy"} {
			if slices.Contains(s.skipped, "addon") || slices.Contains(s.skipped, "addon/"+addon) {
				continue
			}
			if err := s.kubeadm(ctx, command+" phase addon "+addon).Run(); err != nil {
				return err
			}
		}
		return nil
	}
}

func joinEtcd(ctx context.Context, s *setup) error {
	if s.release.is("1.33") {
		folder, err := os.MkdirTemp("", "etcd-join")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		if s, err = s.withNewerKubeadm(ctx, folder); err != nil {
			return err
		}
	}
	if !armed(learnerPoint) {
		return s.kubeadm(ctx, "join phase etcd-join").Run()
	}
	// kubeadm writes the manifest once it has added the learner, which cannot be promoted before it runs.
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	go func() {
		for ctx.Err() == nil && !exists(manifestsDir+"etcd.yaml") {
			time.Sleep(5 * time.Millisecond)
		}
		interrupt()
	}()
	if err := s.kubeadm(ctx, "join phase etcd-join").Run(); ctx.Err() == nil {
		return err
	}
	return reach(learnerPoint)
}

// withNewerKubeadm is for etcd-join, which 1.33 does not offer by itself. A patch in the folder keeps
// the image that 1.33 would have chosen.
func (s *setup) withNewerKubeadm(ctx context.Context, folder string) (*setup, error) {
	images, err := s.clusterImages(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(images, func(image string) bool { return strings.Contains(image, "/etcd:") })
	if i < 0 {
		return nil, fmt.Errorf("etcd is not among the images %q", images)
	}
	text, err := os.ReadFile(s.file)
	if err != nil {
		return nil, err
	}
	const kind = "kind: JoinConfiguration\n"
	kubeadms, _ := filepath.Glob(release("*").program("kubeadm")) // the pattern is well formed
	newer := &setup{release: release(filepath.Base(filepath.Dir(slices.Max(kubeadms)))), file: folder + "/join"}
	return newer, errors.Join(
		os.WriteFile(newer.file, []byte(strings.Replace(string(text), kind, kind+"patches: {directory: "+folder+"}\n", 1)), 0o600),
		os.WriteFile(folder+"/etcd.yaml", fmt.Appendf(nil, "spec: {containers: [{name: etcd, image: %q}]}", images[i]), 0o600))
}

// awaitBootstrap does the work of a phase that kubeadm does not offer by itself.
func awaitBootstrap(ctx context.Context, s *setup) error {
	defer os.Remove(bootstrapKubeconfig)
	return await(ctx, s.bootstrapTimeout, func() error {
		if !exists(kubeletKubeconfig) {
			return errors.New("the kubelet has not finished its TLS bootstrap")
		}
		if s.release.is("1.33") {
			return s.annotateSocket(ctx)
		}
		return nil
	})
}

// annotateSocket leaves on the Node what an upgrade looks for. Later versions keep that in a file.
func (s *setup) annotateSocket(ctx context.Context) error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	kube, err := client(kubeletKubeconfig)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"kubeadm.alpha.kubernetes.io/cri-socket": %q}}}`, cmp.Or(s.socket, "unix:///var/run/containerd/containerd.sock"))
	_, err = kube.CoreV1().Nodes().Patch(ctx, cmp.Or(s.node, strings.ToLower(hostname)), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func awaitControlPlane(ctx context.Context, s *setup) error {
	pods, err := readManifests(manifestsDir)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if err := checkImported(pod.container().Image); err != nil {
			return err
		}
	}
	return await(ctx, s.controlPlaneTimeout, func() (err error) {
		for _, pod := range pods {
			err = errors.Join(err, pod.probe())
		}
		return err
	})
}
