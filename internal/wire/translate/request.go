package translate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

// defaultMaxTokens is the max_tokens of a request that has none, since Anthropic requires one. Every
// Claude model from version 4 on accepts it.
const defaultMaxTokens = 32_000

// Request is a chat request in Anthropic's format.
type Request struct {
	Body []byte
	// Dropped names the fields that were left out.
	Dropped []string
}

// ToMessages translates a chat request for model. limit is the max_tokens to use if the request has
// none, or zero for the default. An error says what the model could not serve faithfully, and quotes
// nothing of the request but a field's name.
func ToMessages(chat []byte, model string, limit int) (Request, error) {
	b := &builder{
		out:         messagesRequest{Model: model},
		callCount:   map[string]int{},
		resultCount: map[string]int{},
	}
	doc := gjson.ParseBytes(chat)
	for name, value := range members(doc) {
		b.setField(name, value)
	}
	b.out.MaxTokens = cmp.Or(
		doc.Get("max_completion_tokens").Int(),
		doc.Get("max_tokens").Int(),
		int64(limit),
		defaultMaxTokens,
	)
	b.finishToolChoice()
	b.checkWhole()
	if b.objection != nil {
		return Request{}, b.objection
	}

	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // so that copied text keeps its bytes
	if err := encoder.Encode(&b.out); err != nil {
		// The encoder's own error may quote the request.
		return Request{}, errors.New("the request is not valid JSON")
	}
	return Request{Body: bytes.TrimSpace(body.Bytes()), Dropped: b.dropped}, nil
}

// builder fills in a messagesRequest in one pass over a chat request.
//
// Its methods return no errors. They note an objection and carry on, and out is thrown away at the end
// if there was any. So out need not make sense once objection is set.
type builder struct {
	out       messagesRequest
	dropped   []string // the names of the fields left out, each once
	objection error    // the first objection

	// These count how often each id has been given to a tool call, and to a tool result.
	callCount, resultCount map[string]int
}

// checkWhole objects to what can be seen only once every field has been read.
func (b *builder) checkWhole() {
	if b.out.Temperature != nil && b.out.TopP != nil {
		b.object("temperature together with top_p")
	}
	// Chat answers a final assistant message with a new one. Anthropic would continue it, or refuse.
	if last := b.lastMessage(); last == nil || last.Role != "user" {
		b.object("a conversation that does not end with the user or a tool")
	}
}

// drop notes that a field has been left out.
func (b *builder) drop(field string) {
	if !slices.Contains(b.dropped, field) {
		b.dropped = append(b.dropped, field)
	}
}

// object notes something that cannot be translated. what must not quote the request.
func (b *builder) object(what string) {
	if b.objection == nil {
		b.objection = fmt.Errorf("the Anthropic format has no equivalent of %s", what)
	}
}

var plainFieldName = regexp.MustCompile(`^\w{1,40}$`)

// objectToField objects to a field by name. The name comes from the request and errors get logged, so
// one that could be part of a prompt is not quoted.
func (b *builder) objectToField(field string) {
	if !plainFieldName.MatchString(field) {
		field = "one of the fields"
	}
	b.object(field)
}

// members yields the members of an object, in order. It skips those that are null, which in chat
// means the same as absent.
func members(object gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		if !object.IsObject() {
			return
		}
		object.ForEach(func(name, value gjson.Result) bool {
			if value.Type == gjson.Null {
				return true
			}
			return yield(name.Str, value)
		})
	}
}
