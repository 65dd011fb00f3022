package responses

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/wire/ir"
)

// DecodeReply implements ir.Dialect.
func (Format) DecodeReply(body []byte) (ir.Reply, error) {
	response := objectOf(body)
	output := response.get("output")
	if !isArray(output) {
		return ir.Reply{}, errors.New("its output is not an array")
	}
	reply := ir.Reply{Head: headOf(response), Finish: finishOf(response)}
	for element := range elementsOf(output) {
		parts, err := partsOf(objectOf(element))
		if err != nil {
			return ir.Reply{}, err
		}
		reply.Parts = append(reply.Parts, parts...)
	}
	return reply, nil
}

func headOf(response object) ir.Head {
	return ir.Head{ID: response.word("id"), Model: response.word("model")}
}

func finishOf(response object) ir.Finish {
	switch {
	case objectOf(response.get("incomplete_details")).word("reason") == "content_filter":
		return ir.Blocked
	case response.word("status") == statusIncomplete:
		return ir.Capped
	}
	return ir.Done
}

// partsOf returns what an item of output says. The work of a hosted tool says nothing to the caller.
func partsOf(item object) ([]ir.Part, error) {
	if item == nil {
		return nil, errors.New("an item of its output is not an object")
	}
	switch typeOf(item) {
	case messageItem:
		return appendContent(nil, ir.Words, item.get("content"))
	case reasoningItem:
		parts, err := appendContent(nil, ir.Thinking, item.get("summary"))
		if err != nil {
			return nil, err
		}
		return appendContent(parts, ir.Thinking, item.get("content"))
	case functionCallItem:
		call := ir.Part{Kind: ir.Call, ID: item.word("call_id"), Name: item.word("name")}
		call.Arguments = argumentsOf(item.get("arguments"))
		return []ir.Part{call}, nil
	case customCallItem:
		return nil, errors.New("it calls a kind of tool that was not offered")
	}
	return nil, nil
}

// appendContent appends the texts in an item's content as parts of that kind, unless they say what else they are.
func appendContent(parts []ir.Part, kind ir.Kind, content ir.Raw) ([]ir.Part, error) {
	switch {
	case isString(content):
		return append(parts, ir.Part{Kind: kind, Text: textOf(content)}), nil
	case content != nil && !isArray(content):
		return nil, errors.New("an item's content is not an array")
	}
	for element := range elementsOf(content) {
		piece := objectOf(element)
		part := ir.Part{Kind: kind}
		key := "text"
		switch piece.word("type") {
		case "refusal":
			part.Kind = ir.Refusal
			key = "refusal"
		case "reasoning_text":
			part.Kind = ir.Thinking
		}
		value := piece.get(key)
		if piece == nil || value != nil && !isString(value) {
			return nil, fmt.Errorf("the %s of an item is not a string", key)
		}
		part.Text = textOf(value)
		if len(part.Text) > 0 {
			parts = append(parts, part)
		}
	}
	return parts, nil
}
