package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir"
)

// place is where a setting is written. The decoder builds a tree of places in the shape of the settings,
// with a node for each key that the file has. Validation knows a setting only by its path, and the tree
// turns that path into a line.
type place struct {
	path     []string
	node     *yaml.Node // the setting's key or, in a list, the item itself
	children map[string]*place

	// unreadable is set if the value could not be decoded, which has been reported. Validation then sees
	// a value that the author did not write, and what it finds there is not worth saying.
	unreadable bool
}

func (p *place) addChild(key string, n *yaml.Node) *place {
	child := &place{
		path: append(slices.Clip(p.path), key), // Clip keeps siblings from sharing an array.
		node: n,
	}
	if p.children == nil {
		p.children = map[string]*place{}
	}
	p.children[key] = child
	return child
}

// find returns the place at path or, if that is not written, the nearest one above. It returns nil
// if the setting, what holds it or a part of it could not be read.
func (p *place) find(path []string) *place {
	if p.unreadable {
		return nil
	}
	if len(path) == 0 {
		if p.hasUnreadableChild() {
			return nil
		}
		return p
	}
	if child := p.children[path[0]]; child != nil {
		return child.find(path[1:])
	}
	return p
}

func (p *place) hasUnreadableChild() bool {
	for _, child := range p.children {
		if child.unreadable {
			return true
		}
	}
	return false
}

// problem is one line of the error that a bad file gets.
type problem struct {
	node    *yaml.Node // gives the line
	path    string     // of the setting, with dots; empty at the top level
	message string
}

// problems collects all that is wrong with one file, in the order in which it was found.
type problems []problem

func (ps *problems) add(n *yaml.Node, path []string, message string) {
	*ps = append(*ps, problem{node: n, path: strings.Join(path, "."), message: message})
}

// addFinding adds a problem found by validation, unless it may follow from something unreadable.
func (ps *problems) addFinding(top *place, finding *weir.ConfigError) {
	if section := top.children[referencedSection(finding.Path)]; section != nil && section.unreadable {
		return
	}
	if p := top.find(finding.Path); p != nil {
		ps.add(p.node, finding.Path, finding.Problem)
	}
}

// referencedSection returns the top-level section in which the value at path is looked up, or "" if the
// value is not the name of something else.
func referencedSection(path []string) string {
	switch {
	case len(path) == 3 && path[0] == "models" && path[2] == "provider":
		return "providers"
	case len(path) == 3 && path[0] == "models" && path[2] == "fallback":
		return "routes"
	case len(path) == 4 && path[0] == "routes": // as in routes.chat.models.0
		return "models"
	}
	return ""
}

// report lists the problems in the order of the file. One inside an anchor is listed once, however
// often the anchor is used.
func (ps problems) report(fileName string) error {
	slices.SortFunc(ps, func(a, b problem) int {
		return cmp.Or(
			cmp.Compare(a.node.Line, b.node.Line),
			cmp.Compare(a.node.Column, b.node.Column),
			cmp.Compare(a.message, b.message),
			cmp.Compare(a.path, b.path),
		)
	})
	ps = slices.CompactFunc(ps, func(a, b problem) bool {
		return a.node == b.node && a.message == b.message
	})

	var lines []string
	if len(ps) > 1 {
		lines = append(lines, fmt.Sprintf("%s has %d problems:", fileName, len(ps)))
	}
	for _, p := range ps {
		path := cmp.Or(p.path, "top level")
		lines = append(lines, fmt.Sprintf("%s:%d: %s: %s", fileName, p.node.Line, path, p.message))
	}
	return errors.New(strings.Join(lines, "\n"))
}
