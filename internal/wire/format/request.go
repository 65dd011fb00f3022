package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/measure"
)

// Larger figures than these are clamped, so that sums and products of them fit in 32 bits.
const (
	MaxCap     = 1 << 22
	MaxChoices = 128
	MaxTokens  = measure.MaxTokens
)

// BytesPerToken is the ratio by which tokens are estimated from bytes of text.
const BytesPerToken = measure.BytesPerToken

// Request is what Weir needs to know of a model call. Body is the only field that refers to the body's
// memory, so clearing it lets the body go. After that, Opening and Rewrite must not be called.
type Request struct {
	Endpoint
	Model      string // empty if neither the path nor the body names one
	Stream     bool
	Cap        int // the most output tokens for one choice, or 0
	LargestCap int // of those given under any name, since servers differ in which they heed
	Choices    int // at least 1
	Input      int // prompt tokens, estimated
	// Previous names what the call goes on from, which only one server has: a response, a conversation
	// or a token.
	Previous   string
	Kept       bool // Previous is a conversation, which keeps its id and is open to all of a provider's models.
	Background bool // The answer is a job that outlives the request.
	Sealed     bool // The conversation holds signed or encrypted reasoning, which only its issuer accepts.
	Body       []byte

	// Layout is the format's own notes on Body.
	Layout Layout
}

// Read returns the facts of a request to e with that body, as Request.ReadBody finds them.
func (e Endpoint) Read(body []byte) (Request, error) {
	r := Request{Endpoint: e}
	err := r.ReadBody(body)
	return r, err
}

// ReadBody fills in a Request that has only its Endpoint, in one pass over a body, which it keeps. Only the
// body of a model call is read. An error leaves r as it was. It is fit to show to the caller, and never
// quotes the body.
func (r *Request) ReadBody(body []byte) error {
	r.Body = body
	if err := r.readFacts(); err != nil {
		*r = Request{Endpoint: r.Endpoint}
		return err
	}
	r.Choices = max(r.Choices, 1)
	return nil
}

func (r *Request) readFacts() error {
	if !r.IsModelCall() {
		return nil
	}
	s := jsonscan.New(r.Body, jsonscan.MaxDepth)
	if s.AtEnd() {
		return errors.New("the request body is empty; it must be a JSON object")
	}
	if s.Peek() != '{' {
		s.Fail("a JSON object must begin")
		return invalidBody(s.End())
	}
	if err := r.Format.ReadRequest(r); err != nil {
		return invalidBody(err)
	}
	r.Model = cmp.Or(r.PathModel, r.Layout.Model)
	return nil
}

func invalidBody(mistake error) error {
	return fmt.Errorf("the request body is invalid: %w", mistake)
}

// Opening returns the conversation up to and including the first message from the user. Later turns
// repeat it, while conversations that only share a system prompt differ in it.
func (r *Request) Opening() []byte {
	if r.Layout.Conversation == 0 {
		return nil
	}
	conversation := r.Body[r.Layout.Conversation:]
	s := jsonscan.New(conversation, jsonscan.MaxDepth)
	end := 0
	for range s.Elements() {
		if isFromUser(&s) {
			end = s.Offset()
			s.Stop()
		}
	}
	if end > 0 {
		return bytes.TrimSpace(conversation[:end])
	}
	// The conversation is bare text, or has no message from the user, so all of it is the opening.
	s = jsonscan.New(conversation, jsonscan.MaxDepth)
	return s.Skip()
}

// isFromUser reads a message, and reports whether its role is the user's.
func isFromUser(s *jsonscan.Scanner) (fromUser bool) {
	for key := range s.Members() {
		if string(key) == "role" && string(s.Str()) == "user" {
			fromUser = true
		}
	}
	return fromUser
}
