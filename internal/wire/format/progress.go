package format

// EventKind is what an event means for the stream.
type EventKind uint8

// The kinds of event.
const (
	Filler    EventKind = iota // role chunks, pings, comments, and whatever is unknown
	Content                    // text, reasoning, audio, a tool call, or a tool's progress
	Finish                     // It completes the answer and may hold content. Trailers may follow.
	UsageOnly                  // the chunk that asking for usage adds, which has no choices
	End                        // Nothing of note follows.
	Failure                    // Judge.Fault says what.
)

// Progress is how far a stream has come. A Judge keeps it, and its format moves it on with each event.
type Progress struct {
	// Choices and Background are those of the request.
	Choices    int
	Background bool

	// Begun says that there has been content. Only the formats that need to know keep it up.
	Begun bool
	// Finished is the choices that have had their finish reason, and no text since.
	Finished ChoiceSet
	// Complete says that an event has ended the answer, and that the answer has not gone on since.
	Complete bool
	// Failing says that the provider has reported a failure, and may yet say why.
	Failing bool
}

// JudgeChunk is JudgeEvent for a stream whose events are all alike, each with a part of some choices.
// Such an answer is complete once every choice has finished.
func (s *Progress) JudgeChunk(p *Payload, answer *Answer) EventKind {
	answer.OutputBytes += p.Output.Bytes
	s.Begun = s.Begun || p.Output.Any
	if p.Failed {
		return Failure
	}
	s.Finished.update(p.Continued, p.Finished)
	s.Complete = s.Finished.count() >= s.Choices
	switch {
	case p.Finished.Any() && s.Complete:
		return Finish
	case p.Output.Any:
		return Content
	}
	return Filler
}
