package flat

import (
	"strconv"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/splice"
)

// maxSplices is one each for the model, the cap and the usage.
const maxSplices = 3

// Rewrite is the Rewrite of a flat format that has several names for its cap. The Edit must name one.
func Rewrite(r *format.Request, e format.Edit) [][]byte {
	edits := make(splice.List, 0, maxSplices)
	if e.Model != "" && e.Model != r.Layout.Model {
		edits = set(edits, r, fieldNames[modelField], string(jsonscan.Encode(e.Model)))
	}
	if r.HasOutput() {
		edits = editCap(edits, r, e)
	}
	if e.AskUsage && r.CanAskUsage() {
		edits = append(edits, r.Layout.AskUsage)
	}
	return edits.Apply(r.Body)
}

// RewriteWithCap is the Rewrite of a flat format that has only the one name for its cap.
func RewriteWithCap(r *format.Request, e format.Edit, capField string) [][]byte {
	e.CapField = capField
	e.RenameCap = false
	return Rewrite(r, e)
}

func editCap(edits splice.List, r *format.Request, e format.Edit) splice.List {
	capped := hasCap(r)
	switch {
	case capped && e.RenameCap && canRenameCap(r, e.CapField):
		return edits.Replace(r.Layout.Marks[capKeyMark], e.CapField)
	case !capped && e.Cap > 0:
		return set(edits, r, e.CapField, strconv.Itoa(e.Cap))
	}
	return edits
}

// hasCap is true even of a cap that Read made nothing of, such as llama.cpp's -1 for "no limit".
func hasCap(r *format.Request) bool {
	for _, value := range r.Layout.Marks[firstCapField:numFields] {
		if value.HoldsValue(r.Body) {
			return true
		}
	}
	return false
}

// canRenameCap reports whether the cap's key can become name, without the body then having that twice.
func canRenameCap(r *format.Request, name string) bool {
	f, known := fieldNamed(name)
	return known && !r.Layout.Marks[f].Present() && r.Layout.Marks[capKeyMark].Present()
}

// set adds the splice that gives a top-level member a value, whether or not the body has that member.
func set(edits splice.List, r *format.Request, name, value string) splice.List {
	if f, known := fieldNamed(name); known && r.Layout.Marks[f].Present() {
		return edits.Replace(r.Layout.Marks[f], value)
	}
	return edits.AddMember(r.Body, splice.Whole(r.Body), name, value)
}
