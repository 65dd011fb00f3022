package ir

import (
	"net/http"
	"time"

	"github.com/weir/weir/internal/wire/format"
)

// Dialect is a format's ways into and out of the neutral form. It has no state.
type Dialect interface {
	// Policy returns what becomes of the format's fields, and which settings it lacks.
	Policy() *Policy

	// DecodeRequest reads a caller's request, whose body is valid JSON. An error means that the request is
	// malformed: it names the field and quotes nothing else. What is well formed but has no place in the
	// neutral form is noted with Request.Drop or Request.Object.
	DecodeRequest(in *Incoming) (*Request, Replier, error)
	// Overflow words a refusal of a prompt that is too long so that the format's agents compact it and go on.
	Overflow(h http.Header, stream bool) ErrorReply

	// EncodeRequest returns where to send a request that has been prepared, and its body. It notes what the
	// format cannot say with Request.Drop or Request.Object.
	EncodeRequest(r *Request, to *Target) (format.Endpoint, []byte)
	// DecodeReply reads a whole reply that has been judged sound, and is valid JSON. An error quotes none of it.
	DecodeReply(body []byte) (Reply, error)
	// NewDecoder begins to read a streamed reply.
	NewDecoder() Decoder
}

// Incoming is a caller's request.
type Incoming struct {
	*format.Request
	// Memory keeps what this caller's later requests may cite.
	Memory Memory
}

// Target is what an encoder needs to know of a model.
type Target struct {
	Model  string // the server's name for it
	Vendor string
	Cloud  string // that the server is on, if the operator has named one
	// MaxTokens, if not zero, is the output cap of a request that has none.
	MaxTokens int
	// CapField is the name under which the server takes the cap, in a format that has several. It may be empty.
	CapField string
}

// ErrorReply is an error as the caller gets it.
type ErrorReply struct {
	Status      int
	ContentType string
	Body        []byte
}

// Replier words the answer to one request in its caller's format. It holds copies of what it needs of the
// request, and never the body's own memory. Several attempts may use it at once.
type Replier interface {
	// Reply returns the body of an unstreamed answer.
	Reply(r *Reply, now time.Time) []byte
	// NewEncoder begins a streamed answer.
	NewEncoder(now time.Time) Encoder
}

// Decoder reads one streamed reply.
type Decoder interface {
	// Decode appends the events in the data of one server-sent event, which has been judged not to be an
	// error. The data is JSON or [DONE]. The events may refer to it, and are used before the next call.
	//
	// Parts must not overlap: each has Begin, any number of Delta, and End before the next begins or Finish
	// comes. More parts and another Finish may follow a Finish. An error quotes none of the data.
	Decode(events []Event, data []byte) ([]Event, error)
}

// Encoder writes one streamed answer, as server-sent events that it appends to b.
//
// Its first event is Start. Then come whole parts, whose tool calls have their ids, and KeepAlive at any
// point. It gets no Finish: Close ends an answer that is whole, and is never called for one that has broken.
type Encoder interface {
	Encode(b []byte, e *Event) []byte
	Close(b []byte, finish Finish, usage format.Usage) []byte
}

// Memory is one client's part of a bounded store whose entries expire. It is safe for concurrent use.
type Memory interface {
	// Keep takes over value.
	Keep(id string, value []byte)
	// Find returns what was kept, which must not be changed, or nil.
	Find(id string) []byte
}

// Recaller is a format whose requests can cite earlier answers. For those that it made by translation, Weir
// is the server that has to remember them.
type Recaller interface {
	// Recall returns body with what it cites of Weir's answers written out in full, and with no id that Weir
	// made up. It reports false, quickly, if there is nothing to change.
	Recall(body []byte, m Memory) ([]byte, bool)
}

// Unsealer is a format whose conversations hold reasoning that only its issuer accepts.
type Unsealer interface {
	// Unseal returns body as another server of the same format accepts it, and the name of the field that was
	// left out or replaced. Every other byte stays. The name is empty if there is nothing to change.
	Unseal(body []byte, to *Target) (unsealed []byte, field string)
}
