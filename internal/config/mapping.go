package config

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

const maxKeyLength = 256

// entry is one key of a mapping, and its value. Neither is an alias.
type entry struct{ key, value *yaml.Node }

func hasKey(entries []entry, key string) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return e.key.Value == key })
}

// entries returns the entries of the mapping n, followed by those that it merges in with "<<". As the
// YAML merge key specifies, a mapping's own keys override merged ones, and an earlier source overrides
// a later one. The mappings are therefore walked depth first, and the first entry for each key wins.
func (d *decoder) entries(p *place, n *yaml.Node) []entry {
	var entries []entry
	taken := map[string]bool{}
	visited := map[*yaml.Node]bool{} // A mapping can merge itself in.
	stack := []*yaml.Node{n}
	for len(stack) > 0 && d.spend(0) {
		mapping := dealias(stack[len(stack)-1])
		stack = stack[:len(stack)-1]
		if visited[mapping] || !d.expect(p, mapping, yaml.MappingNode, `a set of "key: value" pairs`) {
			continue
		}
		visited[mapping] = true

		for _, e := range d.ownEntries(p, mapping) {
			switch {
			case e.key.Tag == "!!merge":
				for _, source := range slices.Backward(mergeSources(e.value)) {
					stack = append(stack, source)
				}
			case !taken[e.key.Value]:
				taken[e.key.Value] = true
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// ownEntries returns the entries that are written in the mapping itself. It reports and leaves out any
// whose key is malformed or repeated.
func (d *decoder) ownEntries(p *place, mapping *yaml.Node) []entry {
	var entries []entry
	lineOf := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := dealias(pair[0])
		if !d.spend(len(key.Value)) {
			return nil
		}
		if key.Kind != yaml.ScalarNode || len(key.Value) > maxKeyLength {
			d.problems.add(key, p.path, fmt.Sprintf("a key must be a name of at most %d bytes", maxKeyLength))
			continue
		}
		if line, repeated := lineOf[key.Value]; repeated {
			// If the key is an alias, the line to mend is the alias's and not the anchor's.
			d.problems.add(pair[0], p.path, fmt.Sprintf("%q is already set on line %d", key.Value, line))
			continue
		}
		lineOf[key.Value] = key.Line
		entries = append(entries, entry{key: key, value: dealias(pair[1])})
	}
	return entries
}

// mergeSources returns what the value of a "<<" names, which is one mapping or a list of them.
func mergeSources(value *yaml.Node) []*yaml.Node {
	if value.Kind == yaml.SequenceNode {
		return value.Content
	}
	return []*yaml.Node{value}
}
