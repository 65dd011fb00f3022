package weirtest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

const defaultOutputTokens = 16

// Plan is the size and timing of one answer.
type Plan struct {
	InputTokens int // by default, a token for every four bytes of text and 765 for an attachment
	// OutputTokens is at least 1. The request's output cap cuts it short, and Duration with it.
	OutputTokens int
	FirstToken   time.Duration
	Duration     time.Duration // from the request to the last token; FirstToken is held to it
}

// Text returns the answer of so many tokens: "1 2 3." for three. Only a whole
// answer ends in a full stop. A tool call carries it as {"text":"1 2 3."}.
func Text(tokens int) string {
	var b []byte
	for i := range tokens {
		b = appendToken(b, i, tokens)
	}
	return string(b)
}

func appendToken(b []byte, i, of int) []byte {
	if i > 0 {
		b = append(b, ' ')
	}
	b = strconv.AppendInt(b, int64(i+1), 10)
	if i == of-1 {
		b = append(b, '.')
	}
	return b
}

// request is what the provider needs to know of a request, in any wire format.
type request struct {
	api       api
	format    format
	model     string
	stream    bool   // format is then a streamer
	free      bool   // not a model call: it takes no time and no quota
	mute      bool   // it has no output tokens
	input     int    // tokens
	outputCap int    // zero if none
	tool      string // the function to call; empty to answer in text
}

// A format writes answers for one endpoint.
type format interface {
	whole(b []byte, a *answer) []byte
}

// A streamer is a format that can stream. Each method appends whole events.
type streamer interface {
	format
	begin(b []byte, a *answer) []byte // what precedes the content
	piece(b []byte, a *answer, i int) []byte
	finish(b []byte, a *answer) []byte
	sentinel(b []byte) []byte
	fail(b []byte, a *answer, e problem) []byte
}

// answer is what the provider means to say to a request, and when.
type answer struct {
	request
	Plan
	id     int
	start  time.Time
	capped bool
}

func (c *Config) answer(call Call, req request, f Fault, now time.Time) *answer {
	a := &answer{request: req, id: call.Seq, start: now}
	if req.free {
		return a
	}
	a.Plan = c.plan(call.Seq, req)
	if c.Plan != nil {
		a.Plan = c.Plan(call, a.Plan)
	}
	a.InputTokens = max(a.InputTokens, 0)
	a.OutputTokens = max(a.OutputTokens, 1)
	a.FirstToken = min(a.FirstToken, a.Duration)
	if f.kind == drip {
		a.Duration = a.FirstToken + f.every*time.Duration(a.OutputTokens-1)
	}
	switch {
	case req.mute:
		a.OutputTokens = 0
	case 0 < req.outputCap && req.outputCap < a.OutputTokens:
		a.Duration = a.due(req.outputCap - 1)
		a.OutputTokens, a.capped = req.outputCap, true
	}
	return a
}

// plan draws a call's plan. It depends on the seed and seq alone, not on how calls interleave.
func (c *Config) plan(seq int, req request) Plan {
	tokens := cmp.Or(c.OutputTokens, defaultOutputTokens)
	first, rest := float64(c.FirstToken), 0.0
	if c.TokensPerSecond > 0 && !req.mute {
		rest = float64(tokens-1) * float64(time.Second) / c.TokensPerSecond
	}
	if c.Spread > 0 || c.Tail > 0 {
		random := dice(^c.Seed, seq) // unlike a Share with the same seed
		factor := math.Exp(c.Spread * random.NormFloat64())
		first, rest = first*factor, rest*factor
		if u := random.Float64(); u < c.Tail {
			first = float64(c.FirstToken) * min(10*math.Pow(c.Tail/u, 1/1.5), 1000)
		}
	}
	return Plan{req.input, tokens, time.Duration(first), time.Duration(first + rest)}
}

// dice returns the random numbers of one call. The odd multiplier sets neighbouring calls far apart.
func dice(seed uint64, seq int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, uint64(seq)*0x9e3779b97f4a7c15))
}

// due returns how long after the start token i is ready. Whatever follows the last token is ready with it.
func (a *answer) due(i int) time.Duration {
	if i >= a.OutputTokens-1 {
		return a.Duration
	}
	return a.FirstToken + time.Duration(float64(a.Duration-a.FirstToken)*float64(i)/float64(a.OutputTokens-1))
}

// content returns tokens from up to to, escaped for use inside a JSON string.
func (a *answer) content(from, to int) []byte {
	b := make([]byte, 0, 4*(to-from)+16)
	if a.tool != "" && from == 0 {
		b = append(b, `{\"text\":\"`...)
	}
	for i := from; i < to; i++ {
		b = appendToken(b, i, a.OutputTokens)
	}
	if a.tool != "" && to == a.OutputTokens {
		b = append(b, `\"}`...)
	}
	return b
}
