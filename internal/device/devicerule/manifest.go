package devicerule

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/text/manifest"
)

const ruleKind = "DeviceRule"

// FromManifests returns the DeviceRules among the documents, of which there must be one, and refuses any with a mistake.
func FromManifests(documents []*manifest.Document) (rules []*berth.DeviceRule, err error) {
	version := berth.SchemeGroupVersion.String()
	var budget manifest.DecodeBudget
	names := map[string]bool{}
	err = manifest.EachObject(documents, func(n *yaml.Node, apiVersion, kind string) error {
		if kind == ruleKind+"List" || !strings.EqualFold(kind, ruleKind) && !strings.EqualFold(apiVersion, version) {
			return nil
		}
		if kind != ruleKind || apiVersion != version {
			return fmt.Errorf("this has kind %q in %q, and a rule has kind %q in %q", kind, apiVersion, ruleKind, version)
		}
		rule, err := decodeRule(n, &budget)
		if err == nil && names[rule.Name] {
			err = errors.New("an earlier one has the same name")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", manifest.Label(n, kind), err)
		}
		rules, names[rule.Name] = append(rules, rule), true
		return nil
	})
	if err == nil && len(rules) == 0 {
		err = errors.New("the input has no " + ruleKind)
	}
	return rules, err
}

// decodeRule reads a node as kubectl and the API server would, so an unquoted 0302 is a number and is refused.
func decodeRule(n *yaml.Node, budget *manifest.DecodeBudget) (*berth.DeviceRule, error) {
	err := budget.Take(n)
	if err != nil {
		return nil, err
	}
	data, err := manifest.ToJSON(n, reflect.TypeFor[berth.DeviceRule](), nil)
	if err != nil {
		return nil, err
	}
	rule := &berth.DeviceRule{}
	if unknown, err := Unmarshal(data, rule); err != nil || len(unknown) > 0 {
		return nil, errors.Join(append(unknown, err)...)
	}
	return rule, Validate(rule)
}
