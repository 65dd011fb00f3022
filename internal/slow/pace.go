package slow

import "time"

const (
	// An answer is late if it takes lateFactor times what is expected, and lateMargin more. The margin keeps
	// a very fast model from being judged by the noise of the network.
	lateFactor = 2.5
	lateMargin = time.Second

	// batchSize answers are averaged, so that no lucky one sets the standard.
	batchSize = 10
	// paceMemory is how long the best batch is remembered: at least this, and under steady traffic at most
	// twice this. A change that lasts longer is the new normal.
	paceMemory = 8 * time.Minute

	// perInputToken is allowed for reading the prompt. It is not learned, since a provider's cache makes
	// the same prompt quick one time and slow the next.
	perInputToken = 200 * time.Microsecond
)

// grade is how an answer's time compares with the model's past.
type grade int

const (
	quick grade = iota // within half of the time at which it would be late
	fair
	late
)

// pace is how long a model's answers take at its recent best. The zero pace knows nothing.
//
// An answer takes some fixed time, and some time for each token. No batch can have a mean time below the
// first, or a time per token below the second. Each of those two figures covers a whole answer, so their sum
// would count a usual answer twice, and hide a queue. The estimate is the larger of them. It is at least half
// of the true time, whichever lengths have been seen, and lateFactor allows for more than that. The best
// batch is used, and not the average, because an average would follow a queue that grows slowly.
type pace struct {
	batch          batch // not yet full
	current, older best
	currentBegan   time.Time
}

type batch struct {
	answers int
	tokens  int
	took    time.Duration
}

// best is the lowest times of the batches of one period. The zero best has seen none.
type best struct {
	known     bool
	perAnswer time.Duration
	perToken  time.Duration
}

func (b best) merge(other best) best {
	switch {
	case !b.known:
		return other
	case !other.known:
		return b
	}
	return best{known: true, perAnswer: min(b.perAnswer, other.perAnswer), perToken: min(b.perToken, other.perToken)}
}

// add learns from an answer of so many output tokens.
func (p *pace) add(now time.Time, took time.Duration, tokens int) {
	p.batch.answers++
	p.batch.tokens += tokens
	p.batch.took += took
	if p.batch.answers < batchSize {
		return
	}
	if now.Sub(p.currentBegan) >= paceMemory {
		p.older = p.current
		p.current = best{}
		p.currentBegan = now
	}
	p.current = p.current.merge(best{
		known:     true,
		perAnswer: p.batch.took / batchSize,
		perToken:  p.batch.took / time.Duration(max(1, p.batch.tokens)),
	})
	p.batch = batch{}
}

// expected returns the time for an answer of so many output tokens, unless nothing is known yet.
func (p *pace) expected(tokens int) (d time.Duration, known bool) {
	b := p.current.merge(p.older)
	return max(b.perAnswer, times(tokens, b.perToken)), b.known
}

// atMost returns a time that an answer of so many output tokens does not pass at the model's best. It is zero
// if nothing is known yet.
func (p *pace) atMost(tokens int) time.Duration {
	b := p.current.merge(p.older)
	return b.perAnswer + times(tokens, b.perToken)
}

// grade judges an answer. With no past to compare it with, any is quick.
func (p *pace) grade(took time.Duration, input, output int) grade {
	expected, known := p.expected(output)
	lateAfter := time.Duration(lateFactor*float64(expected)) + lateMargin + times(input, perInputToken)
	switch {
	case !known, took <= lateAfter/2:
		return quick
	case took <= lateAfter:
		return fair
	}
	return late
}

// times returns the time for so many tokens. It is bounded, since the count may be anything that a caller
// or a provider wrote.
func times(tokens int, each time.Duration) time.Duration {
	const most = 24 * time.Hour
	return time.Duration(min(float64(tokens)*float64(each), float64(most)))
}
