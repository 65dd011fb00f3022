package dialect

import (
	"cmp"
	"slices"
	"strconv"
)

const includeUsage = `"include_usage":true`

// Edit is all that Weir may change in a request. The zero Edit changes nothing.
type Edit struct {
	// Model replaces the request's, or is added if there is none.
	Model string
	// Cap is added as the output cap if the request has none and the operation takes one.
	Cap int
	// CapField is the name under which a chat request gets Cap. It defaults to max_tokens.
	CapField string
	// RenameCap moves a chat request's own cap to CapField.
	RenameCap bool
	// AskUsage asks for usage at the end of the stream, if CanAskUsage.
	AskUsage bool
}

// splice is text to put in place of a span of the body.
type splice struct {
	span
	text string
}

// CanAskUsage reports whether the reply will lack usage unless Weir asks for it.
func (r *Request) CanAskUsage() bool {
	return r.Op == Chat && r.Stream && (r.fields[streamOptionsField] == span{} || r.askUsage.text != "")
}

// Rewrite returns the edited body, in pieces that share memory with Body. Every byte outside the
// edits stays as it was, and new members go last.
func (r *Request) Rewrite(e Edit) [][]byte {
	if r.Op == Other {
		return [][]byte{r.Body}
	}
	edits := make([]splice, 0, 3)
	switch {
	case e.Model == "":
	case r.API == Gemini && e.Model != r.PathModel:
		edits = r.renameGemini(edits, e.Model)
	case r.API != Gemini && e.Model != r.bodyModel:
		edits = r.set(edits, fieldNames[modelField], string(encode(e.Model)))
	}
	edits = r.editCap(edits, e)
	if e.AskUsage && r.CanAskUsage() {
		if r.askUsage.text != "" {
			edits = append(edits, r.askUsage)
		} else {
			edits = r.set(edits, fieldNames[streamOptionsField], "{"+includeUsage+"}")
		}
	}
	slices.SortStableFunc(edits, func(a, b splice) int { return a.start - b.start })

	pieces, done := make([][]byte, 0, 2*len(edits)+1), 0
	for _, edit := range edits {
		if edit.start > done {
			pieces = append(pieces, r.Body[done:edit.start])
		}
		pieces, done = append(pieces, []byte(edit.text)), edit.end
	}
	return append(pieces, r.Body[done:])
}

func (r *Request) editCap(edits []splice, e Edit) []splice {
	name := fieldNames[maxTokensField]
	switch r.Op {
	case Chat:
		name = cmp.Or(e.CapField, name)
	case Responses:
		name = fieldNames[maxOutputTokensField]
	}
	switch {
	case !r.Op.HasOutput():
	case r.hasCap():
		f := slices.Index(fieldNames[:], name)
		if e.RenameCap && r.Op == Chat && f >= 0 && r.fields[f] == (span{}) && r.capKey != (span{}) {
			return append(edits, splice{r.capKey, name})
		}
	case e.Cap > 0 && r.API == Gemini:
		return r.capGemini(edits, e.Cap)
	case e.Cap > 0:
		return r.set(edits, name, strconv.Itoa(e.Cap))
	}
	return edits
}

// set appends the edit that gives a top-level member a value.
func (r *Request) set(edits []splice, name, value string) []splice {
	if f := slices.Index(fieldNames[:], name); f >= 0 && r.fields[f] != (span{}) {
		return append(edits, splice{r.fields[f], value})
	}
	comma := ","
	if r.empty && len(edits) == 0 {
		comma = ""
	}
	return append(edits, splice{span{r.closing, r.closing}, comma + `"` + name + `":` + value})
}

// hasCap is true even of a cap that Read made nothing of, such as llama.cpp's -1 for "no limit".
func (r *Request) hasCap() bool {
	return slices.ContainsFunc(r.fields[maxTokensField:], func(v span) bool {
		return v != span{} && r.Body[v.start] != 'n'
	})
}
