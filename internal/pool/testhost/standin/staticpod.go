package standin

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/probe"
	httpprobe "k8s.io/kubernetes/pkg/probe/http"
	"k8s.io/utils/dump"
	"sigs.k8s.io/yaml"
)

const (
	podsDir    = "/run/testhost/pods/"
	podLogsDir = "/var/log/pods/"

	restartDelay = 2 * time.Second
	stopGrace    = 5 * time.Second
	probeTimeout = 5 * time.Second
	probePeriod  = 5 * time.Second
)

// tuning goes before a manifest's own flags, which so have the last word.
var tuning = map[string][]string{
	// Several members share a few busy cores.
	"etcd": {"--heartbeat-interval=300", "--election-timeout=3000"},
	// Its limit on requests would slow its start, and it would take five seconds to taint a Node.
	"kube-controller-manager": {"--leader-elect-lease-duration=16s", "--leader-elect-renew-deadline=15s", "--kube-api-qps=200", "--kube-api-burst=300", "--node-monitor-period=2s"},
	"kube-scheduler":          {"--leader-elect-lease-duration=16s", "--leader-elect-renew-deadline=15s"},
	// No kube-proxy makes a Service's own address work.
	"kube-apiserver": {"--enable-aggregator-routing=true"},
}

// oldEtcdFlags renames what kubeadm gives to etcd 3.5.
var oldEtcdFlags = strings.NewReplacer(
	"--experimental-initial-corrupt-check=", "--feature-gates=InitialCorruptCheck=",
	"--experimental-watch-progress-notify-interval=", "--watch-progress-notify-interval=",
)

var prober = httpprobe.New(false)

// A staticPod is a manifest with one container.
type staticPod struct {
	*corev1.Pod
	// revision is the digest of the pod, so comments and layout do not count. It serves as its UID.
	revision string
}

// readManifests returns the good ones, also with an error.
func readManifests(dir string) (pods []staticPod, failures error) {
	entries, _ := os.ReadDir(dir) // a worker may have no such folder
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		pod, err := readManifest(filepath.Join(dir, entry.Name()))
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("manifest %s: %w", entry.Name(), err))
			continue
		}
		pods = append(pods, pod)
	}
	return pods, failures
}

// parsed has each manifest's pod by its text, since they are read several times a second.
var parsed sync.Map

// readManifest returns a pod that must not be changed.
func readManifest(path string) (staticPod, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return staticPod{}, err
	}
	if known, found := parsed.Load(string(text)); found {
		return known.(staticPod), nil
	}
	pod := staticPod{Pod: new(corev1.Pod)}
	if err := yaml.Unmarshal(text, pod.Pod); err != nil {
		return staticPod{}, err
	}
	if len(pod.Spec.Containers) != 1 || len(pod.container().Command) == 0 {
		return staticPod{}, errors.New("the stand-in needs one container, with a command")
	}
	pod.Namespace = cmp.Or(pod.Namespace, corev1.NamespaceDefault)
	pod.revision = fmt.Sprintf("%.16x", sha256.Sum256([]byte(dump.ForHash(pod.Pod))))
	parsed.Store(string(text), pod)
	return pod, nil
}

func (p staticPod) container() *corev1.Container { return &p.Spec.Containers[0] }

func (p staticPod) daemon() daemon { return daemon(podsDir + p.Name) }

func (p staticPod) command() (*exec.Cmd, error) {
	c := p.container()
	name := filepath.Base(c.Command[0])
	args, err := p.hostArguments(slices.Concat(tuning[name], c.Command[1:], c.Args))
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(programsDir+name, args...)
	if name == "etcd" {
		cmd = exec.Command(self, marker, name)
		for _, arg := range args {
			cmd.Args = append(cmd.Args, oldEtcdFlags.Replace(arg))
		}
	} else if strings.HasPrefix(name, "kube-") {
		tag := c.Image[strings.LastIndex(c.Image, ":")+1:]
		cmd = exec.Command(release(strings.TrimPrefix(tag, "v")).program(name), args...)
	}
	cmd.Env = append([]string{hostPath}, thrift...)
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	return cmd, nil
}

// probe returns nil if the pod is ready.
func (p staticPod) probe() error {
	if _, revision, running := p.daemon().find(); !running || revision != p.revision {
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

func (p staticPod) start(node string) error {
	if err := checkImported(p.container().Image); err != nil {
		return err
	}
	if err := p.prepareVolumes(); err != nil {
		return err
	}
	cmd, err := p.command()
	if err != nil {
		return err
	}
	logs := fmt.Sprintf("%s%s_%s-%s_%s/%s/", podLogsDir, p.Namespace, p.Name, node, p.revision, p.container().Name)
	if err := os.MkdirAll(logs, 0o755); err != nil {
		return err
	}
	if err := os.Symlink(logsDir+p.Name, logs+"0.log"); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	_, err = p.daemon().start(cmd, p.revision)
	return err
}

func stopStaticPod(d daemon, revision string) {
	d.stop(stopGrace)
	logs, _ := filepath.Glob(podLogsDir + "*_" + revision) // the pattern is well formed
	for _, dir := range logs {
		if err := os.RemoveAll(dir); err != nil {
			log.Print(err)
		}
	}
}

// runStaticPods keeps a process for each manifest, and never returns. It adopts those of an earlier kubelet.
func runStaticPods(dir, node string) {
	var (
		// started is by revision.
		started = map[string]time.Time{}
		// stopping has daemons as its keys. No pod waits for another.
		stopping sync.Map
	)
	for ; ; time.Sleep(250 * time.Millisecond) {
		pods, err := readManifests(dir)
		if err != nil {
			log.Print(err)
		}
		records, _ := filepath.Glob(podsDir + "*") // the pattern is well formed
		for _, record := range records {
			d := daemon(record)
			_, revision, _ := d.find()
			if slices.ContainsFunc(pods, func(p staticPod) bool { return p.revision == revision }) {
				continue
			}
			if _, already := stopping.LoadOrStore(d, true); !already {
				log.Print("stopping ", filepath.Base(record))
				go func() {
					stopStaticPod(d, revision)
					stopping.Delete(d)
				}()
			}
		}
		for _, pod := range pods {
			_, busy := stopping.Load(pod.daemon())
			if busy || pod.daemon().running() || time.Since(started[pod.revision]) < restartDelay || !daemon(unitsDir+"containerd").running() {
				continue
			}
			log.Print("starting ", pod.Name)
			started[pod.revision] = time.Now()
			if err := pod.start(node); err != nil {
				log.Print(err)
			}
		}
	}
}
