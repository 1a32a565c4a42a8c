package devicecmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/device/devicerule"
	"github.com/berth-dev/berth/internal/text/manifest"
)

// A preview is what rules find on this machine. It is output for programs, so fields may be added but not changed.
type preview struct {
	Devices []previewed `json:"devices"`
}

type previewed struct {
	// Rule is empty if no rules were given.
	Rule       string                                          `json:"rule,omitempty"`
	Name       string                                          `json:"name"`
	Source     string                                          `json:"source"`
	Files      []string                                        `json:"files,omitempty"`
	Shares     int                                             `json:"shares"`
	Attributes map[resourceapi.QualifiedName]string            `json:"attributes"`
	Capacity   map[resourceapi.QualifiedName]resource.Quantity `json:"capacity,omitempty"`
	Skipped    string                                          `json:"skipped,omitempty"`
}

// local has the flags of berth devices that are about this machine.
type local struct {
	wanted bool
	files  []string
	root   string
}

func newLocal(cmd *cobra.Command) *local {
	l := &local{}
	cmd.Flags().BoolVar(&l.wanted, "local", false,
		"list this machine's hardware, or what the rules of --filename would find on it; contacts no cluster")
	cmd.Flags().StringArrayVarP(&l.files, "filename", "f", nil, "with --local, a file or folder with DeviceRules, or - for standard input")
	cmd.Flags().StringVar(&l.root, "host-root", "/", "with --local, where the machine's / is")
	cmd.MarkFlagsMutuallyExclusive("local", "class")
	cmd.MarkFlagsMutuallyExclusive("local", "node")
	return l
}

func (l *local) show(cmd *cobra.Command, output *display.Flags) error {
	if !l.wanted {
		return errors.New("--filename and --host-root are for --local")
	}
	rules, err := l.rules(cmd)
	if err != nil {
		return err
	}
	survey, err := surveyor(l.root, rules)
	if err != nil {
		return err
	}
	return display.View[preview]{
		Read:  func() (preview, error) { return survey(), nil },
		Print: func(w io.Writer, p preview) { printPreview(w, p, rules) },
	}.Show(cmd, output)
}

// rules are in the order in which they would have their pick, if those that no cluster has were applied now.
func (l *local) rules(cmd *cobra.Command) ([]*berth.DeviceRule, error) {
	if len(l.files) == 0 {
		return nil, nil
	}
	documents, err := manifest.Read(l.files, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	rules, err := devicerule.FromManifests(documents)
	if err != nil {
		return nil, err
	}
	now := metav1.Now()
	for _, rule := range rules {
		if rule.CreationTimestamp.IsZero() {
			rule.CreationTimestamp = now
		}
	}
	slices.SortFunc(rules, devicerule.ByAge)
	return rules, nil
}

func printPreview(w io.Writer, p preview, rules []*berth.DeviceRule) {
	offered, skipped := [][]string{{"RULE", "DEVICE", "SOURCE", "FILES", "CAPACITY", "ATTRIBUTES"}}, [][]string{{"RULE", "SKIPPED", "ID",
		"BECAUSE"}}
	for _, d := range p.Devices {
		attributes := maps.Clone(d.Attributes)
		for _, shown := range []resourceapi.QualifiedName{berth.RuleAttribute, devicerule.DeviceAttribute, "path", "interfaceName"} {
			delete(attributes, shown)
		}
		id := display.None
		if vendor := d.Attributes["vendorID"]; vendor != "" {
			id = display.Plain(vendor + ":" + d.Attributes["productID"])
		}
		name := d.Name
		if d.Shares > 1 {
			name += fmt.Sprintf(" (%d shares)", d.Shares)
		}
		if d.Skipped != "" {
			skipped = append(skipped, []string{d.Rule, display.Plain(d.Source), id, display.Plain(d.Skipped)})
		} else {
			offered = append(offered, []string{d.Rule, name, display.Plain(d.Source), cmp.Or(display.Plain(strings.Join(d.Files, ",")),
				display.None), quantities(d.Capacity), pairs(attributes, func(text string) string { return text })})
		}
	}
	if len(rules) == 0 {
		for _, rows := range [][][]string{offered, skipped} {
			for i := range rows {
				rows[i] = rows[i][1:]
			}
		}
	}
	gap := display.PrintTables(w,
		display.Table{Rows: offered, Headings: len(rules) > 0, Details: 3}, display.Table{Rows: skipped, Headings: len(rules) > 0})
	var notes []string
	for _, rule := range rules {
		if !slices.ContainsFunc(p.Devices, func(d previewed) bool { return d.Rule == rule.Name }) {
			notes = append(notes, fmt.Sprintf("Rule %s matches nothing here.", rule.Name))
		} else if rule.Spec.NodeSelector != nil {
			notes = append(notes, fmt.Sprintf("Rule %s has a nodeSelector, which is not looked at here.", rule.Name))
		}
	}
	if len(rules) == 0 {
		notes = []string{"That is what is on USB and PCI, and the network interfaces. A rule can also match any file under /dev: " +
			"try one with -f."}
	}
	if len(notes) > 0 {
		fmt.Fprintln(w, gap+strings.Join(notes, "\n"))
	}
}
