package standin

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/probe"
	httpprobe "k8s.io/kubernetes/pkg/probe/http"
	"sigs.k8s.io/yaml"
)

const (
	podsDir = "/run/testhost/pods/"

	restartDelay = 2 * time.Second
	stopGrace    = 5 * time.Second
	probeTimeout = 5 * time.Second
)

// tuning goes before a manifest's own flags, which so have the last word.
var tuning = map[string][]string{
	// Several members share a few busy cores.
	"etcd":                    {"--heartbeat-interval=300", "--election-timeout=3000"},
	"kube-controller-manager": {"--leader-elect-lease-duration=20s", "--leader-elect-renew-deadline=15s"},
	"kube-scheduler":          {"--leader-elect-lease-duration=20s", "--leader-elect-renew-deadline=15s"},
	// No kube-proxy makes a Service's own address work.
	"kube-apiserver": {"--enable-aggregator-routing=true"},
}

var prober = httpprobe.New(false)

// A staticPod is a manifest with one container.
type staticPod struct {
	*corev1.Pod
	// revision is the digest of the file.
	revision string
}

// readManifests returns the good ones, also with an error.
func readManifests(dir string) (pods []staticPod, failures error) {
	entries, _ := os.ReadDir(dir) // a worker may have no such folder
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		pod := staticPod{new(corev1.Pod), fmt.Sprintf("%.16x", sha256.Sum256(text))}
		if err = cmp.Or(err, yaml.Unmarshal(text, pod.Pod)); err == nil && (len(pod.Spec.Containers) != 1 || len(pod.container().Command) == 0) {
			err = errors.New("the stand-in needs one container, with a command")
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("manifest %s: %w", entry.Name(), err))
			continue
		}
		pods = append(pods, pod)
	}
	return pods, failures
}

func (p staticPod) container() *corev1.Container { return &p.Spec.Containers[0] }

func (p staticPod) daemon() daemon { return daemon(podsDir + p.Name) }

func (p staticPod) command() *exec.Cmd {
	c := p.container()
	name := filepath.Base(c.Command[0])
	args := slices.Concat(tuning[name], c.Command[1:], c.Args)
	cmd := exec.Command(programsDir+name, args...)
	if name == "etcd" {
		cmd = exec.Command(self, append([]string{marker, name}, args...)...)
	}
	cmd.Env = []string{hostPath}
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	return cmd
}

// probe returns nil if the pod is ready.
func (p staticPod) probe() error {
	if !p.daemon().running() {
		return fmt.Errorf("%s is not running", p.Name)
	}
	spec := cmp.Or(p.container().ReadinessProbe, p.container().LivenessProbe)
	if spec == nil || spec.HTTPGet == nil {
		return nil
	}
	request, err := httpprobe.NewRequestForHTTPGetAction(spec.HTTPGet, p.container(), "127.0.0.1", "probe")
	if err != nil {
		return err
	}
	result, output, err := prober.Probe(request, probeTimeout)
	if err == nil && result == probe.Failure {
		err = fmt.Errorf("%s is not healthy: %s", p.Name, output)
	}
	return err
}

// runStaticPods keeps a process for each manifest, and never returns. It adopts those of an earlier kubelet.
func runStaticPods(dir string) {
	started := map[string]time.Time{}
	for ; ; time.Sleep(250 * time.Millisecond) {
		pods, err := readManifests(dir)
		if err != nil {
			log.Print(err)
		}
		records, _ := filepath.Glob(podsDir + "*") // the pattern is well formed
		for _, record := range records {
			_, revision, _ := daemon(record).find()
			if !slices.ContainsFunc(pods, func(p staticPod) bool { return p.revision == revision }) {
				log.Print("stopping ", filepath.Base(record))
				daemon(record).stop(stopGrace)
			}
		}
		for _, pod := range pods {
			if pod.daemon().running() || time.Since(started[pod.Name]) < restartDelay || !daemon(unitsDir+"containerd").running() {
				continue
			}
			log.Print("starting ", pod.Name)
			started[pod.Name] = time.Now()
			if _, err := pod.daemon().start(pod.command(), pod.revision); err != nil {
				log.Print(err)
			}
		}
	}
}
