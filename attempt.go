package weir

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/dialect"
	"github.com/weir/weir/internal/translate"
)

// maxErrorBody is how much of a provider's error is kept.
const maxErrorBody = 1 << 20

// attempt is one try of a call on one model. It holds a ticket and a permit until it is settled.
type attempt struct {
	exchange
	call   *call
	option *option
	wire   *dialect.Request // the call's facts, or those of its translation
	out    *http.Request

	input, most      int // estimated tokens, and the longest output to budget for
	setAside         USD
	reserved, likely dialect.Count
	askUsage         bool
	fallback         bool // another model was at hand
	role             Role

	ticket admit.Ticket
	permit breaker.Permit
	queued time.Duration
	began  time.Time

	status     int
	allowances admit.Allowances
	unheard    bool // allowances have yet to be told to the gate
	firstToken time.Time
	begun      atomic.Bool // there has been content

	// What fetch has found: a failure, or a response with its whole body or its stream.
	failure *failure
	answer  dialect.Answer
	resp    *http.Response
	whole   []byte
	stream  *stream
}

func (c *call) newAttempt(o *option) *attempt {
	m, l := o.model, o.lane
	a := &attempt{call: c, option: o, wire: &c.facts}
	if o.translation != nil {
		a.wire = &o.translation.facts
	}
	a.clock, a.provider, a.timeouts = c.t.clock, m.provider, &m.Timeouts

	limit := a.wire.Cap
	if limit == 0 && a.wire.Op.HasOutput() {
		limit = value(m.MaxTokens)
	}
	input, output := l.estimate.tokens(a.wire)
	a.input, a.most = input, mostOutput(a.wire.Op, max(limit, a.wire.LargestCap)*a.wire.Choices, output)
	a.reserved, a.likely = l.vendor.Reserve(input, limit*a.wire.Choices, output)
	a.askUsage = a.wire.CanAskUsage() && !c.signed && *a.provider.StreamUsage && !o.withoutUsage && !l.refusesUsage.Load() &&
		(m.Price != nil || l.gate.CountsTokens())
	return a
}

// fetch sends the request and reads the reply as far as it takes to commit to it. It changes nothing
// in the call, so two attempts can fetch at once.
func (a *attempt) fetch() {
	a.startTimeouts()
	resp, err := a.provider.sender.RoundTrip(a.out)
	if a.out = nil; err != nil {
		a.failure = a.interruption(a.call.ctx, err)
		return
	}
	a.resp, a.status = resp, resp.StatusCode
	a.provider.secrets.redactHeader(resp.Header)
	a.allowances, a.unheard = dialect.ReadAllowances(resp.Header, a.clock.Now())

	switch body, err := decoded(resp); {
	case err != nil:
		a.failure = a.interruption(a.call.ctx, err)
	case resp.StatusCode >= 300:
		a.failure = a.judgeError(resp, body)
	case a.wire.Stream || strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream"):
		a.fetchStream(body)
	default:
		if whole, err := readAll(body, resp.ContentLength, a.call.catalog.maxReply); err != nil {
			a.failure = a.unreadable(err)
		} else {
			a.judgeWhole(whole)
		}
	}
	if a.stream == nil {
		resp.Body.Close()
	}
}

// finish acts on what was fetched. It returns either the caller's response or, having settled, a failure.
func (a *attempt) finish() (*http.Response, *failure) {
	a.call.role = a.role
	switch {
	case a.failure != nil:
		return nil, a.settle(a.failure, a.answer)
	case a.stream != nil:
		a.stream.commit()
	default:
		setBody(a.resp, a.whole)
		a.commit()
		a.settle(nil, a.answer)
		a.call.end(a.clock.Now(), nil, a.status, time.Time{})
	}
	return a.resp, nil
}

// decoded returns the reply's body, undoing a gzip that net/http did not ask for.
func decoded(resp *http.Response) (io.Reader, error) {
	if resp.Header.Get("Content-Encoding") != "gzip" {
		return resp.Body, nil
	}
	resp.Header.Del("Content-Encoding")
	resp.ContentLength, resp.Uncompressed = -1, true
	return gzip.NewReader(resp.Body)
}

func (a *attempt) unreadable(err error) *failure {
	if !errors.Is(err, errTooLong) {
		return a.interruption(a.call.ctx, err)
	}
	f := broken(fmt.Sprintf("the provider's reply is over the limit of %d bytes (max_reply)", a.call.catalog.maxReply))
	f.Verdict = dialect.TooLarge // asking again would only fetch it again
	return f
}

// judgeWhole judges an unstreamed reply.
func (a *attempt) judgeWhole(body []byte) {
	var fault dialect.Fault
	body, _ = a.provider.secrets.without(body, shortestInAnswer)
	switch a.answer, fault = a.wire.Whole(a.resp.Header, body, a.clock.Now(), a.option.model.rules); {
	case fault.Verdict != dialect.OK:
		a.failure = a.inBand(fault, a.resp.Header)
	case a.option.translation != nil:
		if a.whole = translate.Reply(body, a.answer.Usage, a.clock.Now()); a.whole == nil {
			a.failure = broken("the provider's reply is not a message in Anthropic's format")
		}
	default:
		a.whole = body
	}
}

// commit makes a's response the answer to the call. There is no other attempt after this.
func (a *attempt) commit() {
	c, o := a.call, a.option
	reason := ""
	if c.diverted != nil {
		reason = c.diverted.fallbackReason()
	}
	c.stamp(a.resp, reason)
	c.remember(o, a.answer.ID)
	if o.withoutUsage { // only now is it certain that the field was the trouble
		o.lane.refusesUsage.Store(true)
	}
	if o.translation != nil {
		o.translation.mark(a.resp)
	}
	c.facts.Body = nil
	c.body.release()
	for i := range c.options {
		if t := c.options[i].translation; t != nil {
			t.facts.Body = nil
		}
	}
	a.forgetBody()
}

// final reports whether f ends the call, since no other attempt could fare better.
func (a *attempt) final(f *failure) bool {
	return f.Verdict == dialect.Abandoned || f.Verdict == dialect.CallerFault && !a.refusedUsage(f) && !f.Foreign
}

func (a *attempt) refusedUsage(f *failure) bool { return a.askUsage && f.UsageField }

func (a *attempt) judgeError(resp *http.Response, body io.Reader) *failure {
	if resp.StatusCode < 400 { // passing it on would have the caller's client follow it, key and all
		return broken(fmt.Sprintf("the provider answered with a redirect (status %d), which is never followed", resp.StatusCode))
	}
	text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // if it breaks off, the status still tells
	fault := dialect.Judge(resp.StatusCode, resp.Header, text, a.clock.Now(), a.option.model.rules)
	fault.Body = text
	f := &failure{Fault: fault, header: resp.Header, api: a.wire.API, cause: fmt.Sprintf("status %d", resp.StatusCode)}
	if a.provider.API == Gemini && a.wire.API == dialect.OpenAI { // it wraps its errors in an array
		f.api = ""
	}
	return a.attribute(f)
}

// inBand turns a failure inside a 200 into the HTTP error that it stands for.
func (a *attempt) inBand(fault dialect.Fault, header http.Header) *failure {
	if fault.Body == nil {
		return broken("the provider's stream ended before the answer was complete")
	}
	header = header.Clone()
	header.Set("Content-Type", "application/json")
	return a.attribute(&failure{Fault: fault, header: header, api: dialect.OpenAI, cause: "an error inside a 200"})
}

// attribute settles whose matter a provider's refusal is. What the caller named, be it a key or a
// model, is the caller's; what the operator configured is not for the caller to see or mend.
func (a *attempt) attribute(f *failure) *failure {
	o := a.option
	a.provider.secrets.redact(f)
	if f.Code != "" {
		f.cause += ": " + f.Code
	}
	switch {
	case f.Refused == dialect.Key && o.callerKey, f.Refused == dialect.Model && o.model.name == "":
		f.Verdict = dialect.CallerFault
	case f.Verdict == dialect.CallerFault && o.translation != nil: // the caller never wrote what was refused
		f.Foreign = true
	case o.lane.health.excuses(f.Doubt):
		f.Verdict, f.Foreign = dialect.CallerFault, true
	case f.Refused == dialect.Key:
		f.cause = fmt.Sprintf("provider %q refused the configured key (%s)", o.lane.providerName(), f.cause)
		f.Status, f.code = http.StatusBadGateway, codeCredentials
	}
	return f
}
