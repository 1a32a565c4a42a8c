package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli"
	"github.com/berth-dev/berth/internal/device/devicerule"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/manual"
	"github.com/berth-dev/berth/internal/text/manifest"
)

var repository = os.DirFS("../..")

func manualPages(t *testing.T) []*manual.Page {
	t.Helper()
	pages, err := manual.Read(repository)
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func repositoryFile(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// TestManualIsApplied gives each file under examples and each block of the manual to what a reader would give it to.
// It fails on a block for which it knows nothing.
func TestManualIsApplied(t *testing.T) {
	s := startSandbox(t, sandbox.Options{})
	t.Setenv("KUBECONFIG", s.Kubeconfig())
	t.Setenv("KUBECACHEDIR", t.TempDir())
	t.Setenv("KUBERC", "off")

	const first = "examples/team.yaml" // It has the namespace of all the others.
	tryManifest(t, repositoryFile(t, first))
	tryCommand(t, "kubectl wait -n vision --for=create serviceaccount/default --timeout=3m", "")
	if err := fs.WalkDir(repository, "examples", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && path.Ext(name) != ".go" && path.Ext(name) != ".csv" && name != first {
			t.Run(name, func(t *testing.T) { tryManifest(t, repositoryFile(t, name)) })
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for _, page := range manualPages(t) {
		if g, _ := readGuide(page, repositoryFile(t, page.Path)); g != nil {
			continue // TestGuides runs its blocks, in their order, and reports its mistakes.
		}
		for _, block := range page.Blocks {
			t.Run(fmt.Sprintf("%s:%d", page.Path, block.Line), func(t *testing.T) { tryBlock(t, page, block) })
		}
	}
}

var (
	heredoc  = regexp.MustCompile(`(?ms)^kubectl apply -f - <<END\n(.*?)^END$`)
	patch    = regexp.MustCompile(`(?m)^kubectl patch (?:.*\\\n)*.*`)
	olderDRA = regexp.MustCompile(`^resource\.k8s\.io/v1(alpha|beta)`)
	// strayManifest finds what is left of one in a block that is not run.
	strayManifest = regexp.MustCompile(`<<|kubectl .*\bpatch |\b(apiVersion|kind|spec)"?:`)
)

func tryBlock(t *testing.T, page *manual.Page, block manual.Block) {
	switch block.Language {
	case "yaml":
		tryManifest(t, block.Text)
	case "go":
		tryGo(t, page, block.Text)
	case "sh", "console", "text":
		for _, match := range heredoc.FindAllStringSubmatch(block.Text, -1) {
			tryManifest(t, match[1])
		}
		for _, command := range patch.FindAllString(block.Text, -1) {
			// To a patch, an unknown field is only a warning.
			tryCommand(t, command+" --warnings-as-errors", "")
		}
		if stray := strayManifest.FindString(patch.ReplaceAllString(heredoc.ReplaceAllString(block.Text, ""), "")); stray != "" {
			t.Errorf("%q looks like a manifest that nothing applies; put it in a yaml block", stray)
		}
	default:
		t.Errorf("nothing checks a block in the language %q", block.Language)
	}
}

func tryManifest(t *testing.T, text string) {
	objects := wholeObjects(t, text)
	has := func(kind string) bool {
		return slices.ContainsFunc(objects, func(o unstructured.Unstructured) bool { return o.GetKind() == kind })
	}
	if has("Pool") {
		if _, err := poolfile.Parse(poolfile.DefaultPath, []byte(text)); err != nil {
			t.Error(err)
		}
		return
	}
	if slices.ContainsFunc(objects, func(o unstructured.Unstructured) bool { return olderDRA.MatchString(o.GetAPIVersion()) }) {
		text = tryCommand(t, "berth convert -", text)
	}
	tryCommand(t, "kubectl apply --validate=strict -f -", text)

	// The rest is what the API server takes unseen, and the agent refuses later.
	if has("DeviceRule") {
		documents, err := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text))
		if err == nil {
			_, err = devicerule.FromManifests(documents)
		}
		if err != nil {
			t.Error(err)
		}
	}
	for _, object := range objects {
		tryParameters(t, object.Object)
	}
}

// wholeObjects refuses fragments, and keys that are set twice, of which kubectl would keep the last.
func wholeObjects(t *testing.T, text string) (objects []unstructured.Unstructured) {
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects
		}
		var object unstructured.Unstructured
		if err = cmp.Or(err, yaml.Unmarshal(document, &object.Object)); err != nil || object.GetAPIVersion() == "" || object.GetKind() == "" {
			t.Fatal(errors.Join(errors.New("each document must be a whole object, with apiVersion and kind"), err))
		}
		// A Pool may override what it merges, and its loader knows the difference.
		if _, err := yaml.YAMLToJSONStrict(document); err != nil && object.GetKind() != "Pool" {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
}

// tryParameters checks the opaque configurations for Berth's driver, at any depth.
func tryParameters(t *testing.T, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			tryParameters(t, item)
		}
	case map[string]any:
		if parameters, found := value["parameters"]; found && value["driver"] == berth.DriverName {
			data, err := json.Marshal(parameters)
			if err == nil {
				_, err = devicerule.Decode(data)
			}
			if err != nil {
				t.Error(err)
			}
		}
		for _, field := range value {
			tryParameters(t, field)
		}
	}
}

// tryGo accepts an excerpt of a file that the page links to, whatever its indentation, or a file that compiles.
func tryGo(t *testing.T, page *manual.Page, code string) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if slices.ContainsFunc(page.Links, func(link manual.Link) bool {
		return path.Ext(link.Path) == ".go" && strings.Contains(squeeze(repositoryFile(t, link.Path)), squeeze(code))
	}) {
		return
	}
	file := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(file, []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	// This compiles, and saves the time of linking.
	if output, err := exec.CommandContext(t.Context(), "go", "list", "-export", file).CombinedOutput(); err != nil {
		t.Errorf("it is in no Go file that the page links to, and does not compile by itself: %v\n%s", err, output)
	}
}

// tryCommand runs a line of shell, and returns its output.
func tryCommand(t *testing.T, line, input string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, &stderr)
	}
	t.Logf("%s\n%s%s", line, output, &stderr)
	return string(output)
}

// TestManualNamesRealCommands looks up the command and the flags of each line of berth, and runs none.
func TestManualNamesRealCommands(t *testing.T) {
	line := regexp.MustCompile(`(?m)(?:^|\$ |\| |; )berth ([^|>#)\n]*)`)
	substitution := regexp.MustCompile(`\$\(.*?\)`)
	for _, page := range manualPages(t) {
		texts := slices.Clone(page.Spans)
		for _, block := range page.Blocks {
			if block.Language == "sh" || block.Language == "console" {
				texts = append(texts, block.Text)
			}
		}
		for _, match := range line.FindAllStringSubmatch(substitution.ReplaceAllString(strings.Join(texts, "\n"), "VALUE"), -1) {
			root := cli.New("berth", genericiooptions.NewTestIOStreamsDiscard())
			root.InitDefaultCompletionCmd()
			cmd, args, err := root.Find(strings.Fields(match[1]))
			if err != nil || cmd.HasSubCommands() && len(args) > 0 && args[0] != "--help" {
				t.Errorf("%s: there is no command berth %s", page.Path, match[1])
				continue
			}
			cmd.InitDefaultHelpFlag() // which also brings in the flags that it inherits
			for _, arg := range args {
				flag, _, _ := strings.Cut(arg, "=")
				long, short := strings.HasPrefix(flag, "--"), len(flag) == 2 && flag[0] == '-'
				if long && cmd.Flags().Lookup(flag[2:]) == nil || short && cmd.Flags().ShorthandLookup(flag[1:]) == nil {
					t.Errorf("%s: %s has no flag %s", page.Path, cmd.CommandPath(), flag)
				}
			}
		}
	}
}

// The generated reference leaves this program out, since linking it would slow every `go generate`.
func TestManualHasEveryFlagOfTheSandbox(t *testing.T) {
	page := repositoryFile(t, "docs/guides/sandbox.md")
	for _, command := range []string{"demo", "up", "bench"} {
		// Any global ones are those that Kubernetes' packages register when they are linked.
		help, _, _ := strings.Cut(tryCommand(t, "berth-sandbox "+command+" --help", ""), "Global Flags:")
		flags := regexp.MustCompile(`(?m)^ +(--[a-z-]+)`).FindAllStringSubmatch(help, -1)
		if len(flags) == 0 {
			t.Errorf("found no flag in the help of %s", command)
		}
		for _, flag := range flags {
			if !regexp.MustCompile("`" + flag[1] + "[ `]").MatchString(page) {
				t.Errorf("docs/guides/sandbox.md lacks %s of %s", flag[1], command)
			}
		}
	}
}
