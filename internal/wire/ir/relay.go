package ir

import (
	"errors"
	"slices"

	"github.com/weir/weir/internal/wire/format"
)

// MaxHeld bounds what is gathered of one streamed answer, for a format that needs a part whole.
const MaxHeld = 32 << 20

var (
	errArguments = errors.New("a tool call's arguments are not a JSON object")
	errNameless  = errors.New("a tool call has no name")
	errOrder     = errors.New("its events are out of order")
	errTooLong   = errors.New("it is too long to translate")
)

// Check makes a decoded reply fit for a Replier, or says why it is malformed. A call that the cap has cut
// short is left out.
func (r *Reply) Check(names Names) error {
	for i := range r.Parts {
		call := &r.Parts[i]
		if call.Kind != Call {
			continue
		}
		call.ID = idForCaller(call.ID)
		call.Name = names.Restore(call.Name)
		call.Arguments = wholeArguments(call.Arguments)
		switch {
		case call.Name == "":
			return errNameless
		case call.Arguments == nil && r.Finish != Capped:
			return errArguments
		case r.Finish == Done:
			r.Finish = Called
		}
	}
	r.Parts = slices.DeleteFunc(r.Parts, func(p Part) bool { return p.Kind == Call && p.Arguments == nil })
	return nil
}

// wholeArguments returns a call's arguments as an object, or nil if they are not one.
func wholeArguments(arguments Raw) Raw {
	switch {
	case Text(arguments).Blank():
		return Raw(noArguments)
	case arguments.IsObject():
		return arguments
	}
	return nil
}

// Relay takes one streamed answer from a Decoder to an Encoder, and holds each to what the other expects.
// It is not safe for concurrent use.
type Relay struct {
	decoder Decoder
	encoder Encoder
	names   Names
	input   int

	events []Event // reused for each piece of data

	started, closed bool
	inPart          bool
	kind            Kind // of the latest part
	arguments       Text // of the call that is open
	relayed         int  // bytes of text

	finish            Finish
	called, malformed bool // some call was whole, and some call was not
}

// NewRelay returns a relay for the answer to a prompt of about so many tokens.
func NewRelay(from Decoder, to Encoder, names Names, input int) *Relay {
	return &Relay{decoder: from, encoder: to, names: names, input: input}
}

// Append appends to b what the caller gets for the data of one event. An error says how the reply is malformed.
func (r *Relay) Append(b, data []byte) ([]byte, error) {
	var err error
	r.events, err = r.decoder.Decode(r.events[:0], data)
	if err != nil {
		return b, err
	}
	for i := range r.events {
		b, err = r.pass(b, &r.events[i])
		if err != nil {
			return b, err
		}
	}
	return b, nil
}

// KeepAlive appends what tells the caller that the model is still there, once the answer has begun.
func (r *Relay) KeepAlive(b []byte) []byte {
	if !r.started {
		return b
	}
	return r.encoder.Encode(b, &Event{Type: KeepAlive})
}

func (r *Relay) pass(b []byte, e *Event) ([]byte, error) {
	needsPart := e.Type == Delta || e.Type == End
	switch {
	case e.Type == Start:
		return r.start(b, e.Head), nil
	case e.Type == KeepAlive:
		return r.KeepAlive(b), nil
	case needsPart != r.inPart:
		return b, errOrder
	}
	b = r.start(b, Head{})

	switch e.Type {
	case Begin:
		if e.Kind == Call && e.Name == "" {
			return b, errNameless
		}
		r.begin(e)
	case Delta:
		r.relayed += len(e.Text)
		if r.kind == Call {
			r.arguments = append(r.arguments, e.Text...)
		}
	case End:
		b = r.end(b, e)
	default:
		r.finish = e.Finish
		if r.malformed && e.Finish != Capped {
			return b, errArguments
		}
		return b, nil
	}
	if r.relayed > MaxHeld {
		return b, errTooLong
	}
	e.Kind = r.kind
	return r.encoder.Encode(b, e), nil
}

func (r *Relay) start(b []byte, head Head) []byte {
	if r.started {
		return b
	}
	r.started = true
	return r.encoder.Encode(b, &Event{Type: Start, Head: head, Input: r.input})
}

func (r *Relay) begin(e *Event) {
	const leastPart = 64 // An encoder may hold this much for a part that has no text.
	r.relayed += leastPart + len(e.Name)
	r.inPart = true
	r.kind = e.Kind
	r.arguments = r.arguments[:0]
	if e.Kind == Call {
		e.ID = idForCaller(e.ID)
		e.Name = r.names.Restore(e.Name)
	}
}

func (r *Relay) end(b []byte, e *Event) []byte {
	r.inPart = false
	if r.kind != Call {
		return b
	}
	if r.arguments.Blank() {
		// Some formats stream nothing for a call with no arguments, but callers parse them as JSON.
		b = r.encoder.Encode(b, &Event{Type: Delta, Kind: Call, Text: Text(noArguments)})
	}
	e.Arguments = wholeArguments(r.arguments.Plain())
	r.called = r.called || e.Arguments != nil
	r.malformed = r.malformed || e.Arguments == nil
	return b
}

// Sound returns why the answer could not be closed here, or nil.
func (r *Relay) Sound() error {
	switch {
	case r.inPart:
		return errOrder
	case r.malformed && r.finish != Capped:
		return errArguments
	}
	return nil
}

// Close appends the end of an answer that is whole and Sound, unless it has done so before.
func (r *Relay) Close(b []byte, usage format.Usage) []byte {
	if r.closed {
		return b
	}
	r.closed = true
	if r.finish == Done && r.called {
		r.finish = Called
	}
	return r.encoder.Close(r.start(b, Head{}), r.finish, usage)
}
