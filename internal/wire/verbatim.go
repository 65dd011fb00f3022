package wire

import (
	"cmp"
	"net/http"
	"time"

	"github.com/weir/weir/internal/wire/format"
)

// verbatim is the usual plan, for a model that speaks the caller's format. The request's bytes pass
// through but for the model's name, the output cap and the request for usage. The reply's pass through
// but for the provider's own credentials, and usage that the caller did not ask for.
type verbatim struct {
	request *format.Request
	target  *Target
	origin  Origin
}

func (p *verbatim) Request() *format.Request { return p.request }
func (p *verbatim) Translated() bool         { return false }
func (p *verbatim) Dropped() []string        { return nil }

// Release has nothing to do, since the body is the caller's own.
func (p *verbatim) Release() {}

func (p *verbatim) Body(askUsage bool) [][]byte {
	if p.origin.Signed {
		return [][]byte{p.request.Body}
	}
	t := p.target
	return p.request.Rewrite(format.Edit{
		Model:     t.Model,
		Cap:       t.MaxTokens,
		CapField:  cmp.Or(t.CapField, t.Vendor.CapField),
		RenameCap: p.renamesCap(),
		AskUsage:  askUsage,
	})
}

// renamesCap reports whether the caller's own cap has to move to the name that the target prefers.
func (p *verbatim) renamesCap() bool {
	t := p.target
	switch {
	case t.API == "":
		return false // The caller chose this server, and knows what it takes.
	case t.CapField != "", t.Vendor.OnlyCap:
		return true
	}
	return t.Vendor.PickyCap && !p.origin.Home
}

func (p *verbatim) Reply(h http.Header, body []byte, now time.Time) ([]byte, format.Answer, *Failure) {
	body, _ = p.target.Secrets.FromAnswer(body)
	answer, judged := p.request.JudgeReply(h, body, now, p.target.Rules)
	return body, answer, p.target.inBand(judged, h)
}

func (p *verbatim) Stream(h http.Header, _ time.Time, askedUsage bool) Stream {
	s := newStream(p.request, p.target, h)
	s.hidesUsage = askedUsage
	return s
}
