package retry

// Dice gives numbers that are uniform in [0, 1). It is safe for concurrent use.
type Dice func() float64

// Thrower is a transport with its own dice. An engine that sends through one takes its jitter from
// them, so that a run on virtual time can be repeated.
type Thrower interface{ Dice() Dice }
