package render

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// A UserManifest is a file of spec.manifests.
type UserManifest struct {
	poolfile.Manifest
	// Digest changes with its objects, and not with its name, comments or layout. It also changes with an
	// earlier file's version of one of its objects, since applying that undoes this one's.
	Digest string
}

// UserManifests returns the files of spec.manifests, in order.
func (p *Pool) UserManifests() (manifests []UserManifest) {
	type identity struct {
		kind            schema.GroupKind
		namespace, name string
	}
	latest := map[identity]string{}
	for _, file := range p.File.Manifests() {
		var digests []byte
		for _, object := range file.Objects {
			id := identity{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
			latest[id] = Digest(latest[id] + string(must(json.Marshal(object))))
			digests = append(digests, latest[id]...)
		}
		manifests = append(manifests, UserManifest{file, Digest(string(digests))})
	}
	return manifests
}

// UsesHostNetwork reports whether it has a workload in the hosts' network, as every network plugin has.
func (m UserManifest) UsesHostNetwork() bool {
	return slices.ContainsFunc(m.Objects, func(object *unstructured.Unstructured) bool {
		uses, _, _ := unstructured.NestedBool(object.Object, "spec", "template", "spec", "hostNetwork") // other kinds have no such field
		return uses
	})
}

// NeedsBerth reports whether it has an object of a kind, or in the namespace, that comes with Berth's controller.
func (m UserManifest) NeedsBerth() bool {
	return slices.ContainsFunc(m.Objects, func(object *unstructured.Unstructured) bool {
		group := object.GroupVersionKind().Group
		return group == berth.GroupName || group == aaq.GroupName || object.GetNamespace() == install.Namespace
	})
}

// PublicDigest leaves out its Secrets, whose values could be guessed from a digest that many can read.
func (m UserManifest) PublicDigest() string {
	return Digest(string(must(json.Marshal(slices.DeleteFunc(slices.Clone(m.Objects), IsSecret)))))
}

// IsSecret reports whether an object is a Secret.
func IsSecret(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
}
