package kubenames_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/pool/poolfile/kubenames"
)

func TestANewVersionKeepsTheOthers(t *testing.T) {
	table, err := kubenames.Parse("set name 1.1 1.2\ncontroller gone yes yes\ncontroller slip - yes\n")
	if err != nil {
		t.Fatal(err)
	}
	table.Clear("1.2")
	table.Put(kubenames.Controllers, "gone", "1.2", kubenames.Present)
	table.Clear("1.3")
	table.Put(kubenames.Controllers, "new", "1.3", kubenames.Present)
	if want := "set name 1.1 1.2 1.3\ncontroller gone yes yes -\ncontroller new - - yes\n"; !strings.HasSuffix(table.String(), "\n"+want) {
		t.Errorf("got:\n%s\nwant:\n%s", table, want)
	}
}

// The columns that `go generate` no longer writes are compared with the programs that the tests' hosts use.
func TestTableAgreesWithThePrograms(t *testing.T) {
	table := kubenames.Supported()
	for _, variable := range []string{"BERTH_TEST_KUBERNETES", "BERTH_TEST_OLDER_KUBERNETES"} {
		for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			t.Run(variable+"/"+program, func(t *testing.T) {
				if os.Getenv(variable) == "" {
					t.Skip("it needs the programs of Kubernetes in $" + variable)
				}
				run := func(args ...string) string {
					out, _ := exec.CommandContext(t.Context(), filepath.Join(os.Getenv(variable), program), args...).CombinedOutput() // a refusal is an answer
					return string(out)
				}
				minor, help, flags := regexp.MustCompile(`1\.\d+`).FindString(run("--version")), run("--help"), kubenames.Set(program)
				shown := map[kubenames.Set][]string{
					flags:                  allOf(`(?m)^ {2,6}(?:-\w, )?--([\w-]+)`, help),
					kubenames.FeatureGates: allOf(`kube:(\w+)=true\|false`, help),
				}
				switch program {
				case "kube-apiserver":
					shown[kubenames.AdmissionPlugins] = strings.Split(strings.Join(allOf(`list of admission plugins: ([\w, ]+)\.`, help), ", "), ", ")
				case "kube-controller-manager":
					shown[kubenames.Controllers] = strings.Split(strings.Join(allOf(`All controllers: (.+)`, help), ", "), ", ")
				}
				for set, names := range shown {
					if len(names) < 20 {
						t.Fatalf("the help of %s has only these of the set %s: %q", minor, set, names)
					}
					for _, name := range names {
						if table.Get(set, name, minor) == kubenames.Absent {
							t.Errorf("%s has %s %s, and the table does not", minor, set, name)
						}
					}
				}
				// The help leaves out deprecated flags.
				for _, flag := range slices.DeleteFunc(table.Names(flags), func(flag string) bool { return slices.Contains(shown[flags], flag) }) {
					has := !strings.Contains(run("--"+flag+"=1", "--help"), "unknown flag")
					if listed := table.Get(flags, flag, minor) != kubenames.Absent; listed != has {
						t.Errorf("%s has the flag %s: %t, and the table says %t", minor, flag, has, listed)
					}
				}
			})
		}
	}
}

func allOf(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}
