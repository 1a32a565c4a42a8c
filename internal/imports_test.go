// Package internal_test checks who may import whom.
package internal_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const prefix = "github.com/berth-dev/berth/internal/"

// A rule forbids some packages to depend on others, even through a third. A name that ends in "/..." stands for a
// folder and all below it, as it does for the go command.
type rule struct {
	why                  string
	packages, exceptions string
	mayNotNeed           string
}

const forTests = "sandbox/... testsupport/... pool/testhost/... device/hardware/hardwaretest"

var rules = []rule{
	{why: "the ledger is pure", packages: "quota/ledger", mayNotNeed: "..."},
	{why: "these serve every part", packages: "text/... packaging/...", mayNotNeed: "quota/... device/... pool/... install/... controller/... cli/..."},
	{
		why:      "only the controller runs the engine; the others know its contract",
		packages: "install/... pool/... device/... quota/inspect quota/contract quota/price", mayNotNeed: "quota/engine",
	},
	{
		why:      "the engine knows none of the parts that are built on it",
		packages: "quota/engine quota/inflight", mayNotNeed: "quota/manager quota/watch quota/admit quota/price/dra quota/price/launcher quota/price/sidecar",
	},
	{why: "the command line asks the leader, and has no ledger of its own", packages: "cli/quotacmd", mayNotNeed: "quota/engine"},
	{why: "reports read snapshots", packages: "quota/report", mayNotNeed: "quota/gate"},
	{why: "a source of prices knows no other", packages: "quota/price/dra", mayNotNeed: "quota/price/launcher quota/price/sidecar/..."},
	{why: "a source of prices knows no other", packages: "quota/price/launcher", mayNotNeed: "quota/price/dra quota/price/sidecar/..."},
	{why: "a source of prices knows no other", packages: "quota/price/sidecar/...", mayNotNeed: "quota/price/dra quota/price/launcher"},
	{why: "quota and devices work on any cluster", packages: "quota/... device/... install/... controller/...", mayNotNeed: "pool/..."},
	{why: "quota and devices do not know how they are run", packages: "quota/... device/...", mayNotNeed: "install/... controller/..."},
	{why: "only programs have a command line", packages: "...", exceptions: "cli/... sandbox/demo", mayNotNeed: "cli/..."},
	{
		why:      "only tests have a sandbox",
		packages: "...", exceptions: forTests, mayNotNeed: forTests,
	},
}

func matches(patterns, name string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		folder, below := strings.CutSuffix(pattern, "...")
		return name == strings.TrimSuffix(folder, "/") || below && strings.HasPrefix(name, folder)
	})
}

// readImports returns what each package imports from under internal/, leaving out its tests.
func readImports(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		folder := path.Dir(filepath.ToSlash(name))
		own := imports[folder]
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			if imported, found := strings.CutPrefix(imported, prefix); found {
				own = append(own, imported)
			}
		}
		imports[folder] = own
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

// chainTo returns the shortest chain of imports from a package to one that matches, or nil.
func chainTo(imports map[string][]string, from, patterns string) []string {
	seen := map[string]bool{from: true}
	for chains := [][]string{{from}}; len(chains) > 0; chains = chains[1:] {
		chain := chains[0]
		for _, next := range imports[chain[len(chain)-1]] {
			longer := append(slices.Clone(chain), next)
			if matches(patterns, next) {
				return longer
			}
			if !seen[next] {
				seen[next] = true
				chains = append(chains, longer)
			}
		}
	}
	return nil
}

func TestWhoMayImportWhom(t *testing.T) {
	imports := readImports(t)
	for _, r := range rules {
		for name := range imports {
			if !matches(r.packages, name) || matches(r.exceptions, name) {
				continue
			}
			if chain := chainTo(imports, name, r.mayNotNeed); chain != nil {
				t.Errorf("%s, but %s", strings.Join(chain, " imports "), r.why)
			}
		}
	}
}

// A rule about a folder that has moved could never fail.
func TestRulesNameRealPackages(t *testing.T) {
	imports := readImports(t)
	for _, r := range rules {
		for pattern := range strings.FieldsSeq(r.packages + " " + r.exceptions + " " + r.mayNotNeed) {
			found := false
			for name := range imports {
				found = found || matches(pattern, name)
			}
			if !found {
				t.Errorf("%q matches no package", pattern)
			}
		}
	}
}
