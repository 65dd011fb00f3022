// Package estimate forecasts the tokens of a request before it is sent, with no tokenizer.
package estimate

import (
	"cmp"
	"sync"

	"github.com/weir/weir/internal/wire/format"
)

// FirstOutput is the length in tokens that is expected of a model that has not answered yet.
const FirstOutput = 256

const (
	// memory is the number of calls over which what was learned fades by a factor of e.
	memory = 64

	// priorTokens weighs the belief that the estimate from bytes is right. Tiny prompts are mostly the
	// model's own template, and say little about large ones.
	priorTokens = 500

	// No tokenizer differs from the estimate by more than maxRatio. Beyond it, the rest of the input
	// was on the server: in a cache, a thread or a stored prompt, or fetched by a tool.
	maxRatio = 4

	// No model writes an answer longer than longestAnswer, so a higher cap says as little as none.
	longestAnswer = 1 << 18

	// An answer with no cap may be as long as headroom times the longest of late, and at least leastFeared.
	// Before the first answer it may be as long as firstFeared.
	headroom    = 2
	leastFeared = 4096
	firstFeared = 16_384

	// An answer with no cap that is never seen counts as unseenFactor times the usual length, and at least as
	// leastUnseen.
	unseenFactor = 4
	leastUnseen  = 1024
)

// Forecast is the tokens that a request is expected to take. The outputs cover all of its choices.
type Forecast struct {
	Input  int
	Output int // the usual length of an answer, whatever the cap
	Cap    int // the most that the request allows, or zero if it sets no cap
	// Feared is the longest that the answer may well be, within any cap.
	Feared int
	// Bound is the longest that it can be, or zero if no cap that means anything says so.
	Bound int
}

// Unseen returns the length to charge for an answer that was given up on. Those tend to be the long ones, and
// a budget has to hold against a caller who always gives up.
func (f *Forecast) Unseen() int {
	if f.Bound > 0 || f.Feared == 0 {
		return f.Feared
	}
	return max(unseenFactor*f.Output, leastUnseen)
}

// Estimator learns from reported usage how one model's tokenizer compares with the estimate made from
// bytes, and how long its answers are. The zero Estimator is ready, and safe for concurrent use.
type Estimator struct {
	mu             sync.Mutex // guards the rest, which are sums that fade with each call
	estimatedInput float64
	reportedInput  float64
	calls          float64
	output         float64
	longest        float64 // not a sum: the longest answer, which fades alike
}

// Forecast returns what r is expected to take. defaultCap is the cap that it gets if it has none, or zero.
func (e *Estimator) Forecast(r *format.Request, defaultCap int) Forecast {
	if r.CountsTokens() {
		return Forecast{Cap: r.Cap * r.Choices}
	}
	ratio, usualOutput, feared := e.habits()
	f := Forecast{Input: int(float64(r.Input) * ratio), Cap: r.Cap * r.Choices}
	if !r.HasOutput() {
		return f
	}

	limit := cmp.Or(r.Cap, defaultCap)
	f.Cap = limit * r.Choices
	f.Output = usualOutput * r.Choices
	f.Feared = feared * r.Choices
	if largestCap := max(limit, r.LargestCap); largestCap > 0 && largestCap <= longestAnswer {
		f.Bound = largestCap * r.Choices
		f.Feared = min(f.Feared, f.Bound)
	}
	return f
}

// habits returns the model's tokens for each one estimated, and the usual and the feared length of one of
// its answers.
func (e *Estimator) habits() (ratio float64, usual, feared int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.calls == 0 {
		return 1, FirstOutput, firstFeared
	}
	ratio = (e.reportedInput + priorTokens) / (e.estimatedInput + priorTokens)
	ratio = min(max(ratio, 1.0/maxRatio), maxRatio)
	return ratio, int(e.output / e.calls), max(int(headroom*e.longest), leastFeared)
}

// Learn takes note of the usage that was reported for a whole answer to r.
func (e *Estimator) Learn(r *format.Request, u format.Usage) {
	const keep = 1 - 1.0/memory
	reported := u.Input + u.CacheRead + u.CacheWrite
	inputWasInRequest := r.Previous == "" && reported <= maxRatio*r.Input+priorTokens

	e.mu.Lock()
	defer e.mu.Unlock()
	if inputWasInRequest {
		e.estimatedInput = e.estimatedInput*keep + float64(r.Input)
		e.reportedInput = e.reportedInput*keep + float64(reported)
	}
	e.calls = e.calls*keep + 1
	output := float64(u.Output) / float64(r.Choices)
	e.output = e.output*keep + output
	e.longest = max(e.longest*keep, output)
}

// Tokens returns the tokens in so many bytes of output, for an answer that reported no usage.
func Tokens(bytes int) int {
	return (bytes + format.BytesPerToken - 1) / format.BytesPerToken
}
