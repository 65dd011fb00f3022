package gemini

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

const (
	maxStopSequences = 5
	// Every model that thinks by a budget takes one in this range.
	minBudget = 512
	maxBudget = 24576
)

// samplingFields gives the range of each sampling setting that Gemini takes.
var samplingFields = []struct {
	setting     ir.Setting
	key         string
	least, most float64
	whole       bool
}{
	{ir.Temperature, "temperature", 0, 2, false},
	{ir.TopP, "topP", 0, 1, false},
	{ir.TopK, "topK", 1, math.MaxInt32, true},
	{ir.Seed, "seed", math.MinInt32, math.MaxInt32, true},
}

// requestEncoder writes one request.
type requestEncoder struct {
	ir.Writer
	request  *ir.Request
	model    model
	onVertex bool
}

// EncodeRequest implements ir.Dialect.
func (f Format) EncodeRequest(r *ir.Request, to *ir.Target) (format.Endpoint, []byte) {
	e := requestEncoder{
		Writer:   ir.Writer{B: make([]byte, 0, r.Size)},
		request:  r,
		model:    modelNamed(to.Model),
		onVertex: to.Cloud == "vertex",
	}
	e.Object("")
	e.writeConversation()
	if len(r.Tools) > 0 {
		e.writeTools()
		e.writeChoice()
	}
	e.writeGenerationConfig(cmp.Or(r.Cap, to.MaxTokens))
	e.EndObject()

	endpoint := format.Endpoint{Format: f, API: API, Operation: Operation, Path: wholeMethod, PathModel: to.Model}
	if r.Stream {
		endpoint.Path = streamMethod
		endpoint.Chunked = true
		endpoint.Events = true
		endpoint.Query = "alt=sse"
	}
	return endpoint, e.B
}

func (e *requestEncoder) writeTools() {
	e.Array("tools")
	e.Object("")
	e.Array("functionDeclarations")
	for _, tool := range e.request.Tools {
		e.Object("")
		e.String("name", tool.Name)
		if len(tool.Description) > 0 {
			e.Text("description", tool.Description)
		}
		// Unlike "parameters", this takes any JSON Schema.
		e.Raw("parametersJsonSchema", tool.Schema)
		e.EndObject()
	}
	e.EndArray()
	e.EndObject()
	e.EndArray()
}

func (e *requestEncoder) writeChoice() {
	choice := e.request.Choice
	var mode string
	switch {
	case choice.Mode == ir.None:
		mode = "NONE"
	case choice.Mode == ir.Required:
		mode = "ANY"
	case slices.ContainsFunc(e.request.Tools, func(t ir.Tool) bool { return t.Strict }):
		mode = "VALIDATED" // The model may answer in words, but its calls keep to their schemas.
	default:
		return
	}
	e.Object("toolConfig")
	e.Object("functionCallingConfig")
	e.String("mode", mode)
	if choice.Name != "" {
		e.Array("allowedFunctionNames")
		e.String("", choice.Name)
		e.EndArray()
	}
	e.EndObject()
	e.EndObject()
}

func (e *requestEncoder) writeGenerationConfig(outputCap int) {
	r := e.request
	e.Object("generationConfig")
	if outputCap > 0 {
		e.Int(capKey, outputCap)
	}
	e.writeSampling()
	if gjson.GetBytes(r.Values[ir.Stop], "#").Int() > maxStopSequences {
		r.Object("more than " + strconv.Itoa(maxStopSequences) + " stop sequences")
	}
	e.Raw("stopSequences", r.Values[ir.Stop])
	if r.Output.JSON {
		e.writeOutput()
	}
	if r.NearestEffort() != "" {
		e.writeThinking()
	}
	e.EndObject()
}

func (e *requestEncoder) writeSampling() {
	for _, field := range samplingFields {
		value := e.request.Values[field.setting]
		n, err := strconv.ParseFloat(string(value), 64)
		inRange := err == nil && field.least <= n && n <= field.most
		if inRange && (!field.whole || n == math.Trunc(n)) {
			e.Raw(field.key, value)
		} else {
			e.request.DropSetting(field.setting)
		}
	}
}

func (e *requestEncoder) writeOutput() {
	r := e.request
	if e.model.beforeThree && len(r.Tools) > 0 {
		r.Object("tools together with an answer in JSON")
	}
	if keyword := unenforcedKeyword(r.Output.Schema); keyword != "" && r.Output.Strict {
		r.Object(`a strict output schema that uses "` + keyword + `"`)
	}
	if len(r.Output.Description) > 0 {
		r.Drop("json_schema.description")
	}
	e.String("responseMimeType", jsonType)
	e.Raw("responseJsonSchema", r.Output.Schema)
}

func (e *requestEncoder) writeThinking() {
	effort := e.request.NearestEffort()
	e.Object("thinkingConfig")
	if effort != ir.NoEffort {
		e.Bool("includeThoughts", true)
	}
	switch {
	case !e.model.beforeThree:
		e.String("thinkingLevel", strings.ToUpper(string(e.model.nearestLevel(effort))))
	case effort == ir.NoEffort && !e.model.alwaysThinks:
		e.Int("thinkingBudget", 0)
	default:
		e.Int("thinkingBudget", min(max(e.request.NearestBudget(), minBudget), maxBudget))
	}
	e.EndObject()
}

func (m model) nearestLevel(effort ir.Effort) ir.Effort {
	switch effort {
	case ir.NoEffort, ir.Minimal:
		if m.alwaysThinks {
			return ir.Low
		}
		return ir.Minimal
	case ir.Low, ir.Medium:
		return effort
	}
	return ir.High
}
