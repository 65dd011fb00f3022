package responses

import (
	"bytes"

	"github.com/weir/weir/internal/wire/format"
)

// JudgeEvent implements format.ReplyReader. Only a terminal event completes the answer.
func (Format) JudgeEvent(p *format.Payload, progress *format.Progress, answer *format.Answer) format.EventKind {
	switch string(p.Type) {
	case "response.failed":
		progress.Failing = true // Azure gives the cause in the next event.
		return format.Filler
	case "response.completed", "response.incomplete":
		checkFinalStatus(p)
		if p.Failed || progress.Failing {
			return format.Failure
		}
		// The event repeats all of the output.
		answer.OutputBytes = max(answer.OutputBytes, p.Output.Bytes)
		progress.Complete = true
		return format.End
	case "response.created":
		// A job goes on whatever becomes of its stream, and the id in this event is all that can reach it.
		return contentIf(progress.Background)
	case "response.compaction.compacting":
		return format.Content
	case "response.output_item.added":
		return contentIf(isToolCall(p.ItemType))
	case "response.audio.delta":
		return contentIf(p.Output.Any) // Its length is not that of any text.
	}

	// New types of event appear often, so the rest are known by the parts of their names.
	switch {
	case !bytes.HasPrefix(p.Type, []byte("response.")):
		return format.Filler
	case bytes.HasSuffix(p.Type, []byte(".delta")):
		answer.OutputBytes += p.Output.Bytes
		return contentIf(p.Output.Any)
	case bytes.HasSuffix(p.Type, []byte(".done")):
		return format.Content
	}
	return contentIf(isToolProgress(p.Type))
}

// isToolCall reports whether an output item is content as soon as it begins. A message and reasoning
// begin empty.
func isToolCall(itemType []byte) bool {
	return itemType != nil && string(itemType) != "message" && string(itemType) != "reasoning"
}

func isToolProgress(eventType []byte) bool {
	return bytes.Contains(eventType, []byte("_call")) || bytes.Contains(eventType, []byte(".mcp_"))
}

func contentIf(isContent bool) format.EventKind {
	if isContent {
		return format.Content
	}
	return format.Filler
}
