package poolfile

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Manifest is one file of spec.manifests.
type Manifest struct {
	// Name is the file's key in [File.LocalFiles].
	Name string
	// Objects are in the order of the file, with the items of a List in its place. Each has a name.
	Objects []*unstructured.Unstructured
}

// Manifests returns a copy of each file of spec.manifests, in order. A folder gives its files by name.
func (f *File) Manifests() (manifests []Manifest) {
	for _, m := range f.manifests {
		objects := make([]*unstructured.Unstructured, len(m.Objects))
		for i, object := range m.Objects {
			objects[i] = object.DeepCopy()
		}
		manifests = append(manifests, Manifest{m.Name, objects})
	}
	return manifests
}

func (l *loader) readManifests() {
	listedAs := map[string]string{}
	for i, written := range l.Pool.Spec.Manifests {
		field := item("spec.manifests", i)
		if l.problems.full() || !l.isLocalPath(field, written) {
			continue
		}
		for _, key := range l.manifestFiles(field, localKey(written)) {
			if first, repeated := listedAs[key]; repeated {
				l.report(field, "%s is listed twice, first by %s", key, first)
				break
			}
			listedAs[key] = field
			l.readManifest(field, key)
		}
	}
}

// manifestFiles returns the keys of the files that one entry stands for. Like kubectl, it does not look into subfolders.
func (l *loader) manifestFiles(field, key string) (files []string) {
	names, isFolder, err := l.store.list(key)
	if err != nil {
		l.report(field, "%v", err)
		return nil
	}
	if !isFolder {
		return []string{key}
	}
	for _, name := range names {
		if !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))) {
			files = append(files, localKey(key+"/"+name))
		}
	}
	if len(files) == 0 {
		l.report(field, "the folder %s has no .yaml, .yml or .json file; subfolders are not searched", key)
	}
	return files
}

const forKustomize = "%s is for Kustomize; write the objects out with `kubectl kustomize`, and name that file"

func (l *loader) readManifest(field, key string) {
	data, ok := l.readLocal(field, key)
	if !ok {
		return
	}
	objects, err := l.objects.Unstructured(data)
	// Kustomize knows its file by name, so that needs no kind.
	if name := strings.ToLower(path.Base(key)); err != nil && strings.TrimSuffix(name, path.Ext(name)) == "kustomization" {
		l.report(field, forKustomize, key)
		return
	} else if err != nil {
		l.report(field, "%s: %v", key, err)
		return
	}
	for _, object := range objects {
		switch group := object.GroupVersionKind().Group; {
		case object.GetAPIVersion() == poolType.APIVersion && object.GetKind() == poolType.Kind:
			l.report(field, "%s is a pool file; keep manifests in a folder of their own", key)
			return
		case group == "kustomize.config.k8s.io":
			l.report(field, forKustomize, key)
		case object.GetName() == "":
			l.report(field, "%s: a %s needs metadata.name, as text, so that it is the same object each time that it is applied", key, object.GetKind())
		}
	}
	l.manifests = append(l.manifests, Manifest{key, objects})
}
