package devicerule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	metaconfig "k8s.io/client-go/applyconfigurations/meta/v1"
	resourceconfig "k8s.io/client-go/applyconfigurations/resource/v1"
	kubeinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/client/berth/clientset"
	"github.com/berth-dev/berth/client/berth/informers"
)

// interval is the least time between two writes to a rule, however many nodes report.
const interval = time.Second

// A Keeper writes nothing while the rules, their classes and the reports stay as they are. A class goes
// with its rule, which owns it.
type Keeper struct {
	Kube  kubernetes.Interface
	Berth clientset.Interface

	classes resourcelisters.DeviceClassLister
}

// Run works until the context ends.
func (k *Keeper) Run(ctx context.Context) {
	own, builtIn := informers.NewSharedInformerFactory(k.Berth, 0), kubeinformers.NewSharedInformerFactory(k.Kube, 0)
	var changed atomic.Bool
	watch := func(informer cache.SharedIndexInformer) cache.InformerSynced {
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{ // only one that has stopped refuses
			AddFunc: func(any) { changed.Store(true) }, UpdateFunc: func(_, _ any) { changed.Store(true) }, DeleteFunc: func(any) { changed.Store(true) },
		})
		return informer.HasSynced
	}
	rules := own.Berth().V1alpha1().DeviceRules()
	watch(rules.Informer())
	own.Start(ctx.Done())
	// A cluster without rules may have no DRA, and so no classes to watch.
	if !cache.WaitForCacheSync(ctx.Done(), changed.Load) {
		return
	}
	reports, classes := own.Berth().V1alpha1().DeviceReports(), builtIn.Resource().V1().DeviceClasses()
	synced := []cache.InformerSynced{rules.Informer().HasSynced, watch(reports.Informer()), watch(classes.Informer())}
	k.classes = classes.Lister()
	own.Start(ctx.Done())
	builtIn.Start(ctx.Done())
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return
	}

	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if !changed.Swap(false) {
			return
		}
		allRules, _ := rules.Lister().List(labels.Everything()) // a cache has no errors
		allReports, _ := reports.Lister().List(labels.Everything())
		slices.SortFunc(allReports, func(a, b *berth.DeviceReport) int { return cmp.Compare(a.Name, b.Name) })
		for _, rule := range allRules {
			if err := k.keep(ctx, rule, allReports); err != nil {
				changed.Store(true)
				if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
					klog.ErrorS(err, "Cannot keep a DeviceRule, and will try again", "rule", rule.Name)
				}
			}
		}
	}, interval)
}

func (k *Keeper) keep(ctx context.Context, rule *berth.DeviceRule, reports []*berth.DeviceReport) error {
	if rule.DeletionTimestamp != nil {
		return nil
	}
	in, err := k.keepClass(ctx, rule)
	if mistake := Validate(rule); mistake != nil {
		in = obstacle{berth.ReasonInvalid, fmt.Sprintf("%.2000s", mistake)}
	}
	want := rule.DeepCopy()
	want.Status = statusOf(rule, reports, in)
	if equality.Semantic.DeepEqual(want.Status, rule.Status) {
		return err
	}
	_, updateErr := k.Berth.BerthV1alpha1().DeviceRules().UpdateStatus(ctx, want, metav1.UpdateOptions{})
	return errors.Join(err, updateErr)
}

// keepClass sets only the selector, so an administrator may add configuration or an extended resource.
func (k *Keeper) keepClass(ctx context.Context, rule *berth.DeviceRule) (obstacle, error) {
	expression := fmt.Sprintf("device.driver == %[1]q && device.attributes[%[1]q].%[2]s == %[3]q", berth.DriverName, berth.RuleAttribute, rule.Name)
	class := resourceconfig.DeviceClass(rule.Name).WithLabels(map[string]string{berth.RuleLabel: rule.Name}).
		WithOwnerReferences(metaconfig.OwnerReference().WithAPIVersion(berth.SchemeGroupVersion.String()).WithKind("DeviceRule").WithName(rule.Name).WithUID(rule.UID).WithController(true)).
		WithSpec(resourceconfig.DeviceClassSpec().WithSelectors(resourceconfig.DeviceSelector().WithCEL(resourceconfig.CELDeviceSelector().WithExpression(expression))))
	if stored, err := k.classes.Get(rule.Name); err == nil {
		owned, labelled := metav1.IsControlledBy(stored, rule), stored.Labels[berth.RuleLabel] == rule.Name
		if !owned && !labelled {
			return obstacle{berth.ReasonClassTaken, "There is a DeviceClass of this name that is not Berth's. Delete it, or give the rule another name."}, nil
		}
		if owned && labelled && equality.Semantic.DeepEqual(stored.Spec.Selectors, []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}}) {
			return obstacle{}, nil
		}
	}
	if _, err := k.Kube.ResourceV1().DeviceClasses().Apply(ctx, class, metav1.ApplyOptions{FieldManager: "berth", Force: true}); err != nil {
		return obstacle{berth.ReasonNoClass, "Cannot write the DeviceClass: " + err.Error()}, err
	}
	return obstacle{}, nil
}
