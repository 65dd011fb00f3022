package usage

import (
	"math"

	"github.com/weir/weir"
)

// Counts is what some calls and attempts add up to. No figure is negative, and one that would overflow
// stays at the largest that it can hold.
type Counts struct {
	// Calls is the sum of the next three. A call is abandoned if its caller left before the end, and has
	// failed if it ended without a whole answer for any other reason.
	Calls     int64 `json:"calls"`
	Answered  int64 `json:"answered"`
	Failed    int64 `json:"failed"`
	Abandoned int64 `json:"abandoned"`

	Tokens
	// UnpricedTokens are those of the input and output whose cost is unknown, and so is not in Cost.
	UnpricedTokens int64 `json:"unpriced_tokens"`

	Cost weir.USD `json:"cost"`
	// EstimatedCost is the part of Cost for which the provider reported no usage.
	EstimatedCost weir.USD `json:"estimated_cost"`
}

// Tokens counts tokens as the history and the access log both do.
type Tokens struct {
	// Input is all of the input. CacheRead and CacheWrite are parts of it.
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
	Output     int64 `json:"output_tokens"`
}

// TokensOf returns the tokens of an attempt or a call.
func TokensOf(u *weir.Usage) Tokens {
	return Tokens{
		Input:      int64(u.Input + u.CacheRead + u.CacheWrite),
		CacheRead:  int64(u.CacheRead),
		CacheWrite: int64(u.CacheWrite),
		Output:     int64(u.Output),
	}
}

// countsOf returns what an event adds to the history. An attempt brings its tokens and cost, so that they
// go to the model that spent them. A call brings only its outcome.
func countsOf(e *weir.Event) (c Counts) {
	switch e.Kind {
	case weir.EventAttempt:
		c.Tokens = TokensOf(&e.Usage)
		c.Cost = e.Usage.Cost
		if e.Usage.Unpriced {
			c.UnpricedTokens = c.Input + c.Output
		}
		if e.Usage.Estimated {
			c.EstimatedCost = c.Cost
		}
	case weir.EventCall:
		c.Calls = 1
		switch {
		case e.Verdict == weir.OK:
			c.Answered = 1
		case e.Reason == string(weir.Abandoned):
			c.Abandoned = 1
		default:
			c.Failed = 1
		}
	}
	return c
}

// Figures returns every figure of c, with money in the steps of weir.USD. Their order is part of the form
// that is stored in Redis.
func (c *Counts) Figures() [11]*int64 {
	return [...]*int64{
		&c.Calls, &c.Answered, &c.Failed, &c.Abandoned,
		&c.Input, &c.CacheRead, &c.CacheWrite, &c.Output, &c.UnpricedTokens,
		(*int64)(&c.Cost), (*int64)(&c.EstimatedCost),
	}
}

func (c *Counts) add(other *Counts) {
	sums := c.Figures()
	for i, figure := range other.Figures() {
		if *figure > 0 {
			*sums[i] += min(*figure, math.MaxInt64-*sums[i])
		}
	}
}
