package device

import (
	"maps"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"
	resourceapi "k8s.io/api/resource/v1"
)

// conditions is what some selectors demand of a device, as far as their text shows. It tells how two classes relate
// while there is no device to try them on.
//
// It has the operands of the selectors' outermost "&&", in one spelling. A comparison with a literal, such as
// device.driver == "example.com", maps its other side to the literal. Any other operand maps to "true".
type conditions map[string]string

func conditionsOf(selectors []resourceapi.DeviceSelector) conditions {
	all := conditions{}
	for _, selector := range selectors {
		expression := Expression(selector)
		if !all.addSelector(expression) {
			all[expression] = isTrue
		}
	}
	return all
}

const isTrue = "true"

// addSelector reports whether it could add all the operands of a selector.
func (c conditions) addSelector(expression string) bool {
	compiled := celCache().GetOrCompile(expression)
	if compiled.Error != nil {
		return false
	}
	parsed, issues := compiled.Environment.Parse(expression)
	return issues.Err() == nil && c.add(parsed.NativeRep().Expr(), parsed.NativeRep().SourceInfo())
}

func (c conditions) add(e ast.Expr, source *ast.SourceInfo) bool {
	if e.Kind() == ast.LiteralKind && e.AsLiteral() == types.True {
		return true
	}
	value := isTrue
	switch call := e.AsCall(); call.FunctionName() {
	case operators.LogicalAnd:
		left, right := c.add(call.Args()[0], source), c.add(call.Args()[1], source)
		return left && right
	case operators.Equals:
		term, literal := call.Args()[0], call.Args()[1]
		if term.Kind() == ast.LiteralKind {
			term, literal = literal, term
		}
		if text, err := parser.Unparse(literal, source); err == nil && literal.Kind() == ast.LiteralKind {
			e, value = term, text
		}
	}
	text, err := parser.Unparse(e, source)
	if err == nil {
		c[text] = value
	}
	return err == nil
}

// and returns the conditions of both.
func (c conditions) and(other conditions) conditions {
	both := conditions{}
	maps.Copy(both, other)
	maps.Copy(both, c)
	return both
}

// onlyDriver reports whether the conditions look at nothing but a device's driver.
func (c conditions) onlyDriver() bool {
	_, found := c["device.driver"]
	return len(c) == 0 || len(c) == 1 && found
}

// implies reports whether a device that meets these conditions is sure to meet the others.
func (c conditions) implies(other conditions) bool {
	for term, value := range other {
		if c[term] != value {
			return false
		}
	}
	return true
}

// excludes reports whether a device that meets these conditions is sure not to meet the others.
func (c conditions) excludes(other conditions) bool {
	for term, value := range other {
		if own, found := c[term]; found && own != value {
			return true
		}
	}
	return false
}
