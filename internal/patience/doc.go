// Package patience works out how long a call can afford to queue: how long its caller will wait, less how
// long the model will take.
//
// A caller that states no deadline still has one, and shows it by hanging up. [Memory] learns it from that.
// [Durations] knows how long a model's answers take. Both are handed the time, and do no I/O.
package patience

// Goal is what a caller is waiting for. Some give up if the whole answer is late, and others only if its
// first content is. For an answer that is not streamed, the two come together.
type Goal uint8

// The goals.
const (
	FirstContent Goal = iota
	End
	NumGoals
)
