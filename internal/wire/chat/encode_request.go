package chat

import (
	"cmp"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/openai"
)

const (
	// maxUser is the longest id of an end user that every server takes.
	maxUser = 64
	// maxTemperature is the highest that chat allows.
	maxTemperature = 2
)

// requestWriter writes one request for a server with certain habits.
type requestWriter struct {
	ir.Writer
	habits
	r *ir.Request
}

// EncodeRequest implements ir.Dialect.
func (Format) EncodeRequest(r *ir.Request, to *ir.Target) (format.Endpoint, []byte) {
	const roomToGrow = 1 << 10
	w := requestWriter{habits: vendorHabits[to.Vendor], r: r}
	w.B = make([]byte, 0, r.Size+roomToGrow)
	w.Object("")
	w.String("model", to.Model)
	w.messages()
	w.tools()
	w.toolChoice()
	w.responseFormat()
	if limit := cmp.Or(r.Cap, to.MaxTokens); limit > 0 {
		w.Int(cmp.Or(to.CapField, flat.MaxTokens), limit)
	}
	w.dropUntaken()
	w.settings()
	if r.Stream {
		w.Bool("stream", true)
	}
	w.EndObject()
	return Endpoint(), w.B
}

// dropUntaken leaves out the hints that the server would refuse.
func (w *requestWriter) dropUntaken() {
	if !w.topK {
		w.r.DropSetting(ir.TopK)
	}
	if w.noUser || len(w.r.Values[ir.EndUser]) > maxUser+len(`""`) {
		w.r.DropSetting(ir.EndUser)
	}
	temperature, _ := strconv.ParseFloat(string(w.r.Values[ir.Temperature]), 64) // An absent one gives zero.
	if temperature > maxTemperature {
		w.r.DropSetting(ir.Temperature)
	}
}

func (w *requestWriter) settings() {
	values := &w.r.Values
	w.Raw("temperature", values[ir.Temperature])
	w.Raw("top_p", values[ir.TopP])
	w.Raw("top_k", values[ir.TopK])
	w.Raw(cmp.Or(w.seedField, "seed"), values[ir.Seed])
	w.Raw("frequency_penalty", values[ir.FrequencyPenalty])
	w.Raw("presence_penalty", values[ir.PresencePenalty])
	w.Raw("user", values[ir.EndUser])
	w.Raw("stop", values[ir.Stop])
	if w.maxStops > 0 && int(gjson.GetBytes(values[ir.Stop], "#").Int()) > w.maxStops {
		w.r.Object("more than " + strconv.Itoa(w.maxStops) + " stop sequences")
	}
	if effort := w.effort(); effort != "" {
		w.String("reasoning_effort", string(effort))
	}
}

// effort returns the nearest to the request's effort that the server knows.
func (w *requestWriter) effort() ir.Effort {
	effort := w.r.NearestEffort()
	switch {
	case w.allEfforts:
	case effort == ir.Minimal:
		return ir.Low
	case effort == ir.XHigh, effort == ir.Max:
		return ir.High
	}
	return effort
}

func (w *requestWriter) tools() {
	if len(w.r.Tools) == 0 {
		return
	}
	w.Array("tools")
	for i := range w.r.Tools {
		tool := &w.r.Tools[i]
		w.Object("")
		w.String("type", functionType)
		w.Object("function")
		w.String("name", tool.Name)
		if len(tool.Description) > 0 {
			w.Text("description", tool.Description)
		}
		w.Raw("parameters", tool.Schema)
		if tool.Strict {
			w.strictTool(tool.Schema)
		}
		w.EndObject()
		w.EndObject()
	}
	w.EndArray()
}

func (w *requestWriter) strictTool(schema ir.Raw) {
	if w.ignoresStrict || w.refusesStrict(schema) {
		// Agents check a call's arguments anyway, and tell the model what is wrong with them.
		w.r.Drop("tools.strict")
		return
	}
	w.Bool("strict", true)
}

func (h habits) refusesStrict(schema ir.Raw) bool {
	return h.strictRequiresAll && !openai.AllowsStrict(schema)
}

func (w *requestWriter) toolChoice() {
	choice := w.r.Choice
	switch {
	case choice.Mode == ir.None:
		w.String("tool_choice", "none")
	case choice.Mode == ir.Required && choice.Name == "":
		w.String("tool_choice", "required")
	case choice.Mode == ir.Required:
		w.Object("tool_choice")
		w.String("type", functionType)
		w.Object("function")
		w.String("name", choice.Name)
		w.EndObject()
		w.EndObject()
	}
	if choice.Single {
		w.Bool("parallel_tool_calls", false)
	}
}

func (w *requestWriter) responseFormat() {
	output := &w.r.Output
	if !output.JSON {
		return
	}
	w.Object("response_format")
	if len(output.Schema) == 0 {
		w.String("type", "json_object")
	} else {
		w.String("type", "json_schema")
		w.outputSchema(output)
	}
	w.EndObject()
}

func (w *requestWriter) outputSchema(output *ir.Output) {
	if w.noSchema {
		w.r.Object("a schema for the answer, which this vendor does not enforce")
	}
	w.Object("json_schema")
	w.String("name", cmp.Or(output.Name.String(), "response")) // Chat requires a name.
	if len(output.Description) > 0 {
		w.Text("description", output.Description)
	}
	w.Raw("schema", output.Schema)
	if output.Strict {
		w.Bool("strict", true)
	}
	if output.Strict && w.refusesStrict(output.Schema) {
		w.r.Object("a schema for the answer that is not of closed objects whose properties are all required")
	}
	w.EndObject()
}
