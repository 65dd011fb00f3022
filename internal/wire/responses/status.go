package responses

import "github.com/weir/weir/internal/wire/format"

// ReadReply implements format.ReplyReader. A response's status stands for its finish reason.
func (f Format) ReadReply(body []byte) (p format.Payload, err error) {
	p, err = f.Shared.ReadReply(body)
	p.Deferred = string(p.Status) == "queued" || string(p.Status) == "in_progress"
	if !p.Deferred {
		checkFinalStatus(&p)
	}
	return p, err
}

// checkFinalStatus notes whether the status of a response that should be over is known to be sound.
func checkFinalStatus(p *format.Payload) {
	switch string(p.Status) {
	case "", "failed": // The one says nothing, and the other has been noted as a failure.
	case "completed", "complete", "incomplete":
		p.Finished.Add(0) // A response is the only choice.
	default:
		p.NoteUnsound("status", p.Status)
	}
}
