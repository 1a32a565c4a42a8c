package poolfile

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/text/manifest"
	"github.com/berth-dev/berth/internal/text/yamlfile"
)

var (
	poolType   = metav1.TypeMeta{APIVersion: berth.SchemeGroupVersion.String(), Kind: "Pool"}
	secretType = metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}
)

// A loader builds a File.
type loader struct {
	*File
	// source is the Pool's document.
	*source
	problems Problems
	// secretsLost is set if something could not be read that may have been a Secret.
	secretsLost bool

	store store
	// objects reads the manifests and patches.
	objects *manifest.Reader
	// localBytes is the size of the local files so far, and localRefused is set once one was past a limit.
	localBytes   int
	localRefused bool
	// hostFiles counts the entries of spec.files and of the groups' files.
	hostFiles int
}

// readPool reads the pool file's documents, and reports whether a Pool was among them.
func (l *loader) readPool(name string, data []byte) bool {
	l.readDocuments(name, data, func(s *source, root *yaml.Node) {
		if l.Pool != nil {
			s.report("", "a file has only one Pool, and the first is on line %d", l.lines[""])
			return
		}
		l.Pool, l.source = &berth.Pool{}, s
		s.decode(root, l.Pool)
		s.checkType(&l.Pool.TypeMeta, poolType)
	})
	if l.Pool == nil && !l.secretsLost {
		newSource(name, 1, &l.problems).report("", "the file has no Pool; `berth pool init` writes one")
	}
	return l.Pool != nil
}

func (l *loader) readSecretsFile() {
	const field = "spec.secretsFile"
	if l.Pool.Spec.SecretsFile == "" || !l.checkPath(field, l.Pool.Spec.SecretsFile) {
		l.secretsLost = l.secretsLost || l.isLost(field) || l.Pool.Spec.SecretsFile != ""
		return
	}
	path, err := l.resolve(l.Pool.Spec.SecretsFile)
	if err == nil {
		l.secretsText, err = l.store.readSecrets(path)
	}
	if err != nil {
		l.report(field, "%v", err)
		l.secretsLost = true
		return
	}
	l.readDocuments(path, l.secretsText, func(s *source, _ *yaml.Node) { s.report("", "the secretsFile may hold only Secrets") })
}

// readDocuments keeps a file's Secrets, and hands on its Pools.
func (l *loader) readDocuments(name string, data []byte, pool func(*source, *yaml.Node)) {
	documents, err := yamlfile.NewReader(fileLimits).Parse(data)
	if problem, failed := errors.AsType[*yamlfile.Error](err); failed {
		newSource(name, max(1, problem.Line), &l.problems).report("", "%s", problem.Message)
		l.secretsLost = true
	}
	for _, root := range yamlfile.Roots(documents) {
		s, kind := newSource(name, root.Line, &l.problems), ""
		if root.Kind == yaml.MappingNode {
			kind = peek(root, "kind")
		}
		switch {
		case strings.EqualFold(kind, poolType.Kind):
			pool(s, root)
		case strings.EqualFold(kind, secretType.Kind):
			l.readSecret(s, root)
		default:
			s.report("", "a document must have kind: Pool or kind: Secret")
			l.secretsLost = true
		}
	}
}

func (s *source) checkType(got *metav1.TypeMeta, want metav1.TypeMeta) {
	if !strings.EqualFold(got.APIVersion, want.APIVersion) {
		s.report("apiVersion", "must be %s for a %s", want.APIVersion, want.Kind)
	}
	*got = want
}
