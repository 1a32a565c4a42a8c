package cctl

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sshprovider "github.com/berth-dev/berth/api/sshprovider/v1alpha1"
	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// ignored is the type of a field that is known, but of no use to a new cluster.
type ignored struct{}

// A decoder fills structs by their JSON names. Like cctl, it takes names in any letter case and numbers
// for strings. Unlike the libraries, it lists the fields that it does not know, refuses two spellings
// of one name, and gives lines and never values in its errors, since a value may be a private key.
type decoder struct{ unknown []Note }

// decode fills v, which is at a path such as "clusterList.items[0]".
func (d *decoder) decode(n *yaml.Node, v reflect.Value, path string) error {
	n = yamlfile.Follow(n)
	if yamlfile.IsNull(n) {
		return nil
	}
	switch v.Interface().(type) {
	case ignored, metav1.Time, sshprovider.EtcdMember:
		// Tools that rewrite YAML mangle times and member ids, and neither is carried over.
		return nil
	case metav1.Duration, []byte:
		return decodeScalar(n, v, path)
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(n, v.Elem(), path)
	case reflect.Struct:
		return d.decodeStruct(n, v, path)
	case reflect.Map:
		return d.decodeMap(n, v, path)
	case reflect.Slice:
		return d.decodeSlice(n, v, path)
	default:
		return decodeScalar(n, v, path)
	}
}

func (d *decoder) decodeStruct(n *yaml.Node, v reflect.Value, path string) error {
	pairs, err := entries(n, path, strings.ToLower)
	if err != nil {
		return err
	}
	for _, pair := range pairs {
		if field, name := fieldNamed(v, pair.Key.Value); field.IsValid() {
			if err := d.decode(pair.Value, field, strings.TrimPrefix(path+"."+name, ".")); err != nil {
				return err
			}
		} else if !yamlfile.IsNull(pair.Value) {
			d.unknown = append(d.unknown, Note{
				Subject: strings.TrimPrefix(path+"."+shown(pair.Key.Value), "."),
				Reason:  fmt.Sprintf("cctl has no such field (line %d)", pair.Line),
			})
		}
	}
	return nil
}

// fieldNamed returns the zero Value if the struct has no such field.
func fieldNamed(v reflect.Value, key string) (field reflect.Value, name string) {
	for i := range v.NumField() {
		name, _, _ = strings.Cut(v.Type().Field(i).Tag.Get("json"), ",")
		if name == "" && v.Type().Field(i).Anonymous {
			field, name = fieldNamed(v.Field(i), key)
			if field.IsValid() {
				return field, name
			}
		} else if name != "" && strings.EqualFold(name, key) {
			return v.Field(i), name
		}
	}
	return reflect.Value{}, ""
}

func (d *decoder) decodeMap(n *yaml.Node, v reflect.Value, path string) error {
	pairs, err := entries(n, path, yamlfile.Exactly)
	if err != nil {
		return err
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), len(pairs)))
	for _, pair := range pairs {
		value := reflect.New(v.Type().Elem()).Elem()
		if err := d.decode(pair.Value, value, path+"."+shown(pair.Key.Value)); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(pair.Key.Value).Convert(v.Type().Key()), value)
	}
	return nil
}

func (d *decoder) decodeSlice(n *yaml.Node, v reflect.Value, path string) error {
	if n.Kind != yaml.SequenceNode {
		return mustBe(n, path, "a list")
	}
	for i, item := range n.Content {
		if yamlfile.IsNull(item) {
			continue
		}
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		if err := d.decode(item, v.Index(v.Len()-1), fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

// booleans are those of YAML 1.1, which cctl read.
var booleans = map[string]bool{"true": true, "yes": true, "y": true, "on": true, "false": false, "no": false, "n": false, "off": false}

func decodeScalar(n *yaml.Node, v reflect.Value, path string) error {
	text, want, valid := strings.TrimSpace(n.Value), "text", true
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		value, found := booleans[strings.ToLower(text)]
		v.SetBool(value)
		want, valid = "true or false", found
	case v.CanInt():
		value, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 0, v.Type().Bits())
		v.SetInt(value)
		want, valid = fmt.Sprintf("a whole number of %d bits", v.Type().Bits()), err == nil
	case v.CanFloat():
		value, err := strconv.ParseFloat(text, v.Type().Bits())
		v.SetFloat(value)
		want, valid = "a number", err == nil && value-value == 0 // neither NaN nor infinite
	case v.Type() == reflect.TypeFor[metav1.Duration]():
		value, err := time.ParseDuration(text)
		v.Set(reflect.ValueOf(metav1.Duration{Duration: value}))
		want, valid = "a duration such as 30s", err == nil
	case v.Type() == reflect.TypeFor[[]byte]():
		value, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		v.SetBytes(value)
		want, valid = "in base64", err == nil
	}
	if !valid || n.Kind != yaml.ScalarNode {
		return mustBe(n, path, want)
	}
	return nil
}

func mustBe(n *yaml.Node, path, want string) error {
	return fmt.Errorf("line %d: %s must be %s", n.Line, cmp.Or(path, "a state file"), want)
}

// entries returns those of a mapping, with what << merges in. Keys are the same if identity makes them so.
func entries(n *yaml.Node, path string, identity func(string) string) ([]yamlfile.Pair, error) {
	if n.Kind != yaml.MappingNode {
		return nil, mustBe(n, path, "a mapping of names to values")
	}
	pairs, mistakes := yamlfile.Pairs(n, identity)
	if len(mistakes) > 0 {
		first := mistakes[0]
		return nil, fmt.Errorf("line %d: %s", first.Line, first.Describe(plainName.MatchString(first.Key)))
	}
	return pairs, nil
}

var plainName = regexp.MustCompile(`^[\w.-]{1,48}$`)

// shown hides a key that does not look like a name: a slip in editing can make one of a line of base64.
func shown(key string) string {
	if plainName.MatchString(key) {
		return key
	}
	return "(a key)"
}
