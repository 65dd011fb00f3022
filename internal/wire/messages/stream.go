package messages

import "github.com/weir/weir/internal/wire/format"

// JudgeEvent implements format.ReplyReader. A stop reason completes the answer until more content comes.
// So does message_stop, if there has been either.
func (Format) JudgeEvent(p *format.Payload, progress *format.Progress, answer *format.Answer) format.EventKind {
	answer.OutputBytes += p.Output.Bytes
	switch {
	case string(p.Type) == "message_stop":
		if !progress.Complete && !progress.Begun {
			p.Flaw = "The provider ended the stream without an answer."
			return format.Failure
		}
		progress.Complete = true
		return format.End
	case p.Finished.Any():
		progress.Complete = true
		answer.Unbilled = p.FreeRefusal && !progress.Begun
		return format.Finish
	case p.Output.Any, isToolCall(p.ItemType):
		progress.Begun = true
		progress.Complete = false
		answer.Unbilled = false
		return format.Content
	}
	return format.Filler
}

// isToolCall reports whether a block is content as soon as it begins. Text and thinking begin empty.
func isToolCall(blockType []byte) bool {
	return len(blockType) > 0 && string(blockType) != "text" && string(blockType) != "thinking"
}
