package format

import (
	"bytes"
	"net/http"
	"time"

	"github.com/weir/weir/internal/wire/fault"
)

const byteOrderMark = "\xef\xbb\xbf"

// TrimByteOrderMark returns a body without the mark that some servers put in front.
func TrimByteOrderMark(body []byte) []byte { return bytes.TrimPrefix(body, []byte(byteOrderMark)) }

// Answer is what Weir notes of a reply, whole or not. It does not refer to the reply's memory.
type Answer struct {
	ID      string
	Usage   Usage
	Billing Billing
	// OutputBytes is the length of the text seen, for an estimate when there is no Usage.
	OutputBytes int
	// Unbilled says that the Usage is not charged for, as with some refusals before any output.
	Unbilled bool
	// Deferred says that the answer will be made later, as for a response in the background.
	Deferred bool
	// Resume is the token by which a later request can have the answer go on.
	Resume string
}

// JudgeReply judges the body of an unstreamed 2xx reply, whose header is h. The verdict is OK if it is
// sound. The Answer holds whatever could be read, even if it is not.
func (r *Request) JudgeReply(h http.Header, body []byte, now time.Time, rules []fault.Rule) (Answer, fault.Fault) {
	if !r.IsModelCall() {
		return Answer{}, fault.New(fault.OK, 0)
	}
	p, err := r.Format.ReadReply(TrimByteOrderMark(body))
	answer := Answer{
		ID:          string(p.ID),
		Usage:       p.Usage,
		Billing:     p.Billing,
		OutputBytes: p.Output.Bytes,
		Unbilled:    p.FreeRefusal && !p.Output.Any,
		Deferred:    p.Deferred,
		Resume:      string(p.Resume),
	}
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return answer, fault.Broken("The provider's reply is empty.")
	case err != nil:
		return answer, fault.Broken("The provider's reply is cut short or is not JSON: " + err.Error() + ".")
	case p.Problem != nil:
		return answer, fault.JudgeInBand(p.Problem, h, now, rules)
	case p.Failed:
		return answer, fault.Broken(fault.NoReason)
	case p.Flaw != "":
		return answer, fault.Broken(p.Flaw)
	case !r.isAnsweredBy(&p):
		return answer, fault.Broken("The provider's reply holds no answer.")
	}
	return answer, fault.New(fault.OK, 0)
}

// isAnsweredBy reports whether a whole reply holds what the request's operation asks for.
func (r *Request) isAnsweredBy(p *Payload) bool {
	switch {
	case r.CountsTokens():
		return p.HasCount
	case !r.HasOutput():
		return p.HasVectors
	case p.Deferred:
		return r.Background
	case r.Chunked:
		return p.Finished.Any()
	}
	// Some servers give no finish reason. An answer that has no content either shows no sign of being one.
	return p.Shaped && (p.Finished.Any() || p.Output.Any)
}
