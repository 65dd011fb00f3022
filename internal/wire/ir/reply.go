package ir

import "github.com/weir/weir/internal/wire/format"

// Reply is a whole answer.
type Reply struct {
	Head
	// Parts are Words, Thinking, Refusals and Calls.
	Parts  []Part
	Finish Finish
	// Usage is filled in from the judgement of the reply, and not by a decoder.
	Usage format.Usage
}

// Head is what a provider says of an answer before its content. Either field may be empty.
type Head struct{ ID, Model string }

// Finish is why an answer has ended.
type Finish uint8

// The reasons. A decoder need not tell Called from Done, since that follows from the parts.
const (
	Done    Finish = iota
	Called         // It ends with calls of tools.
	Capped         // It has reached the output cap, or the end of the context.
	Blocked        // The model or a filter has refused to go on.
)

// EventType is what an Event is.
type EventType uint8

// The types of event.
const (
	Start     EventType = iota // The answer begins. It has a Head.
	Begin                      // A part begins. It has a Kind and, if that is Call, an ID and a Name.
	Delta                      // It has more Text of that part, which for a Call is of its arguments' JSON.
	End                        // That part is over.
	Finished                   // It has a Finish.
	KeepAlive                  // The model is still there.
)

// Event is one step of a streamed answer.
type Event struct {
	Type EventType
	// Kind is that of the part. An Encoder finds it on Delta and End as well.
	Kind   Kind
	Finish Finish
	Text   Text
	// Arguments are set on the End of a Call, for an Encoder. They are the whole object, or absent if the cap
	// has cut them short.
	Arguments Raw

	ID, Name string
	Head     Head
	// Input is set on Start, for an Encoder. It is an estimate of the prompt's tokens.
	Input int
}
