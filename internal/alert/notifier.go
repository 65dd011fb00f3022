package alert

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/prefix"
)

const (
	// maxIncidents bounds those that are open at once, because callers can make up the names of models.
	maxIncidents = 1024

	sweepInterval = time.Second     // how often incidents are checked for their end
	closeTimeout  = 2 * time.Second // how long Close waits for queued alerts to be delivered
)

// Notifier follows incidents and delivers their alerts. However often a trouble recurs while its incident
// is open, the targets get one alert at the beginning and one at the end. Events open incidents and
// schedule their ends, and a goroutine resolves those whose time has come.
//
// It is safe for concurrent use, and only Close blocks.
type Notifier struct {
	log     *slog.Logger
	ctx     context.Context // ends the goroutines, which running counts
	stop    context.CancelFunc
	running sync.WaitGroup

	// open is len(incidents). It lets a healthy call see, without the lock, that it has nothing to end.
	open atomic.Int64

	saving sync.Mutex // lets one save run at a time, and is taken before mu

	mu        sync.Mutex // guards the rest
	incidents map[key]*incident
	senders   map[Target]*sender
	models    map[string]weir.Model // nil until they are set

	file  string // in which the open incidents are kept, or ""
	saved []byte // what it holds
}

// New returns a Notifier with no targets. It must be closed.
func New(log *slog.Logger) *Notifier {
	n := &Notifier{
		log:       log,
		incidents: map[key]*incident{},
		senders:   map[Target]*sender{},
	}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.running.Go(n.sweepUntilClosed)
	return n
}

// Observe takes note of an event. It is meant for weir.Config.OnEvent.
func (n *Notifier) Observe(_ context.Context, e weir.Event) {
	if e.Verdict == weir.OK && n.open.Load() == 0 {
		return
	}
	if isCallersOwnQuota(&e) {
		return
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case e.Kind == weir.EventBudget:
		n.budgetChangedLocked(&e)
	case n.isDisabledLocked(e.Model):
		// Its last attempts may still fail, but the operator has already acted.
	case e.Kind == weir.EventSlow:
		n.openLocked(slowKey(e.Model), severityWarning,
			"Model %q is far slower than usual. Calls that have another model are going there.", e.Model)
	case e.Kind == weir.EventRecovered:
		n.healthyLocked(slowKey(e.Model))
	case e.Breaker == weir.BreakerParked:
		i := n.openLocked(parkedKey(e.Model), severityCritical,
			"Model %q is out of service, for its key, credit or daily quota: %s.", e.Model, e.Cause)
		i.breakerOpenedAt = time.Now()
	case e.Breaker == weir.BreakerOpen:
		cause := cmp.Or(e.Cause, "too many recent calls failed")
		i := n.openLocked(failingKey(e.Model), severityError,
			"Model %q is failing, and its breaker is open: %s.", e.Model, cause)
		i.breakerOpenedAt = time.Now()
	case e.Breaker == weir.BreakerClosed:
		n.breakerClosedLocked(failingKey(e.Model))
		n.breakerClosedLocked(parkedKey(e.Model))
	case e.Kind == weir.EventAttempt && e.Verdict == weir.OK:
		n.healthyLocked(failingKey(e.Model))
		n.healthyLocked(parkedKey(e.Model))
	case isCallFailedByModel(&e):
		n.openLocked(failingKey(e.Model), severityError,
			"A call has failed for good after %d attempts, the last on model %q: %s.", e.Attempt, e.Model, e.Cause)
	}
}

// isCallersOwnQuota reports whether e is about the credit or the limits of a key that the caller brought,
// which the operator can do nothing about.
func isCallersOwnQuota(e *weir.Event) bool {
	return e.Key != "" && (e.Verdict == weir.Exhausted || e.Verdict == weir.Throttled)
}

// isCallFailedByModel reports whether e is the end of a call that reached a model, and failed through no
// fault of its own.
func isCallFailedByModel(e *weir.Event) bool {
	if e.Kind != weir.EventCall || e.Attempt == 0 || e.Model == "" {
		return false
	}
	switch e.Verdict {
	case weir.Transient, weir.ServerFault, weir.Stalled, weir.Throttled:
		return true
	}
	return false
}

// budgetLevels are the shares of a budget that have an incident each.
var budgetLevels = []struct {
	percent  int
	kind     string
	severity string
	phrase   string // completes "The client has ... its budget"
}{
	{percent: 80, kind: kindBudget80, severity: severityWarning, phrase: "spent 80% of"},
	{percent: 100, kind: kindBudget100, severity: severityCritical, phrase: "used up"},
}

func (n *Notifier) budgetChangedLocked(e *weir.Event) {
	budget := e.Budget
	for _, level := range budgetLevels {
		k := key{kind: level.kind, subject: e.Client}
		switch {
		case budget.Level == level.percent:
			renews := budget.Renews.Format("2006-01-02 15:04 MST")
			i := n.openLocked(k, level.severity, "Client %q has %s its budget: $%.2f of %v, until %s.",
				e.Client, level.phrase, budget.Spent.Dollars(), budget.Limit, renews)
			i.endsAt = budget.Renews
		case budget.Level < level.percent:
			// If this level had been reached, the budget has since been raised or renewed.
			if i := n.incidents[k]; i != nil {
				i.endsAt = e.Time
			}
		}
	}
}

// Redis takes note that Redis has been lost or, if err is nil, is back.
func (n *Notifier) Redis(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	k := key{kind: kindRedisLost, subject: "redis"}
	if err == nil {
		n.healthyLocked(k)
		return
	}
	n.openLocked(k, severityError, "Redis is lost, and each replica keeps to its share of the limits: %v.", err)
}

// openLocked takes note of trouble, and returns its incident. A new one is announced, with the given
// summary. One that was due to end goes on. If too many are open, a new one is neither kept nor announced.
func (n *Notifier) openLocked(k key, severity, format string, args ...any) *incident {
	if i := n.incidents[k]; i != nil {
		i.endsAt = time.Time{}
		return i
	}
	i := newIncident(k, severity, fmt.Sprintf(format, args...), time.Now())
	if len(n.incidents) < maxIncidents {
		n.incidents[k] = i
		n.open.Add(1)
		n.sendLocked(i.firing)
	}
	return i
}

// healthyLocked takes note of a sign that the trouble, if there is any, has passed.
func (n *Notifier) healthyLocked(k key) {
	i := n.incidents[k]
	if i == nil {
		return
	}
	if now := time.Now(); !i.hasOpenBreaker(now) {
		i.endAfterQuiet(now)
	}
}

func (n *Notifier) breakerClosedLocked(k key) {
	if i := n.incidents[k]; i != nil {
		i.breakerOpenedAt = time.Time{}
		i.endAfterQuiet(time.Now())
	}
}

func (n *Notifier) sweepUntilClosed() {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			n.sweep(now)
			n.save()
		case <-n.ctx.Done():
			return
		}
	}
}

// sweep resolves the incidents that have ended.
func (n *Notifier) sweep(now time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for k, i := range n.incidents {
		// This is asked at each sweep, and not once at the reload, because a call that was in flight on a
		// removed model can still fail and keep its incident going.
		if k.isAboutModel() && n.isRemovedLocked(k.subject) {
			i.endAfterQuiet(now)
		}
		if i.hasEnded(now) {
			delete(n.incidents, k)
			n.open.Add(-1)
			n.sendLocked(i.resolved(now))
		}
	}
}

// SetModels says which models there are. The incidents of any other model, or of a disabled one, will end, since
// no call can ever show that it has recovered.
func (n *Notifier) SetModels(models map[string]weir.Model) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.models = models
}

func (n *Notifier) isRemovedLocked(model string) bool {
	if n.models == nil {
		return false
	}
	return prefix.Match(n.models, model) == "" || n.isDisabledLocked(model)
}

func (n *Notifier) isDisabledLocked(model string) bool {
	return n.models[prefix.Match(n.models, model)].Disabled
}

// sendLocked queues a for every target that has room for it.
func (n *Notifier) sendLocked(a Alert) {
	for _, s := range n.senders {
		select {
		case s.queue <- a:
		default:
			n.log.Warn("alert dropped", "kind", s.target.Kind, "alert", a.ID, "cause", "too many are waiting")
		}
	}
}

// SetTargets says where alerts go from now on. Those that are already queued are still delivered.
func (n *Notifier) SetTargets(targets []Target) {
	n.mu.Lock()
	defer n.mu.Unlock()
	next := map[Target]*sender{}
	for _, t := range targets {
		switch {
		case next[t] != nil: // It is listed twice.
		case n.senders[t] != nil:
			next[t] = n.senders[t]
		default:
			s := newSender(t, n.log)
			next[t] = s
			n.running.Go(func() { s.run(n.ctx) })
		}
	}
	for t, s := range n.senders {
		if next[t] == nil {
			close(s.queue)
		}
	}
	n.senders = next
}

// Close gives what is queued a moment to be delivered, and then stops the Notifier's goroutines.
func (n *Notifier) Close() {
	n.save()
	n.mu.Lock()
	n.file = "" // With the targets gone, a later save would empty it.
	senders := n.senders
	n.mu.Unlock()
	n.SetTargets(nil) // Each sender now ends when its queue is empty.

	giveUp := time.AfterFunc(closeTimeout, n.stop)
	defer giveUp.Stop()
	for _, s := range senders {
		<-s.done
	}
	n.stop()
	n.running.Wait()
}
