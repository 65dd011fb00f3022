package messages

import (
	"cmp"
	"encoding/base64"
	"errors"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/frame"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// EventIn returns the event that one of Bedrock's binary messages stands for, in memory of its own. It is the
// zero Event if the message is of a kind that says nothing of the answer.
func EventIn(m *frame.Message) (frame.Event, error) {
	switch string(m.Type) {
	case "event":
		if string(m.EventType) != "chunk" {
			return frame.Event{}, nil
		}
		return eventInChunk(m.Payload)
	case "exception":
		problem := fault.ReadProblem(m.Payload)
		code, message := problem.Summary()
		return errorEvent(cmp.Or(string(m.ExceptionType), code), message), nil
	case "error":
		return errorEvent(string(m.ErrorCode), string(m.ErrorMessage)), nil
	}
	return frame.Event{}, errors.New("a frame does not say what it is")
}

func eventInChunk(payload []byte) (frame.Event, error) {
	data, err := base64.StdEncoding.DecodeString(gjson.GetBytes(payload, "bytes").Str)
	if err != nil || len(data) == 0 {
		return frame.Event{}, errors.New("a frame's chunk holds no event in base64")
	}
	return frame.Event{Name: []byte(gjson.GetBytes(data, "type").Str), Data: data}, nil
}

func errorEvent(code, message string) frame.Event {
	object := jsonscan.Encode(map[string]string{"code": code, "message": message})
	return frame.Event{Name: []byte("error"), Data: Format{}.WrapBody(object)}
}
