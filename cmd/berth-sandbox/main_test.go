package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/berth-dev/berth/internal/cli"
	"github.com/berth-dev/berth/internal/sandbox/component"
)

var update = flag.Bool("update", false, "rewrite the output that the scripts expect")

func TestMain(m *testing.M) {
	// The scripts mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	berth := func() { os.Exit(cli.Main()) }
	testscript.Main(m, map[string]func(){
		"berth-sandbox": main, "berth": berth, "kubectl-berth": berth, "kubectl_complete-berth": berth,
		"kubectl": func() { component.Kubectl(os.Args[1:]) },
		"denier":  denier,
	})
}

// TestScripts runs both programs as their users do. Each script in testdata has a sandbox of its own.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	evaluator := filepath.Join(t.TempDir(), "evaluator")
	goCommand(t, "build", "-o", evaluator, filepath.Join(examples, "evaluator"))
	kubernetes := goCommand(t, "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		UpdateScripts:       *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("KUBECONFIG", filepath.Join(env.WorkDir, "data", "kubeconfig"))
			env.Setenv("EXAMPLES", examples)
			env.Setenv("EVALUATOR", evaluator)
			env.Setenv("KUBERNETES", kubernetes)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"eventually": eventually},
	})
}

// eventually PATTERN COMMAND... repeats a command until it prints the pattern or, negated, until it does not.
func eventually(ts *testscript.TestScript, negated bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if err := ts.Exec(args[1], args[2:]...); err == nil && pattern.MatchString(ts.ReadFile("stdout")) != negated {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("gave up on %q: %s%s", args[0], ts.ReadFile("stdout"), ts.ReadFile("stderr"))
		}
	}
}

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", args...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(output))
}

// Only the sandbox may pay for the servers, and the ledger must stay pure.
func TestImports(t *testing.T) {
	light := goCommand(t, "list", "-deps", "../berth", "../../internal/controller", "../../client/...", "../../evaluator")
	// Of kubeadm, only the types of its configuration and what they need.
	light = regexp.MustCompile(`(?m)^k8s\.io/kubernetes/cmd/kubeadm/app/(apis/(kubeadm|kubeadm/v1beta4|bootstraptoken/v1)|constants|util/errors)$`).ReplaceAllString(light, "")
	// The library for DRA drivers has its file locks from etcd's client.
	light = regexp.MustCompile(`(?m)^go\.etcd\.io/etcd/client/pkg/v3/(fileutil|verify)$`).ReplaceAllString(light, "")
	if heavy := regexp.MustCompile(`go\.etcd\.io/.*|k8s\.io/kubernetes/cmd/.*`).FindString(light); heavy != "" {
		t.Errorf("berth links %s", heavy)
	}
	if impure := regexp.MustCompile(`(?m)^(.*\..*|os|net|time|sync|context)$`).FindString(goCommand(t, "list", "-f", `{{join .Imports "\n"}}`, "../../internal/quota/ledger")); impure != "" {
		t.Errorf("the ledger imports %s", impure)
	}
}
