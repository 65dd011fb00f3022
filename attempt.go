package weir

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/dialect"
)

// maxErrorBody is how much of a provider's error is kept.
const maxErrorBody = 1 << 20

// attempt is one try of a call on one model. It holds a ticket and a permit until it is settled.
type attempt struct {
	exchange
	call   *call
	option *option

	input            int // estimated tokens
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
}

func (c *call) newAttempt(o *option) *attempt {
	m, l := o.model, o.lane
	a := &attempt{call: c, option: o}
	a.clock, a.provider, a.timeouts = c.t.clock, m.provider, &m.Timeouts

	limit := c.facts.Cap
	if limit == 0 && c.facts.Op != dialect.Embeddings {
		limit = value(m.MaxTokens)
	}
	input, output := l.estimate.tokens(&c.facts)
	a.input = input
	a.reserved, a.likely = l.vendor.Reserve(input, limit*c.facts.Choices, output)
	return a
}

// send makes the attempt. It returns either the caller's response or, having settled, a failure.
func (a *attempt) send() (*http.Response, *failure) {
	c, o := a.call, a.option
	a.askUsage = c.facts.CanAskUsage() && *a.provider.StreamUsage && !o.withoutUsage && !o.lane.refusesUsage.Load() &&
		(o.model.Price != nil || o.lane.gate.CountsTokens())
	req := a.request()
	a.startTimeouts()
	resp, err := a.provider.sender.RoundTrip(req)
	if err != nil {
		return nil, a.settle(a.interruption(c.ctx, err), dialect.Answer{})
	}
	a.status = resp.StatusCode
	a.allowances, a.unheard = dialect.ReadAllowances(resp.Header, a.clock.Now())

	body, err := decoded(resp)
	switch {
	case err != nil:
		resp.Body.Close()
		return nil, a.settle(a.interruption(c.ctx, err), dialect.Answer{})
	case resp.StatusCode >= 300:
		defer resp.Body.Close()
		return nil, a.settle(a.judgeError(resp, body), dialect.Answer{})
	case c.facts.Stream || strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream"):
		return a.receiveStream(resp, body)
	}
	defer resp.Body.Close()
	whole, err := readAll(body, resp.ContentLength, c.catalog.maxReply)
	if err != nil {
		return nil, a.settle(a.unreadable(err), dialect.Answer{})
	}
	return a.receiveWhole(resp, whole)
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

// receiveWhole commits to an unstreamed reply if it is sound.
func (a *attempt) receiveWhole(resp *http.Response, body []byte) (*http.Response, *failure) {
	answer, fault := a.call.facts.Whole(resp.Header, body, a.clock.Now(), a.option.model.rules)
	if fault.Verdict != dialect.OK {
		return nil, a.settle(a.inBand(fault, resp.Header), answer)
	}
	setBody(resp, body)
	a.commit(resp, answer.ID)
	a.settle(nil, answer)
	a.call.end(a.clock.Now(), nil, a.status, time.Time{})
	return resp, nil
}

// commit makes resp, whose provider calls it id, the answer to the call. There is no other attempt after this.
func (a *attempt) commit(resp *http.Response, id string) {
	c, o := a.call, a.option
	reason := ""
	if c.diverted != nil {
		reason = c.diverted.fallbackReason()
	}
	c.stamp(resp, reason)
	c.remember(o, id)
	if o.withoutUsage { // only now is it certain that the field was the trouble
		o.lane.refusesUsage.Store(true)
	}
	c.facts.Body = nil
	a.forgetBody()
}

// final reports whether f ends the call, since no other attempt could fare better.
func (a *attempt) final(f *failure) bool {
	return f.Verdict == dialect.Abandoned || f.Verdict == dialect.CallerFault && !a.refusedUsage(f) && !f.NotIssuer
}

func (a *attempt) refusedUsage(f *failure) bool { return a.askUsage && f.UsageField }

func (a *attempt) judgeError(resp *http.Response, body io.Reader) *failure {
	if resp.StatusCode < 400 { // passing it on would have the caller's client follow it, key and all
		return broken(fmt.Sprintf("the provider answered with a redirect (status %d), which is never followed", resp.StatusCode))
	}
	text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // if it breaks off, the status still tells
	fault := dialect.Judge(resp.StatusCode, resp.Header, text, a.clock.Now(), a.option.model.rules)
	fault.Body = text
	return a.attribute(&failure{Fault: fault, header: resp.Header, cause: fmt.Sprintf("status %d", resp.StatusCode)})
}

// inBand turns a failure inside a 200 into the HTTP error that it stands for.
func (a *attempt) inBand(fault dialect.Fault, header http.Header) *failure {
	if fault.Body == nil {
		return broken("the provider's stream ended before the answer was complete")
	}
	header = header.Clone()
	header.Set("Content-Type", "application/json")
	return a.attribute(&failure{Fault: fault, header: header, cause: "an error inside a 200"})
}

// attribute settles whose matter a provider's refusal is. What the caller named, be it a key or a
// model, is the caller's; what the operator configured is not for the caller to see or mend.
func (a *attempt) attribute(f *failure) *failure {
	o := a.option
	a.provider.redact(f)
	if f.Code != "" {
		f.cause += ": " + f.Code
	}
	switch {
	case f.Refused == dialect.Key && o.callerKey, f.Refused == dialect.Model && o.model.name == "":
		f.Verdict = dialect.CallerFault
	case f.Refused == dialect.Key:
		f.cause = fmt.Sprintf("provider %q refused the configured key (%s)", o.lane.providerName(), f.cause)
		f.Status, f.code = http.StatusBadGateway, codeCredentials
	}
	return f
}

// settle ends the attempt, exactly once: it frees the slot, corrects the tokens, tells the breaker
// and emits the event. f is nil for a whole answer, and is returned.
func (a *attempt) settle(f *failure, answer dialect.Answer) *failure {
	a.stop()
	c, o, now := a.call, a.option, a.clock.Now()
	usage, outcome := a.account(f, answer)
	if f != nil && f.unsent {
		c.attempts--
	}
	o.lane.gate.Settle(now, &a.ticket, outcome)

	c.usage.add(usage)
	e := Event{Kind: EventAttempt, Role: a.role, Verdict: OK, Status: a.status, Wait: a.queued, Duration: now.Sub(a.began), Usage: usage}
	if !a.firstToken.IsZero() {
		e.FirstToken = a.firstToken.Sub(a.began)
	}
	c.emit(now, o, f, e)
	a.report(now, f)
	return f
}

// account works out what the attempt used, and what of that counts against its quota.
func (a *attempt) account(f *failure, answer dialect.Answer) (Usage, admit.Outcome) {
	l, u := a.option.lane, answer.Usage
	var outcome admit.Outcome
	if a.unheard {
		outcome.Allowances = &a.allowances
	}
	if f != nil && f.Wait > 0 && (f.Verdict == dialect.Throttled || f.countsAgainstModel()) {
		outcome.Pause = a.option.model.retry.Backoff.Hinted(f.Wait, rand.Float64())
	}

	switch {
	case u.Reported:
		if f == nil {
			l.estimate.learn(&a.call.facts, u)
		}
	case f != nil && f.unsent:
		return Usage{}, outcome
	case f != nil && f.Verdict == dialect.Throttled && answer.OutputBytes == 0:
		outcome.Refused, outcome.Tokens = true, f.Tokens
		return Usage{}, outcome
	case a.status >= 300 || a.status == 0 && a.provider.pool != nil && !a.written.Load():
		outcome.Charged = admit.CostOf(l.vendor.ChargeFailed(a.reserved))
		return Usage{}, outcome
	default: // the provider has seen the prompt, and may bill it
		u = dialect.Usage{Input: a.input, Output: (answer.OutputBytes + bytesPerToken - 1) / bytesPerToken}
	}
	outcome.Charged = admit.CostOf(l.vendor.Charge(a.reserved, u))
	usage := Usage{Input: u.Input, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Output: u.Output, Reasoning: u.Reasoning, Estimated: !u.Reported}
	if price := a.option.model.Price; price != nil {
		usage.Cost = price.Cost(usage)
	} else {
		usage.Unpriced = u.Input+u.CacheRead+u.CacheWrite+u.Output > 0
	}
	return usage, outcome
}

// report tells the breaker.
func (a *attempt) report(now time.Time, f *failure) {
	l, outcome := a.option.lane, breaker.Neutral
	switch {
	case f == nil:
		outcome = breaker.Success
	case f.Verdict == dialect.Exhausted:
		l.parkedBy.Store(f)
		a.call.emitChange(now, a.option, f, l.breaker.Park(now, a.permit, f.Wait))
		return
	case f.Verdict == dialect.Stalled:
		outcome = breaker.Stall
	case f.countsAgainstModel():
		outcome = breaker.Failure
	}
	if outcome != breaker.Neutral {
		l.health.record(f != nil)
	}
	a.call.emitChange(now, a.option, f, l.breaker.Report(now, a.permit, outcome))
}
