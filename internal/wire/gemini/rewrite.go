package gemini

import (
	"strconv"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/splice"
)

const capKey = "maxOutputTokens"

// usualSplices is room enough for any request but a batch.
const usualSplices = 3

// Rewrite makes the body agree with a path that names the Edit's model, and gives it a cap.
func (Format) Rewrite(r *format.Request, e format.Edit) [][]byte {
	edits := make(splice.List, 0, usualSplices)
	if e.Model != "" && e.Model != r.PathModel {
		name := jsonscan.Quote(namePrefix + e.Model)
		for _, mention := range r.Layout.Mentions {
			edits = edits.Replace(mention, name)
		}
	}
	if e.Cap > 0 && r.HasOutput() {
		edits = addCap(edits, r, strconv.Itoa(e.Cap))
	}
	return edits.Apply(r.Body)
}

// addCap adds the splice that gives a request a cap, if it has none.
func addCap(edits splice.List, r *format.Request, limit string) splice.List {
	config := r.Layout.Marks[configMark]
	ownCap := r.Layout.Marks[capMark]
	switch {
	case ownCap.HoldsValue(r.Body):
		return edits
	case ownCap.Present():
		return edits.Replace(ownCap, limit) // It is null.
	case !config.Present():
		return edits.AddMember(r.Body, splice.Whole(r.Body), "generationConfig", configWithCap(limit))
	case !config.HoldsValue(r.Body):
		return edits.Replace(config, configWithCap(limit))
	case r.Body[config.Start] == '{':
		return edits.AddMember(r.Body, config, capKey, limit)
	}
	return edits // A generationConfig of the wrong type is the provider's to refuse.
}

func configWithCap(limit string) string { return `{"` + capKey + `":` + limit + "}" }
