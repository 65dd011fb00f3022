package wire

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

// translation is the plan by which a model of one format serves a call in another, by way of the neutral
// form. The reply is judged as the provider sent it, and only then translated.
type translation struct {
	sent   format.Request
	target *Target
	origin Origin

	from, to ir.Dialect
	stream   bool // the caller asked for one
	replier  ir.Replier
	names    ir.Names
	dropped  []string
	hints    Concessions // those that would leave out something that is being sent
}

func newTranslation(r *format.Request, t *Target, origin Origin, from, to ir.Dialect) (Plan, *Unfit) {
	if !json.Valid(r.Body) {
		return nil, &Unfit{Reason: "the request body is not valid JSON", Malformed: true}
	}
	neutral, replier, err := from.DecodeRequest(&ir.Incoming{Request: r, Memory: origin.Memory})
	if err != nil {
		return nil, &Unfit{Reason: "the request body is invalid: " + err.Error(), Malformed: true}
	}
	p := &translation{target: t, origin: origin, from: from, to: to, stream: r.Stream, replier: replier}
	neutral.Stream = r.Stream
	neutral.Size = len(r.Body)
	p.leaveOutHints(neutral)

	p.names = neutral.Prepare(to.Policy())
	if unfit := p.objectionTo(neutral); unfit != nil {
		return nil, unfit
	}
	endpoint, body := to.EncodeRequest(neutral, t.forEncoder(r))
	if unfit := p.objectionTo(neutral); unfit != nil {
		return nil, unfit
	}
	p.sent, err = endpoint.Read(body)
	if err != nil {
		return nil, &Unfit{Reason: "once translated, " + err.Error()}
	}
	p.dropped = neutral.Dropped()
	p.hints = hintsIn(neutral)
	if t.Params != nil {
		sent, dropped, unfit := t.applyParams(endpoint, body)
		if unfit != nil {
			return nil, unfit
		}
		p.sent = sent
		p.dropped = slices.Concat(p.dropped, dropped)
	}
	return p, nil
}

// leaveOutHints drops the caller's own headers, and what the model has been found not to take.
func (p *translation) leaveOutHints(r *ir.Request) {
	for _, name := range p.from.Policy().Headers {
		if p.origin.Header.Get(name) != "" {
			r.Drop(name)
		}
	}
	if p.origin.Concessions.Has(NoSampling) {
		for _, setting := range ir.Sampling() {
			r.DropSetting(setting)
		}
	}
	if p.origin.Concessions.Has(NoReasoning) {
		r.DropSetting(ir.Reasoning)
	}
}

// hintsIn returns the concessions that would change r.
func hintsIn(r *ir.Request) (hints Concessions) {
	for _, setting := range ir.Sampling() {
		if r.Has(setting) {
			hints |= NoSampling
		}
	}
	if r.Has(ir.Reasoning) {
		hints |= NoReasoning
	}
	return hints
}

func (p *translation) objectionTo(r *ir.Request) *Unfit {
	objection := r.Objection()
	if objection == nil {
		return nil
	}
	reason := "a translation to the " + p.to.Policy().Name + " format cannot keep " + objection.What
	return &Unfit{Reason: reason, Resend: objection.Resend}
}

// forEncoder returns what an encoder needs to know of t, to put r to it.
func (t *Target) forEncoder(r *format.Request) *ir.Target {
	return &ir.Target{
		Model:     cmp.Or(t.Model, r.Model),
		Vendor:    t.Vendor.Name,
		Cloud:     t.Cloud,
		MaxTokens: t.MaxTokens,
		CapField:  cmp.Or(t.CapField, t.Vendor.CapField),
	}
}

func (p *translation) Request() *format.Request { return &p.sent }
func (p *translation) Translated() bool         { return true }
func (p *translation) Dropped() []string        { return p.dropped }
func (p *translation) Release()                 { p.sent.Body = nil }

func (p *translation) Body(askUsage bool) [][]byte {
	return p.sent.Rewrite(format.Edit{AskUsage: askUsage})
}

func (p *translation) Reply(h http.Header, body []byte, now time.Time) ([]byte, format.Answer, *Failure) {
	asSent := verbatim{request: &p.sent, target: p.target}
	body, answer, failure := asSent.Reply(h, body, now)
	if failure != nil {
		return nil, answer, failure
	}
	body = format.TrimByteOrderMark(body)
	if !json.Valid(body) {
		return nil, answer, Broken("the provider's reply is not valid JSON")
	}
	reply, err := p.to.DecodeReply(body)
	if err == nil {
		err = reply.Check(p.names)
	}
	if err != nil {
		return nil, answer, malformed(err)
	}
	reply.Usage = answer.Usage
	return p.replier.Reply(&reply, now), answer, nil
}

func malformed(why error) *Failure {
	return Broken("the provider's reply is malformed: " + why.Error())
}

func (p *translation) Stream(h http.Header, now time.Time, _ bool) *Stream {
	s := newStream(&p.sent, p.target, h)
	s.relay = ir.NewRelay(p.to.NewDecoder(), p.replier.NewEncoder(now), p.names, p.sent.Input)
	return s
}

func (p *translation) Explain(f *Failure) {
	if f.Verdict == fault.TooLarge {
		overflow := p.from.Overflow(p.origin.Header, p.stream)
		f.Worded = &overflow
	}
}

func (p *translation) Concede(f *Failure) Concessions {
	if lacksResponses(&p.sent.Endpoint, p.target, f) {
		return ViaChat
	}
	return p.hints & hintsBlamedBy(f)
}
