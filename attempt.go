package weir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/buffer"
	"github.com/weir/weir/internal/estimate"
	"github.com/weir/weir/internal/flight"
	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/host"
	"github.com/weir/weir/internal/outbound"
	"github.com/weir/weir/internal/slow"
	"github.com/weir/weir/internal/watchdog"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/headers"
	"github.com/weir/weir/internal/wire/ratelimit"
)

const (
	// maxErrorBody is how much of a provider's error is kept.
	maxErrorBody = 1 << 20
	// defaultFirstToken applies where no first_token timeout is set and another model is at hand.
	defaultFirstToken = 5 * time.Minute
)

// attempt is one try of a call on one model. Its life has four steps:
//
//   - acquire takes its holdings, all or none, and makes its request;
//   - fetch sends that, and reads the reply as far as it takes to judge it;
//   - finish acts on the result, and commits the attempt if that is an answer;
//   - settle gives the holdings back, exactly once. For a stream that is when the body ends.
//
// Only fetch runs while another goroutine may have charge of the call. It changes nothing outside the attempt
// and its lane, so several attempts of one call can fetch at once.
type attempt struct {
	call        *call
	candidate   *candidate
	number      int // from 1, and shared with no other attempt that the call has sent
	role        Role
	hasFallback bool // another model was at hand when it began
	askUsage    bool // Weir adds a request for usage to the caller's
	mayRenew    bool // a refusal of its credentials may earn the call one more try, with newer ones
	forecast    estimate.Forecast
	dropped     string // the fields that its plan leaves out, as in X-Weir-Dropped

	held   holdings
	queued time.Duration // spent waiting for them
	began  time.Time     // when that wait ended

	exchange outbound.Exchange
	ctx      context.Context // of the exchange
	request  *http.Request   // nil once it has been sent
	proof    *host.Proof     // nil unless it was authorised with credentials that change

	room         *buffer.Claim // for the reply
	result       result
	hasContent   atomic.Bool // read by the call while fetch runs
	firstContent time.Time   // of a stream

	flight      flight.Attempt
	timing      slow.Ticket
	readingTime atomic.Int64 // the nanoseconds for which a stream has waited for the provider since its first content
}

// result is what fetch has found: a failure, or else a response whose body is whole, a stream, or for a
// request that is not a model call, unread.
type result struct {
	failure *failure
	status  int // zero if no reply came
	resp    *http.Response
	whole   []byte
	stream  *stream
	answer  format.Answer

	// allowances are the limits that the reply's headers state. The gate has yet to hear them if
	// hasAllowances is set.
	allowances    ratelimit.Allowances
	hasAllowances bool
}

func newAttempt(c *call, k *candidate, role Role, hasFallback bool) *attempt {
	a := &attempt{call: c, candidate: k, hasFallback: hasFallback, mayRenew: !k.renewed, room: new(c.claimMemory())}
	a.dropped = strings.Join(k.plan.Dropped(), ", ")
	if k.lane.metered {
		a.role = role
		a.forecast = k.lane.estimator.Forecast(a.facts(), k.lane.target.DefaultCap())
		// Most formats always report usage, so the caller of a translation may count on it.
		a.askUsage = a.mayAskUsage() && (k.lane.needsUsage() || c.account.countsTokens() || k.plan.Translated())
	}
	return a
}

// facts returns those of the request as the model gets it.
func (a *attempt) facts() *format.Request { return a.candidate.plan.Request() }

func (a *attempt) lane() *lane { return a.candidate.lane }

func (a *attempt) provider() *provider { return a.candidate.model().provider }

func (a *attempt) mayAskUsage() bool {
	refused := a.candidate.refusedUsage || a.lane().refusesUsage.Load()
	return a.facts().CanAskUsage() && *a.provider().settings.StreamUsage && !a.call.in.signed && !refused
}

// makeRequest makes the attempt's own request, leaving the caller's as it is.
func (a *attempt) makeRequest() {
	in := &a.call.in
	k := a.candidate
	p := a.provider()
	timeouts := &k.model().Timeouts
	a.ctx = a.exchange.Begin(in.ctx, a.call.transport.clock, outbound.Timeouts{
		Bounded: *p.settings.Pool.Connections > 0,
		Pool:    *p.settings.Pool.Wait,
		Connect: *timeouts.Connect,
		Write:   *timeouts.Write,
	})

	out := in.request.WithContext(a.ctx)
	a.request = out
	hostCall := host.Call{
		Endpoint:   &a.facts().Endpoint,
		Stream:     a.facts().Stream,
		Model:      k.lane.target.Model,
		Named:      in.named(),
		CallerKey:  k.callerKey,
		Translated: k.plan.Translated(),
	}
	p.host.Prepare(out, hostCall)
	if !in.facts.IsModelCall() {
		a.passBodyThrough(out)
		return
	}
	if !in.signed {
		// Weir has to read the reply, so net/http is left to ask for gzip and to undo it.
		delete(out.Header, "Accept-Encoding")
		delete(out.Header, "Content-Length")
	}
	in.bodyReaders++
	a.exchange.SetBody(out, p.host.Enclose(hostCall, out.Header, k.plan.Body(a.askUsage)))
}

// passBodyThrough completes a request that is not a model call. Its body is the caller's own, but
// for a listed name.
func (a *attempt) passBodyThrough(out *http.Request) {
	in := &a.call.in
	if in.followsRedirect() {
		host.DropForRedirect(out.Header)
	}
	if a.provider().host.Secrets().Any() {
		// An error has to be read, to take the secrets out of it.
		delete(out.Header, "Accept-Encoding")
	}
	if in.readForName() {
		a.sendReadBody(out)
		return
	}
	if in.bodyTaken && in.hasBody() {
		body, err := in.request.GetBody() // repeatable has seen that there is one.
		if err != nil {
			body = outbound.Unreadable(err) // The attempt fails, and does not go out empty.
		}
		out.Body = body
	}
	in.bodyTaken = true
}

// repeatable reports whether the request may be sent again after this attempt has failed. A model call
// always may. Any other may only if that cannot do anything twice: it just reads, or it never connected.
func (a *attempt) repeatable() bool {
	in := &a.call.in
	if in.facts.IsModelCall() {
		return true
	}
	method := in.request.Method
	onlyReads := !in.hasBody() && (method == http.MethodGet || method == http.MethodHead)
	neverConnected := a.provider().pool != nil && !a.exchange.Connected()
	return onlyReads || neverConnected && in.canResendBody()
}

func (a *attempt) triage(f *failure) diagnosis { return triage(&f.Fault, a.repeatable(), a.askUsage) }

// depart starts all that runs from the moment of sending. It comes just before fetch.
func (a *attempt) depart() {
	a.startTimeouts()
	a.startTiming()
	if a.lane().metered {
		a.lane().flights.Join(a.began, &a.flight, a.facts().Stream)
	}
	a.call.progress(a.began, a.candidate, nil, &Event{Kind: hooks.Sent, Attempt: a.number, Role: a.role, Dropped: a.dropped})
}

// startTimeouts starts those that run from the moment of sending.
func (a *attempt) startTimeouts() {
	in := &a.call.in
	timeouts := &a.candidate.model().Timeouts
	if isUpload := !in.facts.IsModelCall() && in.hasBody(); isUpload {
		return // It takes as long as it takes.
	}
	a.exchange.Start(watchdog.Deadline, in.arrived, a.call.deadline.own.Sub(in.arrived))

	switch {
	case !in.facts.IsModelCall():
	case !in.facts.Stream:
		a.exchange.Start(watchdog.Attempt, a.began, *timeouts.Attempt)
	default:
		a.exchange.Start(watchdog.Stream, a.began, *timeouts.Stream)
		if timeouts.FirstToken != nil {
			a.exchange.Start(watchdog.FirstToken, a.began, *timeouts.FirstToken)
		} else if a.hasFallback {
			a.exchange.Start(watchdog.FirstToken, a.began, defaultFirstToken)
		}
	}
}

// fetch sends the request and fills in the result.
func (a *attempt) fetch() {
	r := &a.result
	if f := a.authorize(); f != nil {
		r.failure = f
		return
	}
	resp, err := a.provider().sender.RoundTrip(a.request)
	a.request = nil
	if err != nil {
		r.failure = a.interruption(err)
		return
	}
	r.resp = resp
	r.status = resp.StatusCode
	a.noteReply(resp)

	if a.call.in.facts.IsModelCall() {
		r.failure = a.readReply()
	} else {
		r.failure = a.passReplyThrough()
	}
}

// readReply judges the reply to a model call. It closes the body, unless that is a stream to be relayed.
func (a *attempt) readReply() *failure {
	r := &a.result
	resp := r.resp
	defer func() {
		if r.stream == nil {
			resp.Body.Close()
		}
	}()
	r.allowances, r.hasAllowances = ratelimit.Read(resp.Header, a.call.now())
	a.checkCapCounts()

	body, err := outbound.Decoded(resp)
	switch {
	case err != nil:
		return a.interruption(err)
	case resp.StatusCode >= http.StatusBadRequest:
		return a.attribute(a.readError(body))
	case resp.StatusCode >= http.StatusMultipleChoices:
		// Passing it on would have the caller's client follow it, key and all.
		return broken(fmt.Sprintf("the provider answered with a redirect (status %d), which is never followed", resp.StatusCode))
	case a.facts().Stream, strings.HasPrefix(headers.First(resp.Header, "Content-Type"), "text/event-stream"):
		return a.readStream(body)
	}

	whole, err := a.readWhole(body)
	if errors.Is(err, buffer.ErrTooLong) {
		return replyTooLong(a.call.catalog.maxReply)
	}
	if err != nil {
		return a.interruption(err)
	}
	return a.judgeWhole(whole)
}

// passReplyThrough leaves the reply to a request that is not a model call unread, unless it is an error.
func (a *attempt) passReplyThrough() *failure {
	resp := a.result.resp
	a.exchange.Clear(watchdog.Deadline)
	if resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	defer resp.Body.Close()
	judged := a.readError(resp.Body)
	if f := a.renewAfter(&judged.Fault); f != nil {
		return f
	}
	return fromWire(judged)
}

func (a *attempt) readError(body io.Reader) *wire.Failure {
	resp := a.result.resp
	text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // If it breaks off, the status still tells.
	text = a.hideSignature(text)
	return a.lane().target.JudgeError(&a.facts().Endpoint, resp.StatusCode, resp.Header, text, a.call.now())
}

func (a *attempt) judgeWhole(body []byte) *failure {
	r := &a.result
	var f *wire.Failure
	r.whole, r.answer, f = a.candidate.plan.Reply(r.resp.Header, body, a.call.now())
	return a.attribute(f)
}

// finish acts on the result. It returns the caller's response or, having settled the attempt, a failure.
func (a *attempt) finish() (*http.Response, *failure) {
	c := a.call
	r := &a.result
	c.totals.role = a.role
	switch {
	case r.failure != nil:
		a.room.Release()
		a.settle(r.failure, r.answer)
		return nil, r.failure
	case r.stream != nil:
		r.stream.commit()
		return r.resp, nil
	case c.in.facts.IsModelCall():
		setBody(r.resp, r.whole)
		a.keepRoomUntilRead(r.resp)
		a.settle(nil, r.answer) // It comes first, so that the reply can say what it cost.
		a.commit()
	case r.status == http.StatusSwitchingProtocols:
		// The body is the connection, and the caller's from now on.
		a.commit()
		a.settle(nil, r.answer)
	default:
		// The attempt holds nothing but its exchange, which has to last as long as the download.
		r.resp.Body = a.exchange.EndWith(r.resp.Body)
		a.commit()
	}
	c.end(c.now(), nil, r.status, time.Time{})
	return r.resp, nil
}

// commit makes the attempt's response the answer to the call. There is no other attempt after this.
func (a *attempt) commit() {
	c := a.call
	k := a.candidate
	resp := a.result.resp
	settled := a.result.stream == nil
	c.stamp(resp, c.routing.fallbackReason(), settled)
	c.totals.dropped = a.dropped
	if a.dropped != "" {
		resp.Header.Set(headerDropped, a.dropped)
	}
	if k.lane.metered {
		c.routing.remember(&c.transport.affinity, &c.in, k, a.result.answer.ID)
		c.rememberConcessions(k)
	}
	if k.refusedUsage {
		// Only now is it certain that the request for usage was the trouble.
		k.lane.refusesUsage.Store(true)
	}

	a.releasePrompt()
}

// releasePrompt lets go of every copy of the request's body, since a stream may last for an hour.
func (a *attempt) releasePrompt() {
	c := a.call
	if a.isLastReader() {
		c.transport.bodies.Put(c.in.facts.Body)
	}
	c.in.releaseBody()
	a.exchange.ForgetBody()
	for other := range c.routing.all() {
		if other.plan != nil {
			other.plan.Release()
		}
	}
}

// isLastReader reports whether, as the attempt commits, nothing can read the request's body again. An earlier
// attempt may still be sending it, a translation may quote from it, and a user's transport may have kept it.
func (a *attempt) isLastReader() bool {
	isOnlyAttempt := a.call.in.bodyReaders == 1
	ownsTransport := a.provider().pool != nil
	return isOnlyAttempt && ownsTransport && !a.candidate.plan.Translated() && a.exchange.DoneWithBody()
}
