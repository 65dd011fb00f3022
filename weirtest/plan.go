package weirtest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"
)

const defaultOutputTokens = 16

// A call in the tail waits for FirstToken times a factor, which follows a Pareto distribution with
// this minimum and shape, and is cut off at the maximum.
const (
	minTailFactor = 10
	maxTailFactor = 1000
	tailShape     = 1.5
)

// Plan is the size and timing of one answer.
type Plan struct {
	InputTokens int // by default, a token for every four bytes of text and 765 for an attachment
	// OutputTokens is at least 1. The request's output cap cuts it short, and Duration with it.
	OutputTokens int
	FirstToken   time.Duration
	Duration     time.Duration // from the request to the last token; FirstToken is held to it
}

// drawPlan returns the plan that the configuration gives call number seq. Its random part depends on
// the seed and seq alone, not on how calls interleave.
func (c *Config) drawPlan(seq int, req request) Plan {
	tokens := cmp.Or(c.OutputTokens, defaultOutputTokens)

	// These are the nanoseconds until the first token, and from there to the last.
	first := float64(c.FirstToken)
	rest := 0.0
	if c.TokensPerSecond > 0 && !req.inputOnly {
		rest = float64(tokens-1) * float64(time.Second) / c.TokensPerSecond
	}

	if c.Spread > 0 || c.Tail > 0 {
		// The seed is inverted, so that the slow calls are not the ones that a Script.Share with the
		// same seed picks.
		random := callRand(^c.Seed, seq)
		factor := math.Exp(c.Spread * random.NormFloat64())
		first *= factor
		rest *= factor

		if u := random.Float64(); u < c.Tail {
			// Within the tail u/Tail is uniform from 0 to 1, so the same draw can give the factor.
			tailFactor := minTailFactor * math.Pow(c.Tail/u, 1/tailShape)
			first = float64(c.FirstToken) * min(tailFactor, maxTailFactor)
		}
	}
	return Plan{
		InputTokens:  req.inputTokens,
		OutputTokens: tokens,
		FirstToken:   time.Duration(first),
		Duration:     time.Duration(first + rest),
	}
}

// callRand returns the random numbers of call number seq.
func callRand(seed uint64, seq int) *rand.Rand {
	// This is 2^64 divided by the golden ratio. Multiplying by it sets neighbouring calls far apart.
	const scatter = 0x9e3779b97f4a7c15
	return rand.New(rand.NewPCG(seed, uint64(seq)*scatter))
}
