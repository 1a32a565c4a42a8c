package poolfile_test

import (
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func schema(t *testing.T) *spec.Schema {
	t.Helper()
	var s spec.Schema
	if err := json.Unmarshal([]byte(poolfile.Schema), &s); err != nil {
		t.Fatal(err)
	}
	return &s
}

func validateBySchema(t *testing.T, text string) error {
	t.Helper()
	for document := range strings.SplitSeq(text, "\n---\n") {
		var value any
		if err := yaml.Unmarshal([]byte(document), &value); err != nil {
			t.Fatal(err)
		}
		if err := validate.AgainstSchema(schema(t), value, strfmt.Default); err != nil {
			return err
		}
	}
	return nil
}

func TestExamples(t *testing.T) {
	var texts []string
	for _, path := range examples(t) {
		texts = append(texts, string(must(os.ReadFile(path))))
	}
	manual := string(must(os.ReadFile("../../../docs/reference/pool-file.md")))
	for _, block := range regexp.MustCompile("(?s)```yaml\n(apiVersion: berth.*?)```").FindAllStringSubmatch(manual, -1) {
		texts = append(texts, block[1])
	}
	for _, text := range texts {
		if file := parse(t, text); file.Validate("") != nil || len(file.Warnings) > 0 {
			t.Errorf("mistakes: %v\nwarnings: %v\nin:\n%s", file.Validate(""), file.Warnings, text)
		}
		if err := validateBySchema(t, text); err != nil {
			t.Errorf("%v\nin:\n%s", err, text)
		}
	}
}

func TestSchemaFindsMistakes(t *testing.T) {
	for want, text := range map[string]string{
		"spec.vip":   oneMaster + "  vip: 1",
		"roles":      head + "  machines: [{host: a, roles: [Worker]}]",
		"ssh.port":   oneMaster + "  ssh: {port: 70000}",
		"machines":   head + "  ssh: {}",
		"apiVersion": strings.Replace(oneMaster, "v1alpha1", "v1", 1),
	} {
		wantError(t, validateBySchema(t, text), want)
	}
}

// A new field needs `go generate ./tools/poolschema`, and a place in the manual.
func TestSchemaAndManualHaveEveryField(t *testing.T) {
	manual := string(must(os.ReadFile("../../../docs/reference/pool-file.md")))
	var visit func(reflect.Type, spec.Schema)
	visit = func(typ reflect.Type, s spec.Schema) {
		if typ.Kind() == reflect.Slice && s.Items != nil {
			typ, s = typ.Elem(), *s.Items.Schema
		} else if typ.Kind() == reflect.Pointer {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct || typ.PkgPath() != reflect.TypeFor[berth.Pool]().PkgPath() {
			return
		}
		for field := range typ.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "" {
				visit(field.Type, s)
				continue
			}
			property, found := s.Properties[name]
			if !found {
				t.Errorf("the schema lacks %s of %s", name, typ)
			}
			if !regexp.MustCompile("[`.]" + name + "[`.]").MatchString(manual) {
				t.Errorf("the manual lacks %s of %s", name, typ)
			}
			visit(field.Type, property)
		}
	}
	visit(reflect.TypeFor[berth.PoolSpec](), schema(t).OneOf[0].Properties["spec"])
}
