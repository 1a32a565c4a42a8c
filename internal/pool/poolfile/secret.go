package poolfile

import (
	"bytes"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

var (
	credentialKeys = []string{berth.SecretKeyUsername, berth.SecretKeySSHKey, berth.SecretKeyPassphrase, berth.SecretKeySudoPassword}
	caKeys         = []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey}
	signerKeys     = []string{berth.SecretKeyPrivateKey, berth.SecretKeyPublicKey}
	// secretKeys are the only keys that a message may name.
	secretKeys = slices.Concat(credentialKeys, caKeys, signerKeys, registryKeys)
)

// A secret is a Secret with its stringData merged into its data.
type secret struct {
	*source
	name string
	data map[string][]byte
	// damaged is set if a mistake in its document has been reported. Its values are then not checked.
	damaged bool
	// credential is set once it has been checked as one, which many machines may share.
	credential bool
}

// SecretValues returns every value of every Secret, named by the pool or not, so that they can be kept out of a text.
// One that is used without its line end comes in both forms.
func (f *File) SecretValues() (values [][]byte) {
	for _, s := range inOrder(f.secrets) {
		for key, value := range inOrder(s.data) {
			if line := s.line(key); line != "" {
				values = append(values, bytes.Clone(value), []byte(line))
			}
		}
	}
	return slices.CompactFunc(values, bytes.Equal)
}

func (l *loader) readSecret(s *source, root *yaml.Node) {
	before := len(l.problems)
	var object corev1.Secret
	s.secret = true
	s.decode(root, &object)
	read := &secret{source: s, name: object.Name, data: map[string][]byte{}, damaged: len(l.problems) > before}
	s.checkType(&object.TypeMeta, secretType)
	maps.Copy(read.data, object.Data)
	for key, value := range object.StringData {
		read.data[key] = []byte(value)
	}
	if len(validation.IsDNS1123Subdomain(read.name)) > 0 {
		s.report("metadata.name", "a Secret needs a name of %s", nameRule)
		l.secretsLost = true
	} else if first := l.secrets[read.name]; first != nil {
		s.report("metadata.name", "the Secret %s is already at %s:%d", read.name, first.file, first.lines[""])
	} else {
		l.secrets[read.name] = read
	}
}

// secretAt returns the Secret that a field names, if there is one to check.
func (l *loader) secretAt(field, name string) *secret {
	s := l.secrets[name]
	switch {
	case name == "" || l.problems.full():
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		l.report(field, "must be the name of a Secret, of %s", nameRule)
	case s == nil && !l.secretsLost:
		l.report(field, "there is no Secret %s in this file or its secretsFile%s", name, suggest(name, slices.Sorted(maps.Keys(l.secrets))))
	case s != nil && !s.damaged:
		return s
	}
	return nil
}

// reportKey places a problem at one of secretKeys.
func (s *secret) reportKey(key, message string) {
	field := entry("stringData", key)
	if !s.has(field) {
		field = entry("data", key)
	}
	s.report(field, "%s", message)
}

// checkKeys reports misspelt and empty keys, and those of the needed ones that are missing. Others are passed over.
func (s *secret) checkKeys(known []string, needed ...string) (ok bool) {
	before := len(*s.problems)
	misspelt := map[string]bool{}
	for key := range s.data {
		// A password is a registry's key, and in a machine's login a slip for sudo-password.
		if key == berth.SecretKeyPassword || key != corev1.ServiceAccountRootCAKey && !slices.Contains(secretKeys, key) {
			misspelt[nearest(key, known)] = true
		}
	}
	for _, key := range known {
		switch value, given := s.data[key]; {
		case given && len(bytes.TrimRight(value, "\r\n")) == 0:
			s.reportKey(key, "is empty; put a value that begins with # or & in quotes")
		case !given && misspelt[key]:
			s.report("", "the Secret %s has an unknown key; did you mean %s?", s.name, key)
		case !given && slices.Contains(needed, key):
			s.report("", "the Secret %s needs the key %s", s.name, key)
		}
	}
	return len(*s.problems) == before
}

// line returns a value without the line end that `echo | base64` or a YAML block leaves on it.
func (s *secret) line(key string) string { return string(bytes.TrimRight(s.data[key], "\r\n")) }
