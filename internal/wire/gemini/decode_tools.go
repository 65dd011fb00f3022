package gemini

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/ir"
)

func (d *requestDecoder) readTool() {
	for key := range d.fields("tools") {
		if key != "functionDeclarations" {
			d.takeValue("tools." + key)
			continue
		}
		for range d.OneOrMany() {
			d.readDeclaration()
		}
	}
}

func (d *requestDecoder) readDeclaration() {
	var tool ir.Tool
	for key := range d.fields("functionDeclarations") {
		switch field := "functionDeclarations." + key; key {
		case "name":
			tool.Name = d.plain(field)
		case "description":
			tool.Description = d.text(field)
		case "parameters":
			tool.Schema = d.readSchema(field).appendTo(nil)
		case "parametersJsonSchema":
			tool.Schema = d.object(field)
		default:
			d.takeValue(field)
		}
	}
	d.require(tool.Name != "", "functionDeclarations.name", "given")
	if string(tool.Schema) == "{}" {
		tool.Schema = nil // Other formats want at least a type, which an absent schema is given.
	}
	d.request.Tools = append(d.request.Tools, tool)
}

func (d *requestDecoder) readToolConfig() {
	for key := range d.fields("toolConfig") {
		if key == "functionCallingConfig" {
			d.readCallingConfig()
		} else {
			d.takeValue("toolConfig." + key)
		}
	}
}

func (d *requestDecoder) readCallingConfig() {
	for key := range d.fields("functionCallingConfig") {
		switch field := "functionCallingConfig." + key; key {
		case "mode":
			d.readMode(field)
		case "allowedFunctionNames":
			for range d.OneOrMany() {
				d.allowed[d.plain(field)] = true
			}
		default:
			d.takeValue(field)
		}
	}
}

func (d *requestDecoder) readMode(field string) {
	switch mode := strings.ToUpper(d.plain(field)); mode {
	case "AUTO", "MODE_UNSPECIFIED", "":
	case "NONE":
		d.request.Choice.Mode = ir.None
	case "ANY":
		d.request.Choice.Mode = ir.Required
	default:
		d.take(field+": "+mode, nil)
	}
}

// applyAllowed holds the model to the allowed functions. Other formats can name only one, so where several
// are allowed the model is not told of the rest.
func (d *requestDecoder) applyAllowed() {
	r := &d.request
	if len(d.allowed) == 0 {
		return
	}
	allowed := slices.DeleteFunc(slices.Clone(r.Tools), func(t ir.Tool) bool { return !d.allowed[t.Name] })
	if len(allowed) == 1 && r.Choice.Mode == ir.Required {
		r.Choice.Name = allowed[0].Name
		return
	}
	r.Tools = allowed
}
