package poolfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// Marshal writes a pool and its Secrets as YAML documents, with fields in the order of their types.
// With a nil pool it writes a secretsFile. It neither checks nor fills in anything but apiVersion and kind.
func Marshal(pool *berth.Pool, secrets ...*corev1.Secret) ([]byte, error) {
	var objects []any
	if pool != nil {
		typed := *pool
		typed.TypeMeta = poolType
		objects = append(objects, &typed)
	}
	for _, s := range secrets {
		typed := *s
		typed.TypeMeta = secretType
		objects = append(objects, &typed)
	}
	var out bytes.Buffer
	for i, object := range objects {
		if i > 0 {
			out.WriteString("---\n")
		}
		if err := writeDocument(&out, object); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func writeDocument(out *bytes.Buffer, object any) error {
	data, err := json.Marshal(object)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	root := readNode(decoder, "")
	// TypeMeta has kind first, and people have apiVersion first.
	root.Content = slices.Concat(root.Content[2:4], root.Content[:2], root.Content[4:])
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(root); err != nil {
		return err
	}
	return encoder.Close()
}

// readNode turns the next value of valid JSON into YAML.
func readNode(decoder *json.Decoder, field string) *yaml.Node {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case string:
		return textNode(token)
	case json.Delim:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for decoder.More() {
			if n.Kind == yaml.SequenceNode {
				n.Content = append(n.Content, readNode(decoder, field))
				continue
			}
			key := readNode(decoder, field)
			at := child(field, key.Value)
			if value := readNode(decoder, at); !isPadding(value, at) {
				n.Content = append(n.Content, key, value)
			}
		}
		_, _ = decoder.Token() // the closing bracket
		if fitsOneLine(n, field) {
			n.Style = yaml.FlowStyle
		}
		return n
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	}
}

// isPadding spares empty mappings inside a component's configuration: evictionHard: {} turns eviction off.
func isPadding(value *yaml.Node, field string) bool {
	inComponent := strings.HasPrefix(field, "spec.kubelet.") || strings.HasPrefix(field, "spec.kubeProxy.") ||
		strings.HasPrefix(field, "spec.machineGroups.kubelet.")
	return yamlfile.IsNull(value) || value.Kind == yaml.MappingNode && len(value.Content) == 0 && !inComponent
}

// fitsOneLine picks short lists of text, and short machines and taints.
func fitsOneLine(n *yaml.Node, field string) bool {
	if n.Kind == yaml.MappingNode && field != machinesField && field != machinesField+".taints" {
		return false
	}
	return width(n) <= 90
}

func width(n *yaml.Node) int {
	const tooWide = 1000
	total := len(n.Value) + 2
	for _, inner := range n.Content {
		if inner.Kind == yaml.MappingNode || strings.Contains(inner.Value, "\n") {
			return tooWide
		}
		total += width(inner)
	}
	return total
}

// ambiguous matches text that parsers of YAML 1.1 take for something else, and lines that the encoder misplaces.
var ambiguous = regexp.MustCompile(`(?is)^(y|n|yes|no|on|off|<<|[\d:]+|\s.*|.*[\x{85}\x{2028}\x{2029}].*)$`)

func textNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if ambiguous.MatchString(text) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
