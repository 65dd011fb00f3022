package flat

import (
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/splice"
)

// maxSplices is one each for the model and the usage, and two for the cap.
const maxSplices = 4

// Rewrite is the Rewrite of a flat format that has several names for its cap. The Edit must name one.
func Rewrite(r *format.Request, e format.Edit) [][]byte {
	edits := make(splice.List, 0, maxSplices)
	if e.Model != "" && e.Model != r.Layout.Model {
		edits = set(edits, r, fieldNames[modelField], jsonscan.Quote(e.Model))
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

// set adds the splice that gives a top-level member a value, whether or not the body has that member.
func set(edits splice.List, r *format.Request, name, value string) splice.List {
	f, known := fieldNamed(name)
	switch {
	case known && r.Layout.Marks[f].Present():
		return edits.Replace(r.Layout.Marks[f], value)
	case known && miscased(r, f).Present():
		return edits.Replace(miscased(r, f), `"`+name+`":`+value)
	}
	return edits.AddMember(r.Body, splice.Whole(r.Body), name, value)
}

// miscased returns the place of the member that is a field in another letter case, if there is one. It has to
// give way when Weir writes that field, or the request would repeat it.
func miscased(r *format.Request, f field) splice.Span { return r.Layout.Miscased[int(f)] }
