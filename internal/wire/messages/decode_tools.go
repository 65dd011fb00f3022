package messages

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/wire/ir"
)

func (d *requestDecoder) readTools(tools ir.Raw) {
	for _, value := range d.array("tools", tools) {
		tool := d.object("tools", value)
		kind := cmp.Or(undated(d.word(tool, "type")), "custom")
		if !d.take("tools: " + kind) {
			continue
		}
		d.require(tool, "name")
		d.takeRest(tool, "type", "name", "description", "input_schema", "strict", "cache_control")
		d.r.Tools = append(d.r.Tools, ir.Tool{
			Name:        d.word(tool, "name"),
			Description: d.text(tool, "description"),
			Schema:      d.rawObject(tool, "input_schema"),
			Strict:      d.flag(tool, "strict"),
			Cache:       d.cacheMark(tool),
		})
	}
}

// readChoice comes after the tools.
func (d *requestDecoder) readChoice(o object) {
	if o.members == nil {
		return
	}
	d.takeRest(o, "type", "name")
	choice := &d.r.Choice
	choice.Single = d.flag(o, "disable_parallel_tool_use")
	switch kind := d.kind(o); kind {
	case "auto":
	case "none":
		choice.Mode = ir.None
	case "any":
		choice.Mode = ir.Required
	case "tool":
		d.require(o, "name")
		choice.Mode = ir.Required
		choice.Name = d.word(o, "name")
		if !slices.ContainsFunc(d.r.Tools, func(t ir.Tool) bool { return t.Name == choice.Name }) {
			d.take("tool_choice: hosted")
		}
	default:
		d.take("tool_choice: " + kind)
	}
}
