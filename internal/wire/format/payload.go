package format

import (
	"math"
	"math/bits"

	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/measure"
)

// maxPayloadDepth leaves room for a reply that repeats parts of the request further down.
const maxPayloadDepth = 2 * jsonscan.MaxDepth

// Payload is the facts of one JSON text from a provider: a whole reply, or the data of an event. Its
// slices may be of that text. A format fills in the fields that it has, and leaves the rest zero.
type Payload struct {
	// Shaped says that the text has the member in which its format puts a model's output.
	Shaped bool
	// HasVectors and HasCount say that it has embeddings, or a count of a prompt's tokens.
	HasVectors, HasCount bool

	ID []byte
	// Type is the type of an event. If the data gives none, JudgeEvent finds the event's name here.
	Type []byte
	// ItemType is the type of the part of the answer that the event begins.
	ItemType []byte

	Usage   Usage
	Billing Billing
	Output  measure.Output
	// Choices is how many choices the text has a part of, and Finished is those that it finishes.
	Choices  int
	Finished ChoiceSet
	// Continued is the choices that it adds text to without finishing them.
	Continued ChoiceSet
	// Status is the state of the answer, in a format that gives one in place of a finish reason.
	Status []byte
	// FreeRefusal says that it finishes with a refusal that is not billed if it precedes all output.
	FreeRefusal bool
	// Deferred and Resume are as in Answer.
	Deferred bool
	Resume   []byte

	// Problem is the provider's error.
	Problem []byte
	// Failed says that the text reports a failure, whether or not it says why.
	Failed bool
	// Flaw says why the text's ending is not known to be sound, or is empty.
	Flaw string
}

// ScanPayload returns a scanner for a whole reply, or for the data of an event.
func ScanPayload(text []byte) jsonscan.Scanner { return jsonscan.New(text, maxPayloadDepth) }

// ReadError reads the value of a member that holds an error if there is one. Some servers send such a
// member with every reply, and leave it empty.
func (p *Payload) ReadError(s *jsonscan.Scanner) {
	switch text := s.Skip(); string(text) {
	case "null", "false", `""`, "{}", "[]":
	default:
		p.Problem = text
	}
}

const wordBits = 64

// ChoiceSet is a set of choices, with a bit for the index of each. The zero ChoiceSet is empty.
type ChoiceSet [MaxChoices / wordBits]uint64

// Add puts a choice in the set. It ignores an index that no request can ask for.
func (c *ChoiceSet) Add(index int) {
	if index < MaxChoices {
		c[index/wordBits] |= 1 << (index % wordBits)
	}
}

// Fill puts every choice in the set.
func (c *ChoiceSet) Fill() {
	for i := range c {
		c[i] = math.MaxUint64
	}
}

// Any reports whether the set holds a choice.
func (c *ChoiceSet) Any() bool { return *c != ChoiceSet{} }

func (c *ChoiceSet) remove(index int) {
	if index < MaxChoices {
		c[index/wordBits] &^= 1 << (index % wordBits)
	}
}

// update takes some choices out of the set, and then puts others in.
func (c *ChoiceSet) update(out, in ChoiceSet) {
	for i := range c {
		c[i] = c[i]&^out[i] | in[i]
	}
}

func (c *ChoiceSet) count() (n int) {
	for _, word := range c {
		n += bits.OnesCount64(word)
	}
	return n
}
