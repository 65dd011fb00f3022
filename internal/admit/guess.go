package admit

// Guess is what has been worked out from refusals about a limit that nobody states. Its fields are
// exported so that it can be shared as JSON.
type Guess struct{}
