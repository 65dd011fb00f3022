package drill

import (
	"math"
	"math/rand/v2"
	"time"
)

// A trace is a list of arrivals in order of time. The first comes at zero, and the last comes later.

// A generated trace has the log-normal sizes of a chat service.
const (
	medianInputTokens  = 800
	medianOutputTokens = 150
	tokensSigma        = 0.7
)

// GenerateTrace returns n requests that arrive at random, about one a second. The same seed gives the
// same trace.
func GenerateTrace(n int, seed uint64) []Arrival {
	random := rand.New(rand.NewPCG(seed, seed))
	tokens := func(median float64) int {
		return 1 + int(median*math.Exp(tokensSigma*random.NormFloat64()))
	}
	trace := make([]Arrival, n)
	seconds := 0.0
	for i := range trace {
		trace[i] = Arrival{
			At:     time.Duration(seconds * float64(time.Second)),
			Input:  tokens(medianInputTokens),
			Output: tokens(medianOutputTokens),
		}
		seconds += random.ExpFloat64()
	}
	return trace
}

// Rate returns the mean number of requests a minute in a trace.
func Rate(trace []Arrival) float64 {
	gaps := len(trace) - 1
	last := trace[len(trace)-1]
	return float64(gaps) / last.At.Minutes()
}

// Stretch returns a trace sped up or slowed down to a mean rate a minute, and repeated or cut to fill span.
func Stretch(trace []Arrival, perMinute float64, span time.Duration) []Arrival {
	scale := Rate(trace) / perMinute
	// A lap is one mean gap longer than the scaled trace, so that its last arrival and the first of
	// the next lap do not come together.
	lapTime := float64(len(trace)) / perMinute * float64(time.Minute)

	var arrivals []Arrival
	for i := 0; ; i++ {
		laps := i / len(trace)
		a := trace[i%len(trace)]
		a.At = time.Duration(float64(laps)*lapTime + float64(a.At)*scale)
		if a.At >= span {
			return arrivals
		}
		arrivals = append(arrivals, a)
	}
}
