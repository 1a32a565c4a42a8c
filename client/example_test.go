package client_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	aaqapply "github.com/berth-dev/berth/client/applyconfiguration/aaq/v1alpha1"
	berthapply "github.com/berth-dev/berth/client/berth/applyconfiguration/berth/v1alpha1"
	berthclient "github.com/berth-dev/berth/client/berth/clientset"
	"github.com/berth-dev/berth/client/clientset"
)

// kubeconfig finds the cluster as kubectl does.
func kubeconfig() *rest.Config {
	config, err := clientcmd.BuildConfigFromKubeconfigGetter("", clientcmd.NewDefaultClientConfigLoadingRules().Load)
	if err != nil {
		log.Fatal(err)
	}
	return config
}

func Example_create() {
	quotas := clientset.NewForConfigOrDie(kubeconfig()).AaqV1alpha1().ApplicationAwareResourceQuotas("vision")

	quota := &aaq.ApplicationAwareResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "batch"}}
	quota.Spec.Hard = corev1.ResourceList{corev1.ResourceRequestsCPU: resource.MustParse("4")}
	quota, err := quotas.Create(context.Background(), quota, metav1.CreateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("created", quota.Name)
}

// A watch may end at any time. A program that must see every change uses client/informers.
func Example_watch() {
	quotas := clientset.NewForConfigOrDie(kubeconfig()).AaqV1alpha1().ApplicationAwareResourceQuotas("vision")

	changes, err := quotas.Watch(context.Background(), metav1.ListOptions{FieldSelector: "metadata.name=batch"})
	if err != nil {
		log.Fatal(err)
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		quota, ok := change.Object.(*aaq.ApplicationAwareResourceQuota)
		if ok && meta.IsStatusConditionTrue(quota.Status.Conditions, aaq.ConditionEnforced) {
			fmt.Println("enforced:", quota.Status.Summary)
			return
		}
	}
}

// Server-side apply owns only the limit that it names, and leaves the quota's others alone.
func Example_apply() {
	quotas := clientset.NewForConfigOrDie(kubeconfig()).AaqV1alpha1().ApplicationAwareResourceQuotas("vision")

	memory := aaqapply.ApplicationAwareResourceQuota("batch", "vision").WithSpec(aaqapply.ApplicationAwareResourceQuotaSpec().
		WithHard(corev1.ResourceList{corev1.ResourceRequestsMemory: resource.MustParse("16Gi")}))
	quota, err := quotas.Apply(context.Background(), memory, metav1.ApplyOptions{FieldManager: "budgets"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(quota.Spec.Hard), "limits")
}

// A guarantee holds in the cluster quotas that select the quota's namespace. The status says how much is used above it.
func Example_guarantee() {
	quotas := clientset.NewForConfigOrDie(kubeconfig()).AaqV1alpha1().ApplicationAwareResourceQuotas("vision")

	share := aaqapply.ApplicationAwareResourceQuota("batch", "vision").WithAnnotations(map[string]string{aaq.WeightAnnotation: "2"}).
		WithSpec(aaqapply.ApplicationAwareResourceQuotaSpec().WithGuaranteed(corev1.ResourceList{corev1.ResourceRequestsCPU: resource.MustParse("2")}))
	quota, err := quotas.Apply(context.Background(), share, metav1.ApplyOptions{FieldManager: "shares"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("guaranteed:", quota.Spec.Guaranteed.Name(corev1.ResourceRequestsCPU, resource.DecimalSI))
}

// The kinds of berth.dev have a clientset of their own.
func Example_deviceRule() {
	rules := berthclient.NewForConfigOrDie(kubeconfig()).BerthV1alpha1().DeviceRules()

	serial := berthapply.DeviceRule("serial").WithSpec(berthapply.DeviceRuleSpec().WithPath("/dev/ttyUSB*"))
	rule, err := rules.Apply(context.Background(), serial, metav1.ApplyOptions{FieldManager: "hardware"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("applied", rule.Name)
}
