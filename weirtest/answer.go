package weirtest

import (
	"fmt"
	"strconv"
	"strings"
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
	issuer issuer
	cloud  Cloud

	// calls is empty for an answer in text. The first call is streamed token by token, and the others
	// follow it whole.
	calls  []plannedCall
	pieces []string // the tokens of scripted content; nil if the model counts
}

func (p *Provider) newAnswer(call Call, req request, f Fault, now time.Time) *answer {
	c := &p.config
	a := &answer{request: req, id: call.Seq, start: now, issuer: p.issuer, cloud: c.Cloud}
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

	a.calls = c.chooseCalls(req.offer)
	if content := c.scriptedContent(req.offer, a.calls); content != "" {
		a.pieces = split(content, a.OutputTokens)
		a.OutputTokens = len(a.pieces)
	}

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
		a.calls = a.calls[:min(len(a.calls), 1)]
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

func (a *answer) callsTool() bool { return len(a.calls) > 0 }

// thinks reports whether the answer begins with signed reasoning.
func (a *answer) thinks() bool { return a.wantsThinking && a.callsTool() }

// contentIndex returns the place of the text or the first call among the blocks of the answer.
func (a *answer) contentIndex() int {
	if a.thinks() {
		return 1
	}
	return 0
}

// signature returns a new signature. It is valid base64 in either alphabet, so it survives an SDK that
// decodes it and encodes it again.
func (a *answer) signature(purpose string) string {
	return a.issuer.issue(purpose, fmt.Sprintf("%016x", a.id))
}

// split cuts text between characters into n even pieces, or into fewer if it is too short.
func split(text string, n int) []string {
	runes := []rune(text)
	n = min(n, len(runes))
	pieces := make([]string, n)
	for i := range pieces {
		pieces[i] = string(runes[i*len(runes)/n : (i+1)*len(runes)/n])
	}
	return pieces
}

// escape returns text, which must not be empty, as it is written inside a JSON string.
func escape(text string) []byte {
	quoted := quote(text)
	return quoted[1 : len(quoted)-1]
}

// content returns the tokens in the range [from, to), escaped for use inside a JSON string. For a tool
// call, it returns that part of the call's arguments.
func (a *answer) content(from, to int) []byte {
	if a.pieces != nil {
		return escape(strings.Join(a.pieces[from:to], ""))
	}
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
