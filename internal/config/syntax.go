package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// document returns the root of the one YAML document in data. The YAML library reads byte-order
// marks, UTF-16 and every line ending.
func document(name string, data []byte) (*yaml.Node, error) {
	var docs []yaml.Node
	if err := yaml.Load(data, &docs, yaml.WithAllDocuments()); err != nil {
		e, ok := errors.AsType[*yaml.LoadError](err)
		if !ok {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		line, advice := explain(e, data)
		return nil, fmt.Errorf("%s:%d: not valid YAML: %s%s", name, line, e.Message, advice)
	}
	// A stray "---" makes an empty document, which does no harm.
	docs = slices.DeleteFunc(docs, func(doc yaml.Node) bool { return isNull(doc.Content[0]) })
	switch len(docs) {
	case 0:
		return &yaml.Node{Kind: yaml.MappingNode, Line: 1}, nil
	case 1:
		return docs[0].Content[0], nil
	}
	return nil, fmt.Errorf(`%s:%d: a second document begins here; remove the "---"`, name, docs[1].Line)
}

// explain returns the line to look at for a syntax error, and advice on its usual cause.
func explain(e *yaml.LoadError, data []byte) (line int, advice string) {
	if e.Stage == yaml.ReaderStage {
		// The bytes could not be read as text. At that stage the library knows an offset, but no line.
		before := data[:min(e.Mark.Index, len(data))]
		return 1 + bytes.Count(before, []byte("\n")), "; save the file as UTF-8"
	}
	// The library has no error codes, so its messages are matched. Mark is where it gave up. For something
	// that was left open, ContextMark is where that began, which is the better place to look.
	switch e.ContextMsg {
	case "while scanning a quoted scalar", "while scanning a simple key":
		return e.ContextMark.Line, ""
	case "while parsing a flow mapping", "while parsing a flow sequence":
		return e.ContextMark.Line, `; close each bracket, and between brackets write "${NAME}" in quotes`
	case "while scanning an alias":
		return e.Mark.Line, `; write "*" in quotes`
	case "while scanning for the next token":
		return e.Mark.Line, "; indent with spaces, not tabs, and put no @, % or ` first unless in quotes"
	case "while parsing a block mapping":
		return e.Mark.Line, "; check the indentation"
	}
	if strings.HasPrefix(e.Message, "mapping values are not allowed") {
		return e.Mark.Line, "; here and on the line above, " +
			"check the indentation and that a plain space follows the colon"
	}
	return e.Mark.Line, ""
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// dealias returns the node that n stands for, which is n itself unless it is an alias.
func dealias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
