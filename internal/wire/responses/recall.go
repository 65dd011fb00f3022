package responses

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/wire/ir"
)

// keep stores what later requests may cite: each item under its id, and the whole conversation under the
// response's. Both are lists of items with commas between them, and have no id that Weir made up.
func (r *response) keep() {
	if r.memory == nil {
		return
	}
	lists := [][]byte{r.input}
	for _, item := range r.output {
		var w ir.Writer
		item.write(&w, "", "")
		r.memory.Keep(item.id, w.B)
		// A call that was cut short gets no result, and no model goes on from a call without one.
		if item.isMessage() || item.status == statusCompleted {
			lists = append(lists, w.B)
		}
	}
	r.memory.Keep(r.id, joinItems(lists...))
}

// Recall implements ir.Recaller.
func (Format) Recall(body []byte, m ir.Memory) ([]byte, bool) {
	if !bytes.Contains(body, []byte(mark)) {
		return body, false
	}
	r := recaller{memory: m, room: ir.MaxHeld}
	request := objectOf(body)
	earlier := r.find(request.word("previous_response_id"))
	input := request.get("input")
	if isArray(input) {
		input = edit(input, r.recallItem)
	}
	if !r.changed {
		return body, false
	}

	isMalformed := input != nil && !isArray(input) && !isString(input)
	if isMalformed {
		return body, false
	}
	if earlier != nil {
		input = slices.Concat([]byte("["), joinItems(earlier, itemsOf(input)), []byte("]"))
	}
	return replaceInput(body, input, earlier != nil), true
}

// replaceInput returns body with another input, which may also stand for the previous response.
func replaceInput(body, input ir.Raw, hasPrevious bool) []byte {
	body = edit(body, func(e entry) ir.Raw {
		isReplaced := string(e.key) == "input" || hasPrevious && string(e.key) == "previous_response_id"
		if isReplaced {
			return nil
		}
		return e.value
	})
	body = bytes.TrimSpace(body)
	w := ir.Writer{B: bytes.TrimSpace(body[:len(body)-len("}")])}
	w.Raw("input", input)
	w.EndObject()
	return w.B
}

// recaller writes out what one request cites.
type recaller struct {
	memory ir.Memory
	// room is how many more bytes it may write out. A small request could cite one large item many times.
	room    int
	changed bool
}

// find returns the items that Weir has kept under an id, or nil.
func (r *recaller) find(id string) []byte {
	if r.memory == nil || !isMarked(id) {
		return nil
	}
	items := r.memory.Find(id)
	if len(items) == 0 || len(items) > r.room {
		return nil
	}
	r.room -= len(items)
	r.changed = true
	return items
}

func (r *recaller) recallItem(e entry) ir.Raw {
	item := objectOf(e.value)
	id := item.word("id")
	if !isMarked(id) {
		return e.value
	}
	if typeOf(item) != referenceItem {
		r.changed = true
		return without(e.value, "id")
	}
	if kept := r.find(id); kept != nil {
		return kept
	}
	return e.value
}

// itemsOf returns the items of a request's input, with commas between them.
func itemsOf(input ir.Raw) []byte {
	switch {
	case isString(input):
		return slices.Concat([]byte(`{"role":"user","content":`), input, []byte("}"))
	case isArray(input):
		return bytes.TrimSpace(input[1 : len(input)-1])
	}
	return nil
}

// joinItems makes one list of several, any of which may be empty.
func joinItems(lists ...[]byte) []byte {
	return bytes.Join(slices.DeleteFunc(lists, func(list []byte) bool { return len(list) == 0 }), []byte(","))
}
