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

	// An answer with no cap is budgeted at uncappedFactor times the usual length, and at least at
	// uncappedTokens.
	uncappedFactor = 4
	uncappedTokens = 1024
)

// Forecast is the tokens that a request is expected to take. The outputs cover all of its choices.
type Forecast struct {
	Input  int
	Output int // the usual length of an answer, whatever the cap
	Cap    int // the most that the request allows, or zero if it sets no cap
	Budget int // the longest output to set money aside for
}

// Estimator learns from reported usage how one model's tokenizer compares with the estimate made from
// bytes, and how long its answers are. The zero Estimator is ready, and safe for concurrent use.
type Estimator struct {
	mu             sync.Mutex // guards the rest, which are sums that fade with each call
	estimatedInput float64
	reportedInput  float64
	calls          float64
	output         float64
}

// Forecast returns what r is expected to take. defaultCap is the cap that it gets if it has none, or zero.
func (e *Estimator) Forecast(r *format.Request, defaultCap int) Forecast {
	if r.CountsTokens() {
		return Forecast{Cap: r.Cap * r.Choices}
	}
	ratio, usualOutput := e.habits()
	f := Forecast{Input: int(float64(r.Input) * ratio), Cap: r.Cap * r.Choices}
	if !r.HasOutput() {
		return f
	}

	limit := cmp.Or(r.Cap, defaultCap)
	f.Cap = limit * r.Choices
	f.Output = usualOutput * r.Choices
	largestCap := max(limit, r.LargestCap) * r.Choices
	f.Budget = cmp.Or(largestCap, max(uncappedFactor*f.Output, uncappedTokens))
	return f
}

// habits returns the model's tokens for each one estimated, and the usual length of one of its answers.
func (e *Estimator) habits() (ratio float64, output int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.calls == 0 {
		return 1, FirstOutput
	}
	ratio = (e.reportedInput + priorTokens) / (e.estimatedInput + priorTokens)
	ratio = min(max(ratio, 1.0/maxRatio), maxRatio)
	return ratio, int(e.output / e.calls)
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
	e.output = e.output*keep + float64(u.Output)/float64(r.Choices)
}

// Tokens returns the tokens in so many bytes of output, for an answer that reported no usage.
func Tokens(bytes int) int {
	return (bytes + format.BytesPerToken - 1) / format.BytesPerToken
}
