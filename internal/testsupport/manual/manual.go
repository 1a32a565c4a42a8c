// Package manual reads README.md and the pages under docs, for the tests that keep them true.
//
// Its own tests check links and lists. Those that need a program or a cluster are in cmd/berth-sandbox.
package manual

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A Page is one Markdown file.
type Page struct {
	// Path starts at the repository's root.
	Path string
	// Anchors has that of each heading, as GitHub makes it.
	Anchors map[string]bool
	// Links has those that stay in the repository.
	Links  []Link
	Blocks []Block
	// Spans has the code within lines.
	Spans []string
}

// A Link leads to a file or a folder.
type Link struct {
	// Path starts at the repository's root.
	Path   string
	Anchor string
}

// A Block is code in lines of its own.
type Block struct {
	// Line is its first, counted from 1.
	Line int
	// Language is empty if the block names none.
	Language string
	Text     string
}

// Read returns README.md and then the other pages.
func Read(repository fs.FS) (pages []*Page, err error) {
	for _, root := range []string{"README.md", "docs"} {
		if err := fs.WalkDir(repository, root, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".md" {
				return err
			}
			source, err := fs.ReadFile(repository, name)
			pages = append(pages, parse(name, source))
			return err
		}); err != nil {
			return nil, err
		}
	}
	return pages, nil
}

func parse(name string, source []byte) *Page {
	page := &Page{Path: name, Anchors: map[string]bool{}}
	var visit func(ast.Node)
	visit = func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Heading:
			page.addAnchor(plain(node, source))
		case *ast.Link:
			page.addLink(string(node.Destination))
		case *ast.Image:
			page.addLink(string(node.Destination))
		case *ast.CodeSpan:
			page.Spans = append(page.Spans, plain(node, source))
		case *ast.FencedCodeBlock:
			page.addBlock(string(node.Language(source)), node.Lines(), source)
		case *ast.CodeBlock:
			page.addBlock("", node.Lines(), source)
		}
		for child := node.FirstChild(); child != nil; child = child.NextSibling() {
			visit(child)
		}
	}
	visit(goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source)))
	return page
}

// plain returns a node's text without its markup.
func plain(node ast.Node, source []byte) (words string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		words += plain(child, source)
	}
	return words
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

func (p *Page) addAnchor(heading string) {
	first := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := first
	for n := 1; p.Anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", first, n)
	}
	p.Anchors[anchor] = true
}

func (p *Page) addLink(destination string) {
	if strings.Contains(destination, "://") {
		return
	}
	file, anchor, _ := strings.Cut(destination, "#")
	link := Link{Path: p.Path, Anchor: anchor}
	if file != "" {
		link.Path = path.Join(path.Dir(p.Path), file)
	}
	p.Links = append(p.Links, link)
}

func (p *Page) addBlock(language string, lines *text.Segments, source []byte) {
	if lines.Len() > 0 {
		line := 1 + bytes.Count(source[:lines.At(0).Start], []byte("\n"))
		p.Blocks = append(p.Blocks, Block{Line: line, Language: language, Text: string(lines.Value(source))})
	}
}
