package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-dev/berth/evaluator"
	"github.com/berth-dev/berth/internal/cli"
	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/packaging/version"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/controlplane"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

var servers = flag.String("servers", "", "a folder with the servers of another Kubernetes, such as 1.34")

// Two releases of Berth. Each is the name of a program and of its image.
const (
	berth     = "berth"
	nextBerth = "next-berth"
)

// programs has what the test binary is under other names. A sandbox runs each as the image of that name.
var programs = map[string]func(){
	berth:     berthAt("v1.0.0"),
	nextBerth: berthAt("v1.1.0"),
	"crashes": func() { os.Exit(3) },
	"doubles-cpu": func() {
		evaluator.Main(func(_ context.Context, request evaluator.Request) (corev1.ResourceList, error) {
			cpu := request.Pod.Spec.Containers[0].Resources.Requests.Cpu()
			cpu.Mul(2)
			return corev1.ResourceList{corev1.ResourceCPU: *cpu}, nil
		})
	},
}

func berthAt(release string) func() {
	return func() {
		version.Override = release
		var timers controller.Timers
		data, err := os.ReadFile(filepath.Join(filepath.Dir(os.Args[0]), timersFile))
		if err := errors.Join(err, json.Unmarshal(data, &timers)); err != nil {
			panic(err)
		}
		os.Exit(cli.MainWith(timers))
	}
}

// timersFile lies beside a world's links to the test binary, since a pod inherits no variables.
const timersFile = "timers.json"

// Shorter than the defaults, for tests that would otherwise wait for them and are about something else.
const (
	// shortWriteTimeout is as long as the API server waits for a webhook.
	shortWriteTimeout = 10 * time.Second
	// shortDrainTime is not for a test that lets no request fail while a replica stops.
	shortDrainTime = time.Second
)

func TestMain(m *testing.M) {
	if program := programs[filepath.Base(os.Args[0])]; program != nil {
		program()
		return
	}
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	// Each test has a control plane of its own, and mostly waits.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

// A world is one test on a bare sandbox of its own, where Berth's pods are real processes.
type world struct {
	verify.T
	*sandbox.Sandbox
	dir string
}

// newWorld offers only what a release of Kubernetes does, if one is given. Berth has its default timers.
func newWorld(t testing.TB, emulated string) *world {
	return newWorldWith(t, emulated, controller.Timers{})
}

func newWorldWith(t testing.TB, emulated string, timers controller.Timers) *world {
	// t.TempDir's path is too long for a socket.
	dir, err := os.MkdirTemp("", "berth-") //nolint:usetesting
	w := &world{T: verify.T{TB: t}, dir: dir}
	w.Must(err)
	options, err := controlplane.Options(sandbox.Options{Dir: dir, Bare: true, Servers: *servers, Programs: map[string]string{}})
	w.Must(err)
	if *servers == "" {
		options.EmulatedVersion = emulated
	}
	self, err := os.Executable()
	w.Must(err)
	w.Must(os.Mkdir(w.programPath(""), 0o700))
	for name := range programs {
		options.Programs[name] = w.programPath(name)
		w.Must(os.Symlink(self, w.programPath(name)))
	}
	data, err := json.Marshal(timers)
	w.Must(err)
	w.Must(os.WriteFile(w.programPath(timersFile), data, 0o600))
	w.Sandbox, err = sandbox.Start(t.Context(), options)
	w.Must(err)
	t.Cleanup(func() {
		w.Stop()
		if t.Failed() {
			t.Log("The logs are in", filepath.Join(dir, "logs"))
		} else {
			w.Must(os.RemoveAll(dir))
		}
	})
	return w
}

func (w *world) programPath(name string) string { return filepath.Join(w.dir, "bin", name) }

// command makes one of the programs, kubectl, or another on the PATH, talk to the sandbox.
func (w *world) command(program string, args ...string) *exec.Cmd {
	if programs[program] != nil {
		program = w.programPath(program)
	}
	cmd := exec.CommandContext(w.Context(), program, args...)
	if program == "kubectl" {
		cmd = controlplane.Kubectl(w.Context(), args...)
	}
	cmd.Env = append(os.Environ(), "KUBECONFIG="+w.Kubeconfig(), "HOME="+w.dir)
	return cmd
}

func (w *world) try(program string, args ...string) (string, error) {
	output, err := w.command(program, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// run returns the output of a command that must succeed.
func (w *world) run(program string, args ...string) string {
	w.Helper()
	output, err := w.try(program, args...)
	w.Must(err)
	return output
}

// fails returns the output of a command that must fail.
func (w *world) fails(program string, args ...string) string {
	w.Helper()
	output, err := w.try(program, args...)
	if err == nil {
		w.Fatalf("%s %s succeeded:\n%s", program, strings.Join(args, " "), output)
	}
	return output
}

func (w *world) install(args ...string) string {
	w.Helper()
	return w.run(berth, append([]string{"install", "--image", berth, "--timeout=3m"}, args...)...)
}
