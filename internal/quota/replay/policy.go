package replay

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/text/manifest"
)

// A Policy is some quotas, and the namespaces whose labels the cluster quotas select.
type Policy struct {
	// Ignored has a warning for each setting of a quota that has no effect.
	Ignored []string

	quotas     []ledger.Quota
	selectors  map[string]func(metav1.Object) bool
	namespaces map[string]*corev1.Namespace
	seen       map[ledger.QuotaID]bool
}

// ErrNoQuota is the one error of ReadPolicy that names no place in a file.
var ErrNoQuota = errors.New("it has no ApplicationAwareResourceQuota and no ApplicationAwareClusterResourceQuota")

// ReadPolicy takes the quotas of both kinds and the namespaces out of some manifests, and refuses what Berth would.
func ReadPolicy(documents []*manifest.Document) (*Policy, error) {
	p := &Policy{selectors: map[string]func(metav1.Object) bool{}, namespaces: map[string]*corev1.Namespace{}, seen: map[ledger.QuotaID]bool{}}
	var budget manifest.DecodeBudget
	err := manifest.EachObject(documents, func(n *yaml.Node, apiVersion, kind string) error {
		add := map[string]func(*yaml.Node) error{
			"Namespace": p.addNamespace, "ApplicationAwareResourceQuota": p.addQuota, "ApplicationAwareClusterResourceQuota": p.addClusterQuota,
		}[kind]
		if add == nil {
			if strings.HasPrefix(apiVersion, aaq.SchemeGroupVersion.Group) && !slices.Contains(otherKinds, kind) && !strings.HasSuffix(kind, "List") {
				return fmt.Errorf("%s has no kind %.64q", aaq.SchemeGroupVersion.Group, kind)
			}
			return nil
		}
		if err := budget.Take(n); err != nil {
			return fmt.Errorf("%s: %w", manifest.Label(n, kind), err)
		}
		if err := add(n); err != nil {
			return fmt.Errorf("%s: %w", manifest.Label(n, kind), err)
		}
		return nil
	})
	if err == nil && len(p.quotas) == 0 {
		err = ErrNoQuota
	}
	return p, err
}

// otherKinds are in the quotas' API group, and may be in the same files.
var otherKinds = []string{"AAQ", "AAQJobQueueConfig", "ApplicationAwareAppliedClusterResourceQuota"}

// decode reads an object with a function that validates it, and also refuses unknown fields, as kubectl does.
func decode[T any](n *yaml.Node, parse func(data, old []byte) (*T, error)) (*T, error) {
	data, err := manifest.ToJSON(n, reflect.TypeFor[T](), nil)
	if err != nil {
		return nil, err
	}
	object, err := parse(data, nil)
	if err != nil {
		return nil, err
	}
	unknown, err := strictjson.UnmarshalStrict(data, object)
	return object, errors.Join(append(unknown, err)...)
}

func (p *Policy) addNamespace(n *yaml.Node) error {
	namespace, err := decode(n, func(_, _ []byte) (*corev1.Namespace, error) { return &corev1.Namespace{}, nil })
	if err != nil {
		return err
	}
	p.namespaces[namespace.Name] = namespace
	return checkNamespace(namespace.Name)
}

func checkNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return errors.New("the name of a namespace must be at most 63 lower-case letters, digits and hyphens")
	}
	return nil
}

func (p *Policy) addQuota(n *yaml.Node) error {
	quota, err := decode(n, specs.ParseNamespaceQuota)
	if err != nil {
		return err
	}
	quota.Namespace = cmp.Or(quota.Namespace, metav1.NamespaceDefault)
	if err := checkNamespace(quota.Namespace); err != nil {
		return err
	}
	return p.add(quota, specs.NamespaceQuota(quota))
}

func (p *Policy) addClusterQuota(n *yaml.Node) error {
	quota, err := decode(n, specs.ParseClusterQuota)
	if err != nil {
		return err
	}
	if p.selectors[quota.Name], err = specs.Members(quota.Spec.Selector); err != nil {
		return err
	}
	return p.add(quota, specs.ClusterQuota(quota, quota.Spec))
}

func (p *Policy) add(object metav1.Object, quota ledger.Quota) error {
	switch {
	case quota.Nodes != "":
		return errors.New("it has a nodeSelector, and a simulation has no nodes; simulate each kind of node on its own, with its jobs and without that field")
	case quota.ID.Name == "":
		return errors.New("it has no name")
	case p.seen[quota.ID]:
		return errors.New("an earlier quota has the same name")
	}
	p.quotas, p.seen[quota.ID] = append(p.quotas, quota), true
	for _, warning := range specs.IgnoredSettings(object) {
		p.Ignored = append(p.Ignored, nameOf(quota.ID)+": "+warning)
	}
	return nil
}

// clusterQuotasOf returns those that select a namespace. One that the policy does not have gets the labels of every gated namespace.
func (p *Policy) clusterQuotasOf(name string) (quotas []string) {
	namespace := metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name, aaq.GatingLabel: ""}}
	if own := p.namespaces[name]; own != nil {
		namespace.Labels, namespace.Annotations = labels.Merge(namespace.Labels, own.Labels), own.Annotations
	}
	for quota, selects := range p.selectors {
		if selects(&namespace) {
			quotas = append(quotas, quota)
		}
	}
	return quotas
}

// IdleGuarantees returns, in order, the namespaces that have a guarantee and no cluster quota in which it could hold.
func (p *Policy) IdleGuarantees() (namespaces []string) {
	for _, quota := range p.quotas {
		if name := quota.ID.Namespace; name != "" && len(quota.Guaranteed) > 0 && len(p.clusterQuotasOf(name)) == 0 {
			namespaces = append(namespaces, name)
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// Limits reports whether some quota limits or guarantees a resource of pods.
func (p *Policy) Limits(resource corev1.ResourceName) bool {
	return slices.ContainsFunc(p.quotas, func(quota ledger.Quota) bool {
		return slices.ContainsFunc(keysOf(resource), func(key ledger.Key) bool {
			_, limited := quota.Hard[key]
			return limited || !quota.Guaranteed[key].IsZero()
		})
	})
}

// keysOf returns the keys that a pod is charged if it has the same request and limit of a resource.
func keysOf(resource corev1.ResourceName) []ledger.Key {
	keys := specs.Aliases(resource)
	if slices.Contains([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}, resource) {
		keys = append(keys, ledger.Key("limits."+resource))
	}
	return keys
}
