package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxValueDepth bounds a value of free form, which can hold itself through an alias.
const maxValueDepth = 32

// decodeAny returns the value of free form at p, or a part of it at some depth, in the types that
// encoding/json takes. A value that holds a variable is text.
func (d *decoder) decodeAny(p *place, n *yaml.Node, depth int) any {
	n = dealias(n)
	if p.unreadable || !d.spend(len(n.Value)) {
		return nil
	}
	if depth > maxValueDepth {
		d.reject(p, fmt.Sprintf("a value may nest at most %d deep", maxValueDepth))
		return nil
	}
	switch n.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for _, e := range d.entries(p, n) {
			object[e.key.Value] = d.decodeAny(p, e.value, depth+1)
		}
		return object
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = d.decodeAny(p, item, depth+1)
		}
		return list
	}

	switch n.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float":
		var value any
		if err := n.Decode(&value); err != nil {
			d.reject(p, fmt.Sprintf("%.40q is not what its tag says", n.Value))
		}
		return value
	}
	var text string
	d.decodeScalar(p, n, reflect.ValueOf(&text).Elem())
	if holdsVariable := strings.Contains(strings.ReplaceAll(n.Value, "$${", ""), "${"); holdsVariable {
		d.fromVariables = append(d.fromVariables, text)
	}
	return text
}

// maskAny returns a copy of a value of free form, with a mask in place of each text that is among secrets.
func maskAny(value any, secrets []string) any {
	switch value := value.(type) {
	case map[string]any:
		return maskObject(value, secrets)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = maskAny(item, secrets)
		}
		return list
	case string:
		if slices.Contains(secrets, value) {
			return mask
		}
	}
	return value
}

func maskObject(object map[string]any, secrets []string) map[string]any {
	masked := map[string]any{}
	for key, item := range object {
		masked[key] = maskAny(item, secrets)
	}
	return masked
}
