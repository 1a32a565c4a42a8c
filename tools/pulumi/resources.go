package main

import (
	"bytes"
	"embed"
	"fmt"
	"go/format"
	"path"
	"strings"
	"text/template"
)

//go:embed templates
var templateFiles embed.FS

// A subject is what a template writes about.
type subject struct {
	kind
	// Suffix is "Patch" for the Patch of a kind.
	Suffix string
	// From is the qualifier of the package that has the kind's resource, if a List's is another.
	From string
}

// Type is the name of the resource in Go.
func (s subject) Type() string { return s.Name + s.Suffix }

// Patch is the same kind's Patch.
func (s subject) Patch() subject { return subject{kind: s.kind, Suffix: "Patch"} }

// resourceFiles writes one file for each kind. Pulumi's generator cannot: it has no resource that is
// only read and no component that runs in the program, and it cannot read a quantity that is a number.
func resourceFiles(kinds []kind) (map[string][]byte, error) {
	templates, err := template.New("").Funcs(template.FuncMap{
		"comment": func(text string) string { return "// " + strings.ReplaceAll(text, "\n", "\n// ") },
	}).ParseFS(templateFiles, "templates/*")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	write := func(name string, s subject) error {
		var source bytes.Buffer
		if err := templates.ExecuteTemplate(&source, name, s); err != nil {
			return err
		}
		formatted, err := format.Source(source.Bytes())
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		files[path.Join(s.Dir(), generatedPrefix+strings.ToLower(s.Name)+".go")] = formatted
		return nil
	}
	for _, k := range kinds {
		if err := write("kind.tmpl", subject{kind: k}); err != nil {
			return nil, err
		}
	}
	for _, k := range deviceKinds {
		if err := write("device.tmpl", subject{kind: k, From: "resourcev1."}); err != nil {
			return nil, err
		}
	}
	return files, nil
}
