package device

import (
	"regexp"
	"strings"
	"sync"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
	resourceapi "k8s.io/api/resource/v1"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/lru"

	"github.com/berth-dev/berth/internal/text/quantity"
)

// celCache is made on first use, since that takes longer than the start of most commands.
var celCache = sync.OnceValue(func() *cel.Cache { return cel.NewCache(keptQuotes, cel.Features{EnableConsumableCapacity: true}) })

// boundedSelectors has the results of compileSelector for the expressions that parse quantities.
var boundedSelectors = lru.New(keptQuotes)

// compileSelector compiles a selector as the scheduler does, except that quantities are parsed in bounded time. Tenants
// write selectors, and neither CEL's cost limit nor a context stops quantity("1e-999999999").
func compileSelector(expression string) cel.CompilationResult {
	if known, found := boundedSelectors.Get(expression); found {
		return known.(cel.CompilationResult)
	}
	result := celCache().GetOrCompile(expression)
	if result.Error != nil || !strings.Contains(strings.ToLower(expression), "quantity") {
		return result
	}
	ast, _ := result.Environment.Compile(expression) // it has just compiled in this environment
	var err error
	result.Program, err = result.Environment.Program(ast, celgo.CustomDecoratorV2(boundQuantities),
		celgo.CostLimit(resourceapi.CELSelectorExpressionMaxCost), celgo.InterruptCheckFrequency(celconfig.CheckFrequency))
	if err != nil {
		result.Error = &apiservercel.Error{Type: apiservercel.ErrorTypeInternal, Detail: err.Error()}
	}
	boundedSelectors.Add(expression, result)
	return result
}

// hugeQuantity matches the quantities that Kubernetes takes and quantity.Parse refuses for their size.
var hugeQuantity = regexp.MustCompile(`^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+|[KMGTPE]i|[numkMGTPE])?$`)

// boundQuantities replaces each call of CEL's functions quantity and isQuantity.
func boundQuantities(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := step.(interpreter.InterpretableCall)
	if !isCall || call.Function() != "quantity" && call.Function() != "isQuantity" {
		return step, nil
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		text, isText := args[0].(types.String)
		if !isText {
			return types.MaybeNoSuchOverloadErr(args[0])
		}
		parsed, err := quantity.Parse(string(text))
		switch {
		case call.Function() == "isQuantity":
			return types.Bool(err == nil || hugeQuantity.MatchString(string(text)))
		case err != nil:
			return types.NewErr("the quantity %.64q: %v", string(text), err)
		default:
			return apiservercel.Quantity{Quantity: &parsed}
		}
	}), nil
}
