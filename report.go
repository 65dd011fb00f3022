package weir

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire/fault"
)

// emit completes e, and hands it to Config.OnEvent.
func (c *call) emit(now time.Time, k *candidate, f *failure, e *Event) {
	onEvent := c.transport.onEvent
	if onEvent == nil {
		return
	}
	c.describe(now, k, f, e)
	onEvent(c.in.ctx, *e)
}

// describe completes e with what is known of the call, and of a candidate and a failure unless they are nil.
func (c *call) describe(now time.Time, k *candidate, f *failure, e *Event) {
	e.Time = now
	e.RequestID = c.in.id
	e.Began = c.in.arrived
	e.Operation = c.in.facts.Operation
	e.Stream = c.in.facts.Stream
	e.Client = c.in.options.client
	e.Attempt = cmp.Or(e.Attempt, c.totals.attempts)
	if route := c.routing.route; route != nil {
		e.Route = route.name
	}
	if k != nil && k.lane.metered {
		e.Model = k.lane.key.model
		e.ProviderModel = cmp.Or(k.lane.target.Model, c.in.facts.Model)
		e.Provider = k.lane.providerName()
		e.Vendor = k.lane.target.Vendor.Name
		e.Key = k.lane.keyName
	}
	if f != nil {
		e.Verdict = Verdict(f.Verdict)
		e.Status = f.Status
		e.Reason = f.reason()
		e.Cause = f.Cause
	}
}

// announce tells the other replicas and OnEvent of a change of k's breaker, unless it is the zero Change.
// f is the failure that brought it about, or nil.
func (c *call) announce(now time.Time, k *candidate, f *failure, change breaker.Change) {
	if change.To == "" {
		return
	}
	if k.lane.concernsReplicas(change, f) {
		c.transport.store.Tell(k.lane.sharedName, change)
	}
	c.emit(now, k, f, breakerEvent(change))
}

// concernsReplicas reports whether other replicas should hear of a change that f has brought about. They
// hear only what is surely the provider's trouble, and when that is over.
func (l *lane) concernsReplicas(change breaker.Change, f *failure) bool {
	switch change.To {
	case breaker.HalfOpen:
		return false // A probe is this replica's own business until it ends.
	case breaker.Closed:
		return l.announcedOut.Swap(false)
	}
	// With no word from the provider, the trouble may as well be in this replica's network.
	providersOwn := f != nil && f.Scope == fault.OfModel && f.FromProvider()
	if !providersOwn || change.Narrow {
		return false
	}
	l.announcedOut.Store(true)
	return true
}

// hearReplicas brings k's breaker into line with what other replicas have announced.
func (c *call) hearReplicas(now time.Time, k *candidate) {
	l := k.lane
	news, ok := c.transport.store.Heard(l.sharedName)
	if !ok {
		return
	}
	if known := l.lastNews.Swap(news.Serial); known == news.Serial {
		return
	}

	var f *failure
	if news.State != breaker.Closed {
		message := fmt.Sprintf("another replica has taken %q out of service", l.key.model)
		f = newFailure(fault.Transient, fault.OfModel, http.StatusServiceUnavailable, errcode.CircuitOpen, message)
	}
	if news.State == breaker.Parked {
		f.Verdict = fault.Exhausted
		l.noteParked(f, nil)
	}
	if change := l.breaker.Adopt(now, news.State, news.Until.Sub(now)); change.To != "" {
		l.announcedOut.Store(change.To != breaker.Closed)
		c.emit(now, k, f, breakerEvent(change))
	}
}

func breakerEvent(change breaker.Change) *Event {
	return &Event{Kind: EventBreaker, Breaker: BreakerState(change.To), Wait: change.For}
}
