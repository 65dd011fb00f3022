package wire

import (
	"bytes"
	"cmp"
	"net/http"
	"time"

	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/openai"
)

// verbatim is the usual plan, for a model that speaks the caller's format. The request's bytes pass
// through but for the model's name, the output cap, the request for usage and the operator's params. The
// reply's pass through but for the provider's own credentials, and usage that the caller did not ask for.
type verbatim struct {
	request  *format.Request
	target   *Target
	origin   Origin
	dropped  []string
	isCopy   bool // request is the plan's own, and not the caller's
	isEdited bool // request has had all its edits, but for the request for usage
}

func newVerbatim(r *format.Request, t *Target, origin Origin) (Plan, *Unfit) {
	p := &verbatim{request: r, target: t, origin: origin}
	if standsIn := t.API != "" && !origin.Home; standsIn && r.Operation == chat.Operation {
		if err := chat.Objection(t.Vendor.Name, r.Body); err != nil {
			return nil, &Unfit{Reason: err.Error()}
		}
	}
	if origin.Concessions.Has(Unsealed) {
		if unfit := p.dropSealed(); unfit != nil {
			return nil, unfit
		}
	}
	if t.Params != nil && !origin.Signed {
		if unfit := p.applyParams(); unfit != nil {
			return nil, unfit
		}
	}
	return p, nil
}

func (p *verbatim) dropSealed() *Unfit {
	body, field := p.unseal()
	if field == "" {
		return nil
	}
	unsealed, err := p.request.Read(body)
	if err != nil {
		return &Unfit{Reason: "without its sealed reasoning, " + err.Error()}
	}
	p.request = &unsealed
	p.isCopy = true
	p.dropped = []string{field}
	return nil
}

func (p *verbatim) applyParams() *Unfit {
	edited, dropped, unfit := p.target.applyParams(p.request.Endpoint, bytes.Join(p.edited(false), nil))
	if unfit != nil {
		return unfit
	}
	p.request = &edited
	p.isCopy = true
	p.isEdited = true
	p.dropped = append(p.dropped, dropped...)
	return nil
}

// unseal is as ir.Unsealer's. A request that goes to its own URL is left as the caller wrote it.
func (p *verbatim) unseal() (body []byte, field string) {
	unsealer, ok := p.request.Format.(ir.Unsealer)
	if !ok || p.target.API == "" || !p.request.HasOutput() {
		return nil, ""
	}
	return unsealer.Unseal(p.request.Body, p.target.forEncoder(p.request))
}

func (p *verbatim) Request() *format.Request { return p.request }
func (p *verbatim) Translated() bool         { return false }
func (p *verbatim) Dropped() []string        { return p.dropped }

// Explain has nothing to do, since the provider speaks the caller's format.
func (p *verbatim) Explain(*Failure) {}

func (p *verbatim) Release() {
	if p.isCopy {
		p.request.Body = nil
	}
}

func (p *verbatim) Concede(f *Failure) Concessions {
	if f.blames(blamesSeal) {
		if _, field := p.unseal(); field != "" {
			return Unsealed
		}
		return 0
	}
	// The wildcard passes on calls in any format, which the server may not speak.
	sentOnChance := p.target.API == openai.API && p.request.API != openai.API && f.mayBeNoSuchPath()
	if sentOnChance && dialectOf(&p.request.Endpoint) != nil || lacksResponses(&p.request.Endpoint, p.target, f) {
		return ViaChat
	}
	return 0
}

func (p *verbatim) Body(askUsage bool) [][]byte {
	if p.origin.Signed {
		return [][]byte{p.request.Body}
	}
	if p.isEdited {
		return p.request.Rewrite(format.Edit{AskUsage: askUsage})
	}
	return p.edited(askUsage)
}

// edited returns the body with the plan's own edits.
func (p *verbatim) edited(askUsage bool) [][]byte {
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

func (p *verbatim) Stream(h http.Header, _ time.Time, askedUsage bool) *Stream {
	s := newStream(p.request, p.target, h)
	s.hidesUsage = askedUsage
	return s
}
