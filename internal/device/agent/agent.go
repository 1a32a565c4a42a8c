//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	kubeinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/client/berth/clientset"
	"github.com/berth-dev/berth/client/berth/informers"
	listers "github.com/berth-dev/berth/client/berth/listers/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/hardware"
	"github.com/berth-dev/berth/internal/packaging/version"
)

// interval is the time between scans. The kernel sends no event for a mount or for udev's links, so
// events could not replace them.
const interval = 2 * time.Second

// Options is what Run needs.
type Options struct {
	Config *rest.Config
	Node   string
	// HostRoot is where the host's / is. The agent must be in the host's network namespace.
	HostRoot string
	// PluginDir has the socket for claims and the checkpoints, and RegistryDir the socket by which the kubelet
	// finds that. The kubelet must have PluginDir at the same path.
	PluginDir, RegistryDir string
	CDIDir                 string
}

type agent struct {
	Options
	kube    kubernetes.Interface
	berth   clientset.Interface
	rules   listers.DeviceRuleLister
	reports listers.DeviceReportLister
	nodes   corelisters.NodeLister
	specs   *cdi.Cache
	store   store
	boot    string
	fail    context.CancelCauseFunc
	// Each of the three loops has one. Every scan rings the other two.
	scanDue, publicationDue, statusDue alarm

	runtime runtime

	// mu guards the rest, and the machine's devices. No request to the API server is made under it.
	mu      sync.Mutex
	node    *corev1.Node
	machine *hardware.Machine
	claims  map[types.UID]*claim
	// found is what the last scan found for the rules in force, and offered has those not skipped by name.
	inForce []*berth.DeviceRule
	found   []hardware.Device
	offered map[string]hardware.Device
	// notices has the status of claims that have no checkpoint, until it is written.
	notices map[types.UID]*notice
	history historyFile
	// noFilters is set once it is known that no pod has a device filter, so that a scan need not walk the cgroups.
	noFilters bool
}

// A fatal error ends the agent.
type fatal struct{ error }

// failure returns the fatal error that has ended a context, if one has.
func failure(ctx context.Context) error {
	cause, _ := errors.AsType[fatal](context.Cause(ctx))
	return cause.error
}

// Run works until the context ends. Pods keep their devices when it does.
func Run(ctx context.Context, options Options) (err error) {
	a := &agent{Options: options, notices: map[types.UID]*notice{}, scanDue: make(alarm, 1), publicationDue: make(alarm, 1), statusDue: make(alarm, 1)}
	lock, err := a.open()
	if err != nil {
		return err
	}
	defer lock.Close()
	klog.InfoS("Starting", "version", version.String(), "node", a.Node, "claims", len(a.claims))

	var parts sync.WaitGroup
	defer parts.Wait()
	ctx, a.fail = context.WithCancelCause(ctx)
	defer a.fail(nil)
	if err := a.watch(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	// Whether the runtime has NRI decides what is published, so that is found out first.
	tried := make(alarm, 1)
	parts.Go(func() { a.followRuntime(ctx, tried) })
	if !tried.await(ctx) {
		return failure(ctx)
	}
	// The kubelet is answered only after the first scan, which ends with a ring.
	parts.Go(func() { a.scanDue.repeat(ctx, interval, "Cannot keep every claim prepared", a.scan) })
	if !a.publicationDue.await(ctx) {
		return failure(ctx)
	}

	plugin, err := kubeletplugin.Start(ctx, a, kubeletplugin.DriverName(berth.DriverName), kubeletplugin.KubeClient(a.kube),
		kubeletplugin.NodeName(a.Node), kubeletplugin.PluginDataDirectoryPath(a.PluginDir), kubeletplugin.RegistrarDirectoryPath(a.RegistryDir))
	if err != nil {
		return err
	}
	defer plugin.Stop()
	parts.Go(func() {
		a.publicationDue.repeat(ctx, 0, "Cannot publish the devices", (&publisher{agent: a, plugin: plugin}).publish)
	})
	parts.Go(func() { a.statusDue.repeat(ctx, 0, "Cannot write the status of a claim", a.writeStatuses) })
	<-ctx.Done()
	return failure(ctx)
}

// open takes up what is on the machine.
func (a *agent) open() (lock *flock.Flock, err error) {
	if a.machine, err = hardware.Open(a.HostRoot); err != nil {
		return nil, err
	}
	a.boot, a.store = a.machine.Boot(), store(filepath.Join(a.PluginDir, "claims"))
	if err := os.MkdirAll(string(a.store), 0o700); err != nil {
		return nil, err
	}
	if a.specs, err = cdi.NewCache(cdi.WithSpecDirs(a.CDIDir), cdi.WithAutoRefresh(false)); err != nil {
		return nil, err
	}
	lock = flock.New(filepath.Join(a.PluginDir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another agent is using %s", a.PluginDir)
	}
	if a.claims, err = a.store.load(a.boot); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	a.history.path = filepath.Join(a.PluginDir, "disks.json")
	if a.machine.History, err = a.history.load(); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	a.noteNamespaces()
	return lock, nil
}

// watch returns once the rules, the node and its report are known, or the context has ended.
func (a *agent) watch(ctx context.Context) (err error) {
	config := rest.CopyConfig(a.Config)
	config.QPS, config.Burst, config.UserAgent = 50, 100, "berth-agent"
	if a.kube, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if a.berth, err = clientset.NewForConfig(config); err != nil {
		return err
	}
	named := func(list *metav1.ListOptions) {
		list.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, a.Node).String()
	}
	rules := informers.NewSharedInformerFactory(a.berth, 0).Berth().V1alpha1().DeviceRules()
	reports := informers.NewSharedInformerFactoryWithOptions(a.berth, 0, informers.WithTweakListOptions(named)).Berth().V1alpha1().DeviceReports()
	nodes := kubeinformers.NewSharedInformerFactoryWithOptions(a.kube, 0, kubeinformers.WithTweakListOptions(named)).Core().V1().Nodes()
	a.rules, a.reports, a.nodes = rules.Lister(), reports.Lister(), nodes.Lister()
	watches := []cache.SharedIndexInformer{rules.Informer(), reports.Informer(), nodes.Informer()}
	for _, informer := range watches {
		go informer.RunWithContext(ctx) // nothing waits for it: one that is backing off takes its time
	}
	for _, informer := range watches {
		if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			return nil
		}
	}
	if a.node, err = a.nodes.Get(a.Node); err != nil {
		return fmt.Errorf("--node must be the name of this machine's Node: %w", err)
	}
	return nil
}

// HandleError is told of what the kubelet's sockets and the publishing of slices meet.
func (a *agent) HandleError(ctx context.Context, err error, doing string) {
	if !errors.Is(err, kubeletplugin.ErrRecoverable) {
		a.fail(fatal{fmt.Errorf("%s: %w", doing, err)})
	} else if ctx.Err() == nil {
		klog.ErrorS(err, "Cannot publish the devices, and will try again")
	}
}
