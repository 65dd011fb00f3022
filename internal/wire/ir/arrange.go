package ir

import "slices"

// noArguments is those of a call that has none, and anyArguments the schema of a tool that states none.
const (
	noArguments  = `{}`
	anyArguments = `{"type":"object","properties":{}}`
)

// Prepare makes a decoded request fit for the encoder of a format with that policy. It returns the names by
// which the model will know the tools. Unless it notes an objection, all this then holds:
//
//   - No setting is left that the format lacks. Choice is zero if there are no tools.
//   - No turn is empty, no Words are blank, and no two turns in a row have the same role. Some turn is not
//     the system's. System turns stay where they were, so a conversation's translation only ever grows.
//   - A turn with calls is followed by one of the user's that begins with their results, in the same order.
//     There are no other results. Each has its call's ID and Name.
//   - Every ID is unique, and it and every Name are such as all formats accept.
func (r *Request) Prepare(to *Policy) Names {
	r.applyLacks(to)
	r.arrange()
	for i := range r.Tools {
		if len(r.Tools[i].Schema) == 0 {
			r.Tools[i].Schema = Raw(anyArguments)
		}
	}
	if len(r.Tools) == 0 {
		if r.Choice.Mode == Required {
			r.Object("a tool that must be called, and that only its own vendor has")
		}
		r.Choice = Choice{}
	}
	if r.objection != nil {
		return nil
	}
	return r.fit()
}

func (r *Request) arrange() {
	results := r.pair()
	var turns []Turn
	var due []Part // the results of the calls in the assistant's latest turn
	for _, turn := range r.Turns {
		if turn.Role != Assistant {
			turns = appendTurn(turns, User, due...)
			due = nil
		}
		for i := range turn.Parts {
			p := &turn.Parts[i]
			if p.Kind == Result || r.dropIfBlank(p) {
				continue
			}
			if p.Kind == Call && turn.Role != Assistant {
				r.Object("a tool call that is not the assistant's")
			}
			if p.Kind == Call {
				due = append(due, r.resultOf(p, results[p]))
			}
			turns = appendTurn(turns, turn.Role, *p)
		}
	}
	r.Turns = appendTurn(turns, User, due...)

	if !slices.ContainsFunc(r.Turns, func(t Turn) bool { return t.Role != System }) {
		r.Object("a conversation with no message in it")
	}
}

// dropIfBlank reports whether p is Words with nothing in them, which some formats refuse.
func (r *Request) dropIfBlank(p *Part) bool {
	blank := p.Kind == Words && p.Text.Blank()
	if blank && p.Cache != nil {
		r.Drop(r.FieldOf(CacheMarks))
	}
	return blank
}

// resultOf checks a call, and returns its result ready to be sent.
func (r *Request) resultOf(call, result *Part) Part {
	if Text(call.Arguments).Blank() {
		call.Arguments = Raw(noArguments)
	}
	if !call.Arguments.IsObject() {
		r.Object("a tool call whose arguments are not a JSON object")
	}
	if result == nil {
		r.Object("a tool call that has no result")
		return Part{Kind: Result}
	}
	result.Name = call.Name
	result.Content = slices.DeleteFunc(result.Content, func(p Part) bool { return r.dropIfBlank(&p) })
	return *result
}

// pair returns the result of each call. That is the first one after it that has its ID or, where either has
// no ID, its Name.
func (r *Request) pair() map[*Part]*Part {
	results := map[*Part]*Part{}
	byID, byName := waitingCalls{}, waitingCalls{}
	for _, turn := range r.Turns {
		for i := range turn.Parts {
			switch p := &turn.Parts[i]; p.Kind {
			case Call:
				byID.add(p.ID, p)
				byName.add(p.Name, p)
			case Result:
				call := byID.take(p.ID, results)
				if call == nil {
					call = byName.take(p.Name, results)
				}
				if call == nil {
					r.Object("a tool result that follows no call")
				}
				results[call] = p
			}
		}
	}
	return results
}

// waitingCalls are calls by a key, oldest first.
type waitingCalls map[string][]*Part

func (w waitingCalls) add(key string, call *Part) {
	if key != "" {
		w[key] = append(w[key], call)
	}
}

// take returns the oldest call with that key that has no result yet, or nil.
func (w waitingCalls) take(key string, results map[*Part]*Part) *Part {
	for len(w[key]) > 0 {
		call := w[key][0]
		w[key] = w[key][1:]
		if results[call] == nil {
			return call
		}
	}
	return nil
}
