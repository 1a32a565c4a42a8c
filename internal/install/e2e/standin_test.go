package e2e_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdconfig "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// A stand-in for AAQ, with the habits that make a takeover hard. Its quotas count CPUs alone.

const (
	aaqNamespace  = "aaq"
	aaqOperator   = "aaq-operator"
	aaqController = "aaq-controller"
	aaqServer     = "aaq-server"
	aaqPort       = 8443
)

var aaqOwnedCRDs = []string{"applicationawareresourcequotas." + aaq.GroupName, "aaqjobqueueconfigs." + aaq.GroupName}

func init() {
	programs[aaqOperator] = repeating(operateAAQ, time.Second)
	// It outlasts the takeover's pauses, so that only waiting for it keeps two controllers apart.
	programs[aaqController] = repeating(releaseWhatFits, 2*install.Propagation)
	programs[aaqServer] = func() { panic(serveAAQ()) }
}

// repeating makes a program that goes on for a while after it is told to stop.
func repeating(pass func(context.Context, client.Client) error, linger time.Duration) func() {
	return func() {
		config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
		if err != nil {
			panic(err)
		}
		config.QPS = -1
		c, err := install.NewClient(config)
		if err != nil {
			panic(err)
		}
		go wait.Forever(func() {
			if err := pass(context.Background(), c); err != nil {
				fmt.Println(err)
			}
		}, 300*time.Millisecond)
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM)
		<-stop
		time.Sleep(linger)
	}
}

func serveAAQ() error {
	pair, err := tls.X509KeyPair([]byte(os.Getenv("CERT")), []byte(os.Getenv("KEY")))
	if err != nil {
		return err
	}
	server := http.Server{
		Addr: net.JoinHostPort(os.Getenv("IP"), fmt.Sprint(aaqPort)), TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}},
		Handler: &admission.Webhook{Handler: admission.HandlerFunc(admitAsAAQ)},
	}
	return server.ListenAndServeTLS("", "")
}

func admitAsAAQ(_ context.Context, request admission.Request) admission.Response {
	var pod, old corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if request.OldObject.Raw == nil {
		pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: aaq.SchedulingGate})
		gated, _ := json.Marshal(pod) // it has just been read from JSON
		return admission.PatchResponseFromRaw(request.Object.Raw, gated)
	}
	if err := json.Unmarshal(request.OldObject.Raw, &old); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	removed := charge.HasGate(old.Spec.SchedulingGates) && !charge.HasGate(pod.Spec.SchedulingGates)
	return admission.ValidationResponse(!removed || request.UserInfo.Username == "system:serviceaccount:aaq:"+aaqController, "the gate is the stand-in's")
}

func releaseWhatFits(ctx context.Context, c client.Client) error {
	var (
		pods   corev1.PodList
		quotas aaq.ApplicationAwareResourceQuotaList
	)
	if err := errors.Join(c.List(ctx, &pods), c.List(ctx, &quotas)); err != nil {
		return err
	}
	used := map[string]int64{}
	cost := func(pod corev1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() }
	for _, pod := range pods.Items {
		if len(pod.Spec.SchedulingGates) == 0 {
			used[pod.Namespace] += cost(pod)
		}
	}
	for _, pod := range pods.Items {
		if len(pod.Spec.SchedulingGates) == 0 || slices.ContainsFunc(quotas.Items, func(q aaq.ApplicationAwareResourceQuota) bool {
			return q.Namespace == pod.Namespace && used[pod.Namespace]+cost(pod) > q.Spec.Hard.Cpu().MilliValue()
		}) {
			continue
		}
		used[pod.Namespace] += cost(pod)
		pod.Spec.SchedulingGates = nil
		if err := c.Update(ctx, &pod); err != nil {
			return err
		}
	}
	return nil
}

func inAAQ(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: aaqNamespace, Name: name}
}

func aaqWebhooks() (*admissionv1.MutatingWebhookConfiguration, *admissionv1.ValidatingWebhookConfiguration) {
	return &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "gating-mutator"}},
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "aaq-validator"}}
}

// operateAAQ puts back what the AAQ object owns.
func operateAAQ(ctx context.Context, c client.Client) (err error) {
	owner := theAAQ()
	if err := c.Get(ctx, client.ObjectKeyFromObject(owner), owner); err != nil {
		return err
	}
	if controllerutil.AddFinalizer(owner, "operator.aaq.kubevirt.io") {
		return c.Update(ctx, owner)
	}
	keep := func(object client.Object, mend func()) {
		_, failure := controllerutil.CreateOrUpdate(ctx, c, object, func() error {
			mend()
			return controllerutil.SetControllerReference(owner, object, c.Scheme())
		})
		err = errors.Join(err, failure)
	}
	for _, name := range aaqOwnedCRDs {
		keep(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}}, func() {})
	}
	ready := true
	for _, name := range []string{aaqController, aaqServer} {
		d := &appsv1.Deployment{ObjectMeta: inAAQ(name)}
		keep(d, func() { d.Spec.Replicas, ready = new(int32(1)), ready && d.Status.ReadyReplicas > 0 })
	}
	if err != nil {
		return err
	}

	gated := ptr.Deref(owner.Spec.NamespaceSelector, metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: aaq.GatingLabel, Operator: metav1.LabelSelectorOpExists}}})
	server := admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: aaqNamespace, Name: aaqServer}, CABundle: []byte(os.Getenv("CERT"))}
	pods := func(operation admissionv1.OperationType) []admissionv1.RuleWithOperations {
		return []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}}
	}
	mutator, validator := aaqWebhooks()
	keep(mutator, func() {
		mutator.Webhooks = nil
		if ready {
			mutator.Webhooks = []admissionv1.MutatingWebhook{{
				Name: "add.example.com", ClientConfig: server, Rules: pods(admissionv1.Create), NamespaceSelector: &gated,
				SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			}}
		}
	})
	keep(validator, func() {
		validator.Webhooks = nil
		if ready {
			validator.Webhooks = []admissionv1.ValidatingWebhook{{
				Name: "keep.example.com", ClientConfig: server, Rules: pods(admissionv1.Update), NamespaceSelector: owner.Spec.NamespaceSelector,
				SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			}}
		}
	})
	return err
}

// applyAAQCRDs applies three of Berth's, less what Berth adds to them.
func (w *world) applyAAQCRDs() {
	crds, err := install.CRDs()
	w.Must(err)
	for _, object := range crds {
		crd := object.(*crdconfig.CustomResourceDefinitionApplyConfiguration)
		if *crd.Spec.Group != aaq.GroupName || strings.Contains(*crd.Name, "cluster") {
			continue
		}
		version := &crd.Spec.Versions[0]
		crd.Spec.Names.Categories, version.AdditionalPrinterColumns = nil, nil
		if slices.Contains(aaqOwnedCRDs, *crd.Name) {
			for _, field := range []string{"conditions", "summary", "waiting"} {
				delete(version.Schema.OpenAPIV3Schema.Properties["status"].Properties, field)
			}
		}
		w.Must(w.Client.Apply(w.Context(), crd, client.FieldOwner(aaqOperator)))
	}
	w.run("kubectl", "wait", "--for=condition=Established", "crd", "--all", "--timeout="+verify.Patience.String())
}

// startAAQ returns once the stand-in gates pods.
func (w *world) startAAQ(gated *metav1.LabelSelector) {
	w.applyAAQCRDs()
	w.Must(w.CreateNamespace(w.Context(), aaqNamespace, map[string]string{aaq.GatingLabel: "true"}))
	certificate, key, err := cert.GenerateSelfSignedCertKey(aaqServer+"."+aaqNamespace+".svc", nil, nil)
	w.Must(err)
	create := func(object client.Object) { w.Must(w.Client.Create(w.Context(), object)) }
	for _, name := range []string{aaqOperator, aaqController, aaqServer} {
		create(&corev1.ServiceAccount{ObjectMeta: inAAQ(name)})
		// Under OLM the binding's name is generated.
		create(&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "stand-in-"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: aaqNamespace, Name: name}},
		})
		container := corev1.Container{Name: name, Image: name, Env: []corev1.EnvVar{
			{Name: "CERT", Value: string(certificate)},
			{Name: "KEY", Value: string(key)},
			{Name: "IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}},
		}}
		labels := map[string]string{"part": name}
		create(&appsv1.Deployment{ObjectMeta: inAAQ(name), Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{ServiceAccountName: name, Containers: []corev1.Container{container}},
			},
		}})
	}
	create(&corev1.Service{ObjectMeta: inAAQ(aaqServer), Spec: corev1.ServiceSpec{
		Selector: map[string]string{"part": aaqServer}, Ports: []corev1.ServicePort{{Port: 443, TargetPort: intstr.FromInt32(aaqPort)}},
	}})
	// The operator is idle until now, so nothing gates the stand-in's own pods.
	w.run("kubectl", "-n", aaqNamespace, "wait", "--for=condition=Available", "deployment", "--all", "--timeout="+verify.Patience.String())
	object := theAAQ()
	object.Spec.NamespaceSelector = gated
	create(object)
	w.Eventually(func() error { return w.wouldGate(w.Context(), aaqNamespace) })
}

// wouldGate returns nil if a new pod gets the gate.
func (w *world) wouldGate(ctx context.Context, namespace string) error {
	pod := sandbox.NewPod(namespace, "trial", cpus(1))
	if err := w.Client.Create(ctx, pod, client.DryRunAll); err != nil {
		return err
	}
	return verify.Equal("a new pod is gated", charge.HasGate(pod.Spec.SchedulingGates), true)
}
