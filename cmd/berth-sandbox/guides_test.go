package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/manual"
)

var patience = flag.Duration("patience", 3*time.Minute, "how long TestGuides waits for the output that a page shows")

// TestGuides follows each guide as its reader would, against a real control plane.
//
// A page is such a guide if it has the comment "<!-- TestGuides -->". It may then have two kinds of block:
//
//   - A yaml block is a file. Its first line names it, as in "# quota.yaml", and a later command must use it.
//   - A console block has commands after "$ ", each followed by all that it prints. A command must succeed unless
//     the page shows an error. One that only reads is repeated until it prints what the page shows, so a guide waits
//     for the cluster by showing the state that it waits for. See outputPattern for what may differ.
//
// A command that is named in a sentence must be run by some block too. Commands can read the folder examples.
//
// The guides run at the same time in one sandbox, so each needs namespaces of its own. A guide that installs Berth has
// "<!-- TestGuides bare" instead, with a shell script on the comment's other lines. It gets a sandbox of its own without
// Berth, in which the script runs first, and every image that follows an --image on the page is this build of berth.
func TestGuides(t *testing.T) {
	t.Parallel()
	var sharing []*guide
	for _, page := range manualPages(t) {
		g, err := readGuide(page, repositoryFile(t, page.Path))
		switch {
		case err != nil:
			t.Error(err)
		case g == nil:
		case g.bare:
			t.Run(g.name(), func(t *testing.T) {
				t.Parallel()
				g.follow(t, startSandbox(t, sandbox.Options{Bare: true, Programs: g.programs}))
			})
		default:
			sharing = append(sharing, g)
		}
	}
	if len(sharing) == 0 {
		t.Fatal("no page has the comment <!-- TestGuides -->")
	}
	t.Run("shared", func(t *testing.T) {
		t.Parallel()
		s := startSandbox(t, sandbox.Options{})
		for _, g := range sharing {
			t.Run(g.name(), func(t *testing.T) {
				t.Parallel()
				g.follow(t, s)
			})
		}
	})
}

func startSandbox(t *testing.T, options sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	program, err := exec.LookPath("berth-sandbox")
	if err != nil {
		t.Fatal(err)
	}
	options.Dir, options.Executable = t.TempDir(), program
	s, err := sandbox.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

// A guide is what a page tells its reader to do.
type guide struct {
	path string
	// bare is set if the guide needs a cluster without Berth. Only then has it a setup script and programs.
	bare     bool
	setup    string
	programs map[string]string
	steps    []step
}

// A step either saves text as a file, or runs a command that should print text.
type step struct {
	line                int
	file, command, text string
}

var (
	guideComment = regexp.MustCompile(`(?s)<!-- TestGuides( bare)?\s(.*?)-->`)
	imageFlag    = regexp.MustCompile("--image[ =]([^\\s`]+)")
	fileName     = regexp.MustCompile(`^# ([\w-]+\.yaml)\n`)
	namedCommand = regexp.MustCompile(`^(berth|berth-sandbox|kubectl|helm|go) `)
	readsOnly    = regexp.MustCompile(`^(berth (check|devices|queue|quota|version|why)|kubectl( -n \S+)? (describe|events|get))\b`)
	showsError   = regexp.MustCompile(`(?mi)^error\b`)
)

// readGuide returns nil if the page is not a guide to run. It fails on anything that the page shows and no step covers.
func readGuide(page *manual.Page, source string) (*guide, error) {
	comment := guideComment.FindStringSubmatch(source)
	if comment == nil || slices.ContainsFunc(page.Spans, guideComment.MatchString) {
		return nil, nil // A page may quote the comment without being a guide.
	}
	g := &guide{path: page.Path, bare: comment[1] != "", setup: comment[2], programs: map[string]string{}}
	for _, match := range imageFlag.FindAllStringSubmatch(source, -1) {
		g.programs[match[1]] = "berth"
	}
	var problems []error
	for _, block := range page.Blocks {
		switch name := fileName.FindStringSubmatch(block.Text); {
		case block.Language == "yaml" && name != nil:
			g.steps = append(g.steps, step{line: block.Line, file: name[1], text: block.Text})
		case block.Language == "console" && strings.HasPrefix(block.Text, "$ "):
			g.steps = append(g.steps, commands(block)...)
		default:
			problems = append(problems, fmt.Errorf(`%s:%d: nothing runs this block; make it a console block that begins with "$ ", `+
				`or a yaml block that begins with "# NAME.yaml"`, g.path, block.Line))
		}
	}
	for i, s := range g.steps {
		if s.file != "" && !runs(g.steps[i:], s.file) {
			problems = append(problems, fmt.Errorf("%s:%d: no later command uses %s", g.path, s.line, s.file))
		}
	}
	for _, span := range page.Spans {
		if namedCommand.MatchString(span) && !runs(g.steps, span) {
			problems = append(problems, fmt.Errorf("%s: the text names `%s`, and no block runs it", g.path, span))
		}
	}
	return g, errors.Join(problems...)
}

// commands splits a console block. A command goes on to the next line after a backslash.
func commands(block manual.Block) (steps []step) {
	for i, line := range slices.Collect(strings.Lines(block.Text)) {
		command, isCommand := strings.CutPrefix(line, "$ ")
		switch last := len(steps) - 1; {
		case isCommand:
			steps = append(steps, step{line: block.Line + i, command: command})
		case strings.HasSuffix(steps[last].command, "\\\n"):
			steps[last].command += line
		default:
			steps[last].text += line
		}
	}
	return steps
}

// runs reports whether one of the commands has all the words.
func runs(steps []step, words string) bool {
	return slices.ContainsFunc(steps, func(s step) bool {
		has := strings.Fields(s.command)
		return !slices.ContainsFunc(strings.Fields(words), func(word string) bool { return !slices.Contains(has, word) })
	})
}

func (g *guide) name() string { return strings.TrimSuffix(path.Base(g.path), ".md") }

func (g *guide) follow(t *testing.T, s *sandbox.Sandbox) {
	dir := t.TempDir()
	examples, err := fs.Sub(repository, "examples")
	if err := errors.Join(err, os.CopyFS(filepath.Join(dir, "examples"), examples)); err != nil {
		t.Fatal(err)
	}
	shell := func(script string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig(), "KUBECACHEDIR="+filepath.Join(dir, "cache"), "KUBERC=off")
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	if output, err := shell(g.setup); err != nil {
		t.Fatalf("%s: the script in its comment: %v\n%s", g.path, err, output)
	}
	for _, step := range g.steps {
		var err error
		switch try := func() error { return step.judge(shell(step.command)) }; {
		case step.file != "":
			wholeObjects(t, step.text)
			err = os.WriteFile(filepath.Join(dir, step.file), []byte(step.text), 0o600)
		case readsOnly.MatchString(step.command):
			err = repeat(try)
		default:
			err = errors.Join(repeat(func() error { return takesPods(t.Context(), s) }), try())
		}
		if err != nil {
			t.Fatalf("%s:%d: %s%v", g.path, step.line, step.command, err)
		}
	}
}

// judge compares what a command did with what the page shows.
func (s step) judge(output string, err error) error {
	if (err != nil) != showsError.MatchString(s.text) || !outputPattern(s.text).MatchString(squeezeLines(output)) {
		return fmt.Errorf("printed, with the error %s:\n%s\nThe page shows:\n%s", fmt.Sprint(err), output, s.text)
	}
	return nil
}

// repeat returns nil as soon as try does, or its last error once patience has run out.
func repeat(try func() error) error {
	for deadline := time.Now().Add(*patience); ; time.Sleep(200 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// takesPods fails while a new namespace lacks its service account. A person cannot type fast enough to notice that.
func takesPods(ctx context.Context, s *sandbox.Sandbox) error {
	namespaces, err := s.Kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Active"})
	if err != nil {
		return err
	}
	for _, namespace := range namespaces.Items {
		if _, err := s.Kube.CoreV1().ServiceAccounts(namespace.Name).Get(ctx, "default", metav1.GetOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// varying pairs what a page shows with the pattern of what may stand there.
var varying = []struct{ shown, printed string }{
	{`(?m:^\.\.\.\n)`, `(?:.*\n)*`},
	{`\.\.\.`, `.*`},
	{`\b\d+s\b`, `[\dhms]+`},
	{`\bsimulated-\d\b`, `simulated-\d`},
	// Kubernetes makes the ends of names from these characters, so that they spell no word.
	{`-[bcdfghjklmnpqrstvwxz2456789]{5,10}\b`, `-[bcdfghjklmnpqrstvwxz2456789]{5,10}`},
}

// outputPattern matches the whole of an output that is as shown, apart from blank lines, the width of columns, ages that
// are shown in seconds, the names of simulated nodes and generated names. Three dots stand for any text within a line,
// or alone for any lines.
func outputPattern(shown string) *regexp.Regexp {
	var alternatives []string
	for _, v := range varying {
		alternatives = append(alternatives, "("+v.shown+")")
	}
	shown = squeezeLines(shown)
	pattern, done := "^", 0
	for _, at := range regexp.MustCompile(strings.Join(alternatives, "|")).FindAllStringSubmatchIndex(shown, -1) {
		which := slices.IndexFunc(at[2:], func(index int) bool { return index >= 0 }) / 2
		pattern += regexp.QuoteMeta(shown[done:at[0]]) + varying[which].printed
		done = at[1]
	}
	return regexp.MustCompile(pattern + regexp.QuoteMeta(shown[done:]) + "$")
}

func squeezeLines(text string) (squeezed string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			squeezed += strings.Join(words, " ") + "\n"
		}
	}
	return squeezed
}

func TestGuidesTolerateOnlyWhatVaries(t *testing.T) {
	failed := errors.New("exit status 1")
	for _, c := range []struct {
		shown, printed string
		err            error
		want           bool
	}{
		{"web-7d9c5b6f4-x2x8p   3s   simulated-1", "web-55bb86fd7c-qqqqq 1m20s simulated-3\n\n", nil, true},
		{"a\n...\nb ... c", "a\n1\n2\nb 3 4 c", nil, true},
		{"error: no", "error: no", failed, true},
		{"error: no", "error: no", nil, false},
		{"done", "done", failed, false},
		{"asks 500m", "asks 250m", nil, false},
		{"web-x2x8p", "api-x2x8p", nil, false},
		{"a", "a\nWarning: b", nil, false},
		{"a ... c", "a b\nb c", nil, false},
		{"", "anything", nil, false},
	} {
		if err := (step{text: c.shown}).judge(c.printed, c.err); (err == nil) != c.want {
			t.Errorf("%q, shown as %q with the error %s: accepted is %t", c.printed, c.shown, c.err, !c.want)
		}
	}
}

func TestGuidesShowNothingThatIsNotRun(t *testing.T) {
	apply := manual.Block{Language: "console", Text: "$ kubectl apply \\\n  -f a.yaml\ncreated\n"}
	file := manual.Block{Language: "yaml", Text: "# a.yaml\n"}
	for want, page := range map[string]manual.Page{
		"<nil>":                        {Blocks: []manual.Block{file, apply}, Spans: []string{"kubectl apply -f"}},
		"nothing runs this block":      {Blocks: []manual.Block{{Language: "sh", Text: "berth check\n"}}},
		"no later command uses a.yaml": {Blocks: []manual.Block{apply, file}},
		"names `kubectl delete`":       {Blocks: []manual.Block{apply}, Spans: []string{"kubectl delete"}},
	} {
		if _, err := readGuide(&page, "<!-- TestGuides -->"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
