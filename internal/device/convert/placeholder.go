package convert

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-dev/berth/internal/text/manifest"
)

// placeholder matches what a later step, such as envsubst, Helm, sed or a person, is to replace:
// ${NAME}, $NAME, $(NAME), {{ .Name }}, <name>, __NAME__, %NAME% and @NAME@.
var placeholder = regexp.MustCompile(`\$[{(A-Za-z_]|\{\{|<[A-Za-z][\w -]*>|__[A-Za-z]\w*__|%[A-Za-z]\w*%|@[A-Za-z]\w*@`)

// placeholders are the values of an object that are not known yet, and so cannot be checked. The zero value has none.
type placeholders struct {
	// undecodable has those that stand for something other than a string. They are decoded as if they were left out.
	undecodable map[*yaml.Node]bool
	// fields has the path of each, and holders the paths of all that holds one.
	fields, holders map[string]bool
}

func findPlaceholders(root *yaml.Node, objectType reflect.Type) placeholders {
	p := placeholders{undecodable: map[*yaml.Node]bool{}, fields: map[string]bool{}, holders: map[string]bool{}}
	manifest.EachScalar(root, objectType, func(f manifest.ScalarField) {
		if !placeholder.MatchString(f.Node.Value) {
			return
		}
		path := f.Path.String()
		p.fields[path] = true
		if f.GoType.Kind() != reflect.String {
			p.undecodable[f.Node] = true
		}
		for holder := parentPath(path); holder != "" && !p.holders[holder]; holder = parentPath(holder) {
			p.holders[holder] = true
		}
	})
	return p
}

func parentPath(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

// mayMend reports whether a mistake may go away once the placeholders are filled in.
func (p placeholders) mayMend(mistake *field.Error) bool {
	if p.fields == nil {
		return false
	}
	// A key may have a placeholder too. Validation then gives the key as the value, or as part of the path.
	if reflect.ValueOf(mistake.BadValue).Kind() == reflect.String && placeholder.MatchString(fmt.Sprint(mistake.BadValue)) {
		return true
	}
	if p.holders[mistake.Field] || placeholder.MatchString(mistake.Field) {
		return true
	}
	for path := mistake.Field; path != ""; path = parentPath(path) {
		if p.fields[path] {
			return true
		}
	}
	return false
}
