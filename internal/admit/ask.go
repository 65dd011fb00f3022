package admit

import "time"

// Ask is an attempt's request for admission.
type Ask struct {
	// Cost is what the attempt reserves. Likely is what it will probably be charged in the end,
	// which is the better guide to fair shares and to how long others will wait.
	Cost   Cost
	Likely Cost
	// Bytes is the memory that the attempt holds while it waits. It counts towards Limits.MaxBytes.
	Bytes int64

	Class Class
	// Caller names the flow that the attempt joins within its class.
	Caller string
	// Weight is the caller's share, relative to the other callers in its class. Zero means 1.
	Weight float64
	// Place is the call's number in order of arrival. A retry keeps it, and so keeps its place in line.
	Place uint64

	// Patience is the longest that the attempt may wait. Zero means that it does not queue.
	Patience time.Duration
	// Hurried says that Patience is the caller's own, and not a bound that an operator has set. Such an
	// attempt is worth less the longer it has waited, so a standing queue serves the newest first.
	Hurried bool
	// Recheck, if not zero, ends the wait sooner so that the caller can look elsewhere. Unlike
	// Patience, it does not get an attempt refused in advance.
	Recheck time.Duration
	// Interrupt, if not nil, ends the wait when it is closed.
	Interrupt <-chan struct{}
	// Withdrawn does the same, to say that what the attempt waits for is no longer to be had.
	Withdrawn <-chan struct{}
}

func (a *Ask) weight() float64 {
	if a.Weight > 0 {
		return a.Weight
	}
	return 1
}

// timeout returns how long the attempt stays in the queue, and the cause of its refusal after that.
func (a *Ask) timeout() (time.Duration, Cause) {
	if a.Recheck > 0 && a.Recheck < a.Patience {
		return a.Recheck, Recheck
	}
	return a.Patience, TooLate
}

// Ticket is an admitted attempt's permit: it holds a concurrency slot and a reservation on every
// meter. It must be passed to [Gate.Settle] or [Gate.Return] exactly once.
type Ticket struct {
	// Queued says that the attempt had to wait for it.
	Queued bool

	receipt Receipt
	cost    Cost   // the Ask's Cost, clipped to the limits
	likely  Cost   // the Ask's Likely, clipped to the limits
	rules   *Rules // the rules in force when the attempt was admitted
	serial  uint64 // its number among those that this gate has admitted
}

// Refusal says why an attempt was not admitted. The zero Refusal means that it was.
type Refusal struct {
	Cause Cause
	// Wait estimates the time until the attempt could be admitted. It is zero if that is unknown.
	Wait time.Duration
}

// Cause is the reason for a Refusal.
type Cause uint8

// The causes of a refusal.
const (
	TooLate     Cause = iota + 1 // the attempt cannot be admitted within Ask.Patience
	Full                         // the queue has no room for it
	Recheck                      // it has waited for Ask.Recheck
	Left                         // its context ended
	Interrupted                  // Ask.Interrupt was closed
	Withdrawn                    // Ask.Withdrawn was closed
)
