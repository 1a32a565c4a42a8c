package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/apis/resource"
	resourceinstall "k8s.io/kubernetes/pkg/apis/resource/install"
	"k8s.io/kubernetes/pkg/apis/resource/validation"

	"github.com/berth-dev/berth/internal/text/manifest"
)

var kinds = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	resourceinstall.Install(scheme)
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
})

// maxShown is how many of one object's mistakes are reported.
const maxShown = 20

// Objects returns the objects of the core, apps, batch and resource.k8s.io groups, those of the last in
// v1 and with their defaults. It takes the items out of lists, and leaves out other kinds. The notes
// are those of ToV1.
func Objects(documents []*manifest.Document) (objects []runtime.Object, notes []string, err error) {
	documents, notes, err = ToV1(documents)
	if err != nil {
		return nil, nil, err
	}
	var budget manifest.DecodeBudget
	err = manifest.EachObject(documents, func(n *yaml.Node, apiVersion, kind string) error {
		gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
		if strings.HasSuffix(kind, "List") || !kinds().Recognizes(gvk) {
			if right := meant(apiVersion, kind); right != "" {
				return fmt.Errorf("Kubernetes has no kind %q in %q; write %s", kind, apiVersion, right) //nolint:staticcheck // a proper noun
			}
			return nil
		}
		err := budget.Take(n)
		if err != nil {
			return fmt.Errorf("%s: %w", manifest.Label(n, kind), err)
		}
		object, err := decode(n, gvk, placeholders{})
		if err != nil {
			return fmt.Errorf("%s: %w", manifest.Label(n, kind), err)
		}
		objects = append(objects, object)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return objects, notes, nil
}

// meant returns the right spelling of a workload's type, if the given one is not another group's.
func meant(apiVersion, kind string) string {
	if group, _, _ := strings.Cut(apiVersion, "/"); kind == "" || strings.Contains(group, ".") {
		return ""
	}
	for known := range kinds().AllKnownTypes() {
		if known.Version == "v1" && strings.EqualFold(known.Kind, kind) && !strings.HasSuffix(known.Kind, "List") {
			return fmt.Sprintf("kind %q in %q", known.Kind, known.GroupVersion())
		}
	}
	return ""
}

// checkConverted returns the mistakes of an object in resource.k8s.io/v1 that do not depend on its placeholders.
func checkConverted(n *yaml.Node, kind string) error {
	err := new(manifest.DecodeBudget).Take(n)
	if err != nil {
		return err
	}
	gvk := resourceapi.SchemeGroupVersion.WithKind(kind)
	_, err = decode(n, gvk, findPlaceholders(n, kinds().AllKnownTypes()[gvk]))
	return err
}

// decode reads a node as the API server would. It refuses unknown fields, and DRA objects that are not valid.
func decode(n *yaml.Node, gvk schema.GroupVersionKind, unknown placeholders) (runtime.Object, error) {
	data, err := manifest.ToJSON(n, kinds().AllKnownTypes()[gvk], unknown.undecodable)
	if err != nil {
		return nil, err
	}
	decoder := json.NewSerializerWithOptions(json.DefaultMetaFactory, kinds(), kinds(), json.SerializerOptions{Strict: true})
	object, _, err := decoder.Decode(data, &gvk, nil)
	if err != nil {
		return nil, err
	}
	kinds().Default(object)
	if gvk.Group != resourceapi.GroupName {
		return object, nil
	}
	internal, err := kinds().ConvertToVersion(object, resource.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	mistakes := slices.DeleteFunc(validate(internal), unknown.mayMend)
	if len(mistakes) > maxShown {
		return nil, fmt.Errorf("%w and %d more", mistakes[:maxShown].ToAggregate(), len(mistakes)-maxShown)
	}
	return object, mistakes.ToAggregate()
}

func validate(object runtime.Object) field.ErrorList {
	// What the client and the server would fill in.
	complete := func(meta *metav1.ObjectMeta, namespace string) {
		if meta.Name == "" && meta.GenerateName != "" {
			meta.Name = meta.GenerateName + "x"
		}
		meta.Namespace = cmp.Or(meta.Namespace, namespace)
		if namespace == "" {
			meta.Namespace = ""
		}
	}
	switch typed := object.(type) {
	case *resource.DeviceClass:
		complete(&typed.ObjectMeta, "")
		return validation.ValidateDeviceClass(typed)
	case *resource.DeviceTaintRule:
		complete(&typed.ObjectMeta, "")
		return validation.ValidateDeviceTaintRule(typed)
	case *resource.ResourceSlice:
		complete(&typed.ObjectMeta, "")
		return validation.ValidateResourceSlice(typed)
	case *resource.ResourceClaim:
		complete(&typed.ObjectMeta, metav1.NamespaceDefault)
		return validation.ValidateResourceClaim(typed)
	case *resource.ResourceClaimTemplate:
		complete(&typed.ObjectMeta, metav1.NamespaceDefault)
		return validation.ValidateResourceClaimTemplate(typed)
	default:
		return nil
	}
}
