package gemini

import (
	"bytes"
	"net/http"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/openai"
)

// ReadReply implements format.ReplyReader.
func (Format) ReadReply(body []byte) (p format.Payload, err error) {
	err = read(&p, body)
	return p, err
}

// ReadEvent implements format.ReplyReader. Each report of usage stands alone.
func (Format) ReadEvent(p *format.Payload, data []byte, _ format.Usage) error { return read(p, data) }

// JudgeEvent implements format.ReplyReader.
func (Format) JudgeEvent(p *format.Payload, progress *format.Progress, answer *format.Answer) format.EventKind {
	return progress.JudgeChunk(p, answer)
}

// IsBareError takes any shape of error. Gemini sends its own outside an event, and so may a proxy.
func (Format) IsBareError(text []byte) bool { return openai.IsError(text) }

// read reads a reply, a chunk, or the array in which chunks come when they are not events.
func read(p *format.Payload, text []byte) error {
	s := format.ScanPayload(text)
	for range s.OneOrMany() {
		readChunk(p, &s)
	}
	return s.End()
}

func readChunk(p *format.Payload, s *jsonscan.Scanner) {
	for key := range s.Members() {
		switch string(key) {
		case "responseId":
			p.ID = s.Str()
		case "error":
			p.ReadError(s)
		case "usageMetadata":
			readUsage(&p.Usage, &p.Billing, s)
		case "totalTokens":
			p.HasCount = true
		case "embedding", "embeddings":
			p.HasVectors = holdsValues(s)
		case "candidates":
			for i := range s.Elements() {
				readCandidate(p, s, i)
			}
		case "promptFeedback":
			for key := range s.Members() {
				if string(key) == "blockReason" && isSpecified(s.Str()) {
					p.Finished.Fill() // No candidate will come.
					p.Shaped = true
				}
			}
		}
	}
}

// readCandidate takes the candidate's place in its array for its index, unless it states one.
func readCandidate(p *format.Payload, s *jsonscan.Scanner, index int) {
	p.Choices++
	p.Shaped = true
	var reason []byte
	textBefore := p.Output.Bytes
	for key := range s.Members() {
		switch string(key) {
		case "index":
			index = max(s.Count(format.MaxChoices), 0)
		case "content":
			p.Output.Read(s)
		case "finishReason":
			reason = s.Str()
			if problem := problemIn(reason); problem != nil {
				p.Problem = problem
			}
		case "continuationToken":
			p.Resume = jsonscan.Unescape(s.Str())
		}
	}
	// An answer that can be resumed was stopped on purpose, whatever the reason is called.
	resumable := len(p.Resume) > 0
	finished := isSpecified(reason) && (resumable || p.CheckReason(reason))
	p.NoteChoice(index, finished, p.Output.Bytes > textBefore)
}

// holdsValues reads an embedding or a list of them, and reports whether there is a vector in it.
func holdsValues(s *jsonscan.Scanner) (found bool) {
	for range s.OneOrMany() {
		for key := range s.Members() {
			found = found || string(key) == "values"
		}
	}
	return found
}

// isSpecified reports whether a reason is given, and is not the zero value of its enumeration.
func isSpecified(reason []byte) bool {
	return len(reason) > 0 && !bytes.HasSuffix(reason, []byte("_UNSPECIFIED"))
}

// problemIn returns the error that a finish reason stands for, or nil. A malformed response or function
// call is not one: a prompt can draw it, and would then open the breaker for every caller.
func problemIn(reason []byte) []byte {
	switch string(reason) {
	case "MISSING_THOUGHT_SIGNATURE":
		return Format{}.NewError(http.StatusBadRequest, string(reason), "The request lacks a thought signature.")
	case "PUP_LIMITED_DISABLED":
		return Format{}.NewError(http.StatusForbidden, string(reason), "The account is limited or disabled.")
	}
	return nil
}
