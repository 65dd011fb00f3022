package weirtest

import (
	"strconv"
	"time"
)

// Text returns the answer of so many tokens: "1 2 3." for three. Only a whole
// answer ends in a full stop. A tool call carries it as {"text":"1 2 3."}.
func Text(tokens int) string {
	var b []byte
	for i := range tokens {
		b = appendToken(b, i, tokens)
	}
	return string(b)
}

// appendToken appends token i of an answer that has so many in total.
func appendToken(b []byte, i, total int) []byte {
	if i > 0 {
		b = append(b, ' ')
	}
	b = strconv.AppendInt(b, int64(i+1), 10)
	if i == total-1 {
		b = append(b, '.')
	}
	return b
}

// answer is what the provider means to say to a request, and when. It does not change once it is
// made. Its Plan is final, with the request's cap already applied, and is zero for a free request.
type answer struct {
	request
	Plan
	id     int       // the call's Seq, from which the ids in the reply are made
	start  time.Time // the moment that the Plan's times count from
	capped bool      // whether the request's output cap cut it short
}

func (c *Config) newAnswer(call Call, req request, f Fault, now time.Time) *answer {
	a := &answer{request: req, id: call.Seq, start: now}
	if req.free {
		return a
	}
	a.Plan = c.drawPlan(call.Seq, req)
	if c.Plan != nil {
		a.Plan = c.Plan(call, a.Plan)
	}

	// The user's plan may hold anything.
	a.InputTokens = max(a.InputTokens, 0)
	a.OutputTokens = max(a.OutputTokens, 1)
	a.FirstToken = min(a.FirstToken, a.Duration)

	if f.kind == faultDrip {
		a.Duration = a.FirstToken + f.every*time.Duration(a.OutputTokens-1)
	}
	switch {
	case req.inputOnly:
		a.OutputTokens = 0
	case 0 < req.outputCap && req.outputCap < a.OutputTokens:
		// The pace stays the same, so Duration is worked out while OutputTokens is still uncapped.
		a.Duration = a.due(req.outputCap - 1)
		a.OutputTokens = req.outputCap
		a.capped = true
	}
	return a
}

// due returns how long after the start token i is ready. Tokens are evenly spaced from FirstToken to
// Duration, and whatever follows the last token is ready with it.
func (a *answer) due(i int) time.Duration {
	last := a.OutputTokens - 1
	if i >= last {
		return a.Duration
	}
	return a.FirstToken + time.Duration(float64(a.Duration-a.FirstToken)*float64(i)/float64(last))
}

func (a *answer) callsTool() bool { return a.tool != "" }

// content returns the tokens in the range [from, to), escaped for use inside a JSON string. For a tool
// call, it returns that part of the call's arguments.
func (a *answer) content(from, to int) []byte {
	const opening, closing = `{\"text\":\"`, `\"}`
	b := make([]byte, 0, bytesPerToken*(to-from)+len(opening)+len(closing))
	if a.callsTool() && from == 0 {
		b = append(b, opening...)
	}
	for i := from; i < to; i++ {
		b = appendToken(b, i, a.OutputTokens)
	}
	if a.callsTool() && to == a.OutputTokens {
		b = append(b, closing...)
	}
	return b
}

func (a *answer) wholeContent() []byte { return a.content(0, a.OutputTokens) }
