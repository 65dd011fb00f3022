package schedule

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir/internal/drill"
)

// A healthy provider's time for an answer grows with its length, and varies by a log-normal factor.
const (
	firstToken   = 400 * time.Millisecond
	timePerToken = 15 * time.Millisecond
	timeSigma    = 0.2
	// longestAnswer, in tokens, keeps an answer within reach of the least patient caller.
	longestAnswer = 1000
)

// One call in streamEvery is streamed. More would make the benchmark slow, since each token is an event.
const streamEvery = 20

// A caller is a program that makes calls, and gives up on each after a time.
type caller struct {
	name     string
	patience time.Duration
	// statesDeadline puts the patience in the call's context. Otherwise the caller just hangs up, which is
	// all that a gateway sees of most programs.
	statesDeadline bool
}

var (
	patient      = caller{name: "job", patience: 10 * time.Minute}
	withDeadline = caller{name: "app", patience: 30 * time.Second, statesDeadline: true}
	hangsUp      = caller{name: "app", patience: 30 * time.Second}
	waitsAMinute = caller{name: "app", patience: time.Minute}
)

// A call is one request of a scene.
type call struct {
	drill.Arrival
	caller caller
	usual  time.Duration // how long a healthy provider takes over it
}

// A source makes traffic from a trace. The same trace and seed give the same traffic.
type source struct {
	trace  []drill.Arrival
	random *rand.Rand
}

func newSource(trace []drill.Arrival, seed uint64) *source {
	return &source{trace: trace, random: rand.New(rand.NewPCG(seed, 0))}
}

// excerpt returns n arrivals in a row from a random place in the trace, with the first at time zero.
// A trace that is too short is repeated.
func (s *source) excerpt(n int) []drill.Arrival {
	const perMinute = 60 // Any rate would do, since the users of an excerpt scale its times.
	enough := max(len(s.trace), 2*n)
	all := drill.Stretch(s.trace, perMinute, time.Duration(enough)*time.Minute/perMinute)
	first := s.random.IntN(len(all) - n)
	part := all[first : first+n]
	began := part[0].At
	for i := range part {
		part[i].At -= began
	}
	return part
}

// flow returns calls that are spaced as the trace has them, at a mean rate a minute that fills span.
func (s *source) flow(who caller, perMinute float64, span time.Duration) []call {
	n := int(perMinute * span.Minutes())
	return s.calls(who, drill.Stretch(s.excerpt(n), perMinute, span))
}

// volleys returns so many volleys, a minute apart, in each of which size calls arrive at once.
func (s *source) volleys(who caller, volleys, size int) []call {
	arrivals := s.excerpt(volleys * size)
	for i := range arrivals {
		arrivals[i].At = time.Duration(i/size) * time.Minute
	}
	return s.calls(who, arrivals)
}

func (s *source) calls(who caller, arrivals []drill.Arrival) []call {
	calls := make([]call, len(arrivals))
	for i, a := range arrivals {
		a.Output = min(max(a.Output, 1), longestAnswer)
		a.Stream = i%streamEvery == 0
		calls[i] = call{Arrival: a, caller: who, usual: s.answerTime(a.Output)}
	}
	return calls
}

func (s *source) answerTime(tokens int) time.Duration {
	median := firstToken + time.Duration(tokens)*timePerToken
	factor := math.Exp(timeSigma * s.random.NormFloat64())
	return time.Duration(factor * float64(median))
}

// together merges two callers' traffic in order of time.
func together(a, b []call) []call {
	calls := slices.Concat(a, b)
	slices.SortStableFunc(calls, func(x, y call) int { return cmp.Compare(x.At, y.At) })
	return calls
}

// mean returns the mean of a quantity over the calls.
func mean(calls []call, of func(call) float64) float64 {
	sum := 0.0
	for _, c := range calls {
		sum += of(c)
	}
	return sum / float64(len(calls))
}
