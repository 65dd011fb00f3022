package messages

import (
	"cmp"
	"strconv"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

const (
	// defaultCap is for a request that has none, since the API requires one. Claude takes it from version 4 on.
	defaultCap     = 32_000
	maxTemperature = 1
	minBudget      = 1024
	// answerShare is the part of the cap, as one in so many, that a budget leaves for the answer.
	answerShare = 5
)

// requestEncoder writes one request for one model.
type requestEncoder struct {
	ir.Writer
	r     *ir.Request
	model abilities
}

// EncodeRequest implements ir.Dialect.
func (Format) EncodeRequest(r *ir.Request, to *ir.Target) (format.Endpoint, []byte) {
	e := requestEncoder{Writer: ir.Writer{B: make([]byte, 0, r.Size)}, r: r, model: abilitiesOf(to.Model)}
	outputCap := cmp.Or(r.Cap, to.MaxTokens, defaultCap)

	e.Object("")
	e.String("model", to.Model)
	e.Int("max_tokens", outputCap)
	if r.Stream {
		e.Bool("stream", true)
	}
	e.writeTools()
	e.writeChoice()
	e.writeTurns()
	thinks, effort := e.writeThinking(outputCap)
	e.writeOutputConfig(effort)
	e.writeSampling(thinks)
	e.Raw("stop_sequences", r.Values[ir.Stop])
	if user := r.Values[ir.EndUser]; user != nil {
		e.Object("metadata")
		e.Raw("user_id", user)
		e.EndObject()
	}
	e.EndObject()
	return Endpoint(), e.B
}

// writeThinking reports whether it has turned thinking on, and returns the effort that goes with that, if any.
func (e *requestEncoder) writeThinking(outputCap int) (thinks bool, effort ir.Effort) {
	effort = e.r.NearestEffort()
	switch {
	case effort == "", effort == ir.NoEffort && e.model.noThinking:
		return false, ""
	case effort != ir.NoEffort && !e.canThink(outputCap):
		e.r.DropSetting(ir.Reasoning)
		return false, ""
	}

	e.Object("thinking")
	defer e.EndObject()
	switch {
	case effort == ir.NoEffort:
		e.String("type", "disabled")
		return false, ""
	case e.model.budgetOnly:
		room := outputCap - outputCap/answerShare
		e.String("type", "enabled")
		e.Int("budget_tokens", max(minBudget, min(e.r.NearestBudget(), room)))
		return true, ""
	}
	e.String("type", "adaptive")
	switch {
	case effort == ir.Minimal:
		return true, ir.Low
	case effort == ir.XHigh && e.model.noXHigh:
		return true, ir.High
	}
	return true, effort
}

// canThink reports whether the API would take thinking together with the rest of the request.
func (e *requestEncoder) canThink(outputCap int) bool {
	if e.model.noThinking || e.r.Choice.Mode == ir.Required {
		return false
	}
	// With a budget, a tool loop has to begin with signed thinking, and a translation has none.
	return !e.model.budgetOnly || outputCap > minBudget && !inToolLoop(e.r.Turns)
}

// inToolLoop reports whether the assistant's latest turn has called a tool.
func inToolLoop(turns []ir.Turn) bool {
	for i := len(turns) - 1; i >= 0 && turns[i].Role != ir.Assistant; i-- {
		if turns[i].Parts[0].Kind == ir.Result {
			return true
		}
	}
	return false
}

func (e *requestEncoder) writeSampling(thinks bool) {
	r := e.r
	temperature, _ := strconv.ParseFloat(string(r.Values[ir.Temperature]), 64) // It is zero if absent.
	if temperature > maxTemperature || thinks && temperature != maxTemperature {
		r.DropSetting(ir.Temperature)
	}
	if thinks || r.Values[ir.Temperature] != nil {
		r.DropSetting(ir.TopP)
	}
	if thinks {
		r.DropSetting(ir.TopK)
	}
	e.Raw("temperature", r.Values[ir.Temperature])
	e.Raw("top_p", r.Values[ir.TopP])
	e.Raw("top_k", r.Values[ir.TopK])
}

func (e *requestEncoder) writeOutputConfig(effort ir.Effort) {
	if effort == "" && !e.r.Output.JSON {
		return
	}
	e.Object("output_config")
	if effort != "" {
		e.String("effort", string(effort))
	}
	if e.r.Output.JSON {
		e.writeOutputFormat(&e.r.Output)
	}
	e.EndObject()
}

func (e *requestEncoder) writeOutputFormat(output *ir.Output) {
	if len(output.Schema) == 0 {
		e.r.Object("JSON output with no schema")
		return
	}
	schema, closed := closeObjects(output.Schema)
	if !closed {
		e.r.Object("an output schema with an object whose keys are free")
	}
	e.Object("format")
	e.String("type", "json_schema")
	e.Raw("schema", describe(schema, output.Description))
	e.EndObject()
}

func (e *requestEncoder) writeTools() {
	if len(e.r.Tools) == 0 {
		return
	}
	e.Array("tools")
	for _, tool := range e.r.Tools {
		e.Object("")
		e.String("name", tool.Name)
		if len(tool.Description) > 0 {
			e.Text("description", tool.Description)
		}
		schema := typed(tool.Schema)
		if tool.Strict {
			var closed bool
			schema, closed = closeObjects(schema)
			if !closed {
				e.r.Object("a strict tool with an object whose keys are free")
			}
			e.Bool("strict", true)
		}
		e.Raw("input_schema", schema)
		e.Raw("cache_control", tool.Cache)
		e.EndObject()
	}
	e.EndArray()
}

func (e *requestEncoder) writeChoice() {
	choice := e.r.Choice
	if choice == (ir.Choice{}) {
		return
	}
	e.Object("tool_choice")
	switch {
	case choice.Mode == ir.None:
		e.String("type", "none")
	case choice.Mode == ir.Auto:
		e.String("type", "auto")
	case choice.Name == "":
		e.String("type", "any")
	default:
		e.String("type", "tool")
		e.String("name", choice.Name)
	}
	if choice.Single && choice.Mode != ir.None {
		e.Bool("disable_parallel_tool_use", true)
	}
	e.EndObject()
}
