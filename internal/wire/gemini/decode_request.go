package gemini

import (
	"slices"

	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// requestDecoder reads one request. Its keys come in any order, so what depends on another waits here.
type requestDecoder struct {
	fieldScanner
	request ir.Request
	replier replier

	system  []ir.Part
	allowed map[string]bool // the only functions that may be called, unless it is empty
}

// DecodeRequest implements ir.Dialect.
func (Format) DecodeRequest(in *ir.Incoming) (*ir.Request, ir.Replier, error) {
	d := requestDecoder{
		fieldScanner: fieldScanner{jsonscan.New(in.Body, jsonscan.MaxDepth)},
		replier:      replier{model: in.Model, inArray: in.Chunked},
		allowed:      map[string]bool{},
	}
	hasContents := false
	for key := range d.fields("the request") {
		switch key {
		case "contents":
			for range d.OneOrMany() {
				hasContents = true
				d.readTurn()
			}
		case "systemInstruction":
			_, d.system = d.readContent(key)
		case "tools":
			for range d.OneOrMany() {
				d.readTool()
			}
		case "toolConfig":
			d.readToolConfig()
		case "generationConfig":
			d.readGenerationConfig()
		default:
			d.takeValue(key)
		}
	}
	d.require(hasContents, "contents", "given")
	if err := d.End(); err != nil {
		return nil, nil, err
	}

	if len(d.system) > 0 {
		d.refuseMedia(d.system)
		d.request.Turns = slices.Insert(d.request.Turns, 0, ir.Turn{Role: ir.System, Parts: d.system})
	}
	d.applyAllowed()
	return &d.request, d.replier, nil
}

// take applies a row of the policy, as ir.Request.Take does.
func (d *requestDecoder) take(row string, value ir.Raw) bool {
	return d.request.Take(&policy, row, value)
}

// takeValue leaves the field on which the scanner stands to its row.
func (d *requestDecoder) takeValue(row string) { d.take(row, d.Skip()) }
