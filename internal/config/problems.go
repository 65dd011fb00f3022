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

// place is where a setting is written. Places form a tree like that of the settings.
type place struct {
	path     []string
	node     *yaml.Node // its key, or itself in a list
	children map[string]*place
	unread   bool // its value could not be read, and that has been reported
}

func (p *place) child(key string, n *yaml.Node) *place {
	if p.children == nil {
		p.children = map[string]*place{}
	}
	p.children[key] = &place{path: append(slices.Clip(p.path), key), node: n}
	return p.children[key]
}

// find returns the place at path or, if that is not written, the nearest one above. It returns nil
// if the setting, what holds it or a part of it could not be read.
func (p *place) find(path []string) *place {
	switch {
	case p.unread:
		return nil
	case len(path) == 0:
		for _, part := range p.children {
			if part.unread {
				return nil
			}
		}
	case p.children[path[0]] != nil:
		return p.children[path[0]].find(path[1:])
	}
	return p
}

type problem struct {
	node       *yaml.Node
	path, text string
}

type problems []problem

func (ps *problems) add(n *yaml.Node, path []string, text string) {
	*ps = append(*ps, problem{n, strings.Join(path, "."), text})
}

// locate adds a problem found by validation, unless it may follow from something unreadable.
func (ps *problems) locate(top *place, e *weir.ConfigError) {
	if section := top.children[referent(e.Path)]; section != nil && section.unread {
		return
	}
	if p := top.find(e.Path); p != nil {
		ps.add(p.node, e.Path, e.Problem)
	}
}

// referent returns the section in which the setting at path names an entry, if it does.
func referent(path []string) string {
	switch {
	case len(path) == 3 && path[0] == "models" && path[2] == "provider":
		return "providers"
	case len(path) == 3 && path[0] == "models" && path[2] == "fallback":
		return "routes"
	case len(path) == 4 && path[0] == "routes":
		return "models"
	}
	return ""
}

// report lists the problems in the order of the file. One inside an anchor is listed once, however
// often the anchor is used.
func (ps problems) report(name string) error {
	slices.SortFunc(ps, func(a, b problem) int {
		return cmp.Or(a.node.Line-b.node.Line, a.node.Column-b.node.Column, cmp.Compare(a.text, b.text), cmp.Compare(a.path, b.path))
	})
	var lines []string
	for _, p := range slices.CompactFunc(ps, func(a, b problem) bool { return a.node == b.node && a.text == b.text }) {
		lines = append(lines, fmt.Sprintf("%s:%d: %s: %s", name, p.node.Line, cmp.Or(p.path, "top level"), p.text))
	}
	if len(lines) > 1 {
		lines = slices.Insert(lines, 0, fmt.Sprintf("%s has %d problems:", name, len(lines)))
	}
	return errors.New(strings.Join(lines, "\n"))
}
