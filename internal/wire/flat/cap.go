package flat

import (
	"bytes"
	"strconv"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/splice"
)

// editCap adds or renames the output cap. A cap of null is none, but a server that does not take a name
// may refuse it even with null, so such a member gives up its place to the name that the server does take.
func editCap(edits splice.List, r *format.Request, e format.Edit) splice.List {
	own, capped := ownCap(r)
	adds := !capped && e.Cap > 0
	if !adds && !e.RenameCap {
		return edits
	}

	wanted, known := fieldNamed(e.CapField)
	key := keyOf(r, own)
	canRename := known && key.Present() && !miscased(r, wanted).Present()
	switch {
	case canRename && !r.Layout.Marks[wanted].Present():
		edits = edits.Replace(key, e.CapField)
		if adds {
			edits = edits.Replace(r.Layout.Marks[own], strconv.Itoa(e.Cap))
		}
	case adds:
		edits = set(edits, r, e.CapField, strconv.Itoa(e.Cap))
	case canRename && capped && isRemovableNull(r, wanted):
		edits = edits.Replace(key, e.CapField)
		edits = edits.Replace(memberWithComma(r, wanted), "")
	}
	return edits
}

// ownCap returns the field that holds the request's cap or, failing that, a null in its place. It counts
// even a cap that Read made nothing of, such as llama.cpp's -1 for "no limit".
func ownCap(r *format.Request) (own field, capped bool) {
	own = firstCapField
	for f := firstCapField; f < numFields; f++ {
		switch value := r.Layout.Marks[f]; {
		case value.HoldsValue(r.Body):
			own = f
			capped = true
		case value.Present() && !capped:
			own = f
		}
	}
	return own, capped
}

// keyOf returns the place of a field's key, without its quotes. A key that is written with escapes has
// none, and so is never edited.
func keyOf(r *format.Request, f field) splice.Span {
	before := r.Body[:r.Layout.Marks[f].Start]
	end := bytes.LastIndexByte(before, '"')
	start := end - len(fieldNames[f])
	if start > 0 && before[start-1] == '"' && string(before[start:end]) == fieldNames[f] {
		return splice.Span{Start: start, End: end}
	}
	return splice.Span{}
}

func isRemovableNull(r *format.Request, f field) bool {
	return !r.Layout.Marks[f].HoldsValue(r.Body) && keyOf(r, f).Present()
}

// memberWithComma returns the place of a field and of one comma beside it. The body must have another member.
func memberWithComma(r *format.Request, f field) splice.Span {
	start := keyOf(r, f).Start - len(`"`)
	end := r.Layout.Marks[f].End
	previous := bytes.LastIndexAny(r.Body[:start], "{,")
	if r.Body[previous] == ',' {
		return splice.Span{Start: previous, End: end}
	}
	nextComma := end + bytes.IndexByte(r.Body[end:], ',')
	return splice.Span{Start: start, End: nextComma + len(",")}
}
