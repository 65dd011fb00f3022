package gemini

import (
	"strconv"
	"strings"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

const jsonType = "application/json"

func (d *requestDecoder) readGenerationConfig() {
	output := &d.request.Output
	for key := range d.fields("generationConfig") {
		switch field := "generationConfig." + key; key {
		case "maxOutputTokens":
			d.request.Cap = tokenCount(d.number(field))
			d.require(d.request.Cap >= 0, field, "positive")
		case "temperature", "topP", "seed", "frequencyPenalty", "presencePenalty":
			d.take(field, d.number(field))
		case "topK":
			// Gemini's SDKs write it with a fraction, which other formats refuse.
			d.take(field, ir.Raw(strconv.Itoa(tokenCount(d.number(field)))))
		case "stopSequences":
			d.take(field, d.readStrings(field))
		case "responseMimeType":
			d.readOutputType(field)
		case "responseSchema":
			output.JSON = true
			output.Schema = d.readSchema(field).appendTo(nil)
		case "responseJsonSchema":
			output.JSON = true
			output.Schema = d.object(field)
		case "responseModalities":
			for range d.OneOrMany() {
				d.take(field+": "+strings.ToUpper(d.plain(field)), nil)
			}
		case "thinkingConfig":
			d.readThinkingConfig()
		default:
			d.takeValue(field)
		}
	}
}

func (d *requestDecoder) readOutputType(field string) {
	mediaType := d.plain(field)
	if mediaType != "" {
		d.take(field+": "+mediaType, nil)
	}
	if mediaType == jsonType {
		d.request.Output.JSON = true
	}
}

// readStrings returns an array, even for a single string.
func (d *requestDecoder) readStrings(field string) ir.Raw {
	var w ir.Writer
	w.Array("")
	for range d.OneOrMany() {
		w.Text("", d.text(field))
	}
	w.EndArray()
	return w.B
}

func (d *requestDecoder) readThinkingConfig() {
	for key := range d.fields("thinkingConfig") {
		switch field := "thinkingConfig." + key; key {
		case "includeThoughts":
			d.replier.showsThoughts = d.Peek() == 't'
			d.require(d.replier.showsThoughts || d.Peek() == 'f', field, "true or false")
		case "thinkingLevel":
			d.readLevel(field)
		case "thinkingBudget":
			d.readBudget(field)
		default:
			d.takeValue(field)
		}
	}
}

func (d *requestDecoder) readLevel(field string) {
	start := d.Offset()
	effort := ir.Effort(strings.ToLower(d.plain(field)))
	if !d.take(field, d.Since(start)) {
		return
	}
	if effort.Known() {
		d.request.Effort = effort
	} else {
		d.request.DropSetting(ir.Reasoning)
	}
}

func (d *requestDecoder) readBudget(field string) {
	value := d.number(field)
	if !d.take(field, value) {
		return
	}
	d.request.Budget = tokenCount(value)
	d.require(d.request.Budget >= 0, field, "-1 or more")
	if d.request.Budget == 0 {
		d.request.Effort = ir.NoEffort
	}
}

// tokenCount returns a number as a whole one from -1 to format.MaxCap.
func tokenCount(number ir.Raw) int {
	n, _ := strconv.ParseFloat(string(number), 64) // One that is out of range comes back infinite.
	return int(min(max(n, -1), format.MaxCap))
}
