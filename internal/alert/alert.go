// Package alert tells people of incidents: once when one begins, and once when it has ended.
package alert

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
)

const (
	// calm is how long all must have been well for an incident to end, so that a flapping breaker makes one.
	calm         = time.Minute
	maxIncidents = 1024
)

// Alert is the news that an incident has begun or ended. It is the body of a plain webhook.
type Alert struct {
	// ID is the same for the beginning and the end, and on every replica.
	ID       string    `json:"id"`
	Status   string    `json:"status"` // firing or resolved
	Kind     string    `json:"kind"`
	Subject  string    `json:"subject"` // a model, a client, or redis
	Severity string    `json:"severity"`
	Summary  string    `json:"summary"`
	Since    time.Time `json:"since"`
	Time     time.Time `json:"time"`
}

// The kinds of incident.
const (
	failing = "model_failing"
	parked  = "model_parked"
	near    = "budget_80"
	spent   = "budget_100"
	lost    = "redis_lost"
)

type key struct{ kind, subject string }

type incident struct {
	Alert
	// broken is when a breaker of the model last opened, unless one has closed since. Each caller's key
	// has its own and may never call again, so an answer long after counts as a closing.
	broken time.Time
	ends   time.Time // zero while the trouble lasts
}

// Notifier follows incidents and delivers their alerts. It is safe for concurrent use, and only Close blocks.
type Notifier struct {
	log     *slog.Logger
	open    atomic.Int64 // the number of incidents, for a healthy call to look at without the lock
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex // guards the rest
	incidents map[key]*incident
	senders   map[Target]*sender
	models    map[string]weir.Model // nil until a reload
}

// New returns a Notifier with no targets. It must be closed.
func New(log *slog.Logger) *Notifier {
	n := &Notifier{log: log, incidents: map[key]*incident{}, senders: map[Target]*sender{}}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.running.Go(func() {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case now := <-ticker.C:
				n.resolve(now)
			case <-n.ctx.Done():
				return
			}
		}
	})
	return n
}

// Observe takes note of an event. It is meant for weir.Config.OnEvent.
func (n *Notifier) Observe(_ context.Context, e weir.Event) {
	// What befalls a caller's own key is the caller's matter.
	if e.Key != "" && (e.Verdict == weir.Exhausted || e.Verdict == weir.Throttled) || e.Verdict == weir.OK && n.open.Load() == 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case e.Kind == weir.EventBudget:
		n.budgetLocked(&e)
	case e.Breaker == weir.BreakerParked:
		n.beginLocked(key{parked, e.Model}, "critical", "Model %q is out of service, for its key, credit or daily quota: %s.", e.Model, e.Cause).broken = time.Now()
	case e.Breaker == weir.BreakerOpen:
		n.beginLocked(key{failing, e.Model}, "error", "Model %q is failing, and its breaker is open: %s.", e.Model, cmp.Or(e.Cause, "too many recent calls failed")).broken = time.Now()
	case e.Breaker == weir.BreakerClosed:
		for _, k := range []key{{parked, e.Model}, {failing, e.Model}} {
			if i := n.incidents[k]; i != nil {
				i.broken = time.Time{}
				n.mendLocked(k)
			}
		}
	case e.Kind == weir.EventAttempt && e.Verdict == weir.OK:
		n.mendLocked(key{failing, e.Model})
		n.mendLocked(key{parked, e.Model})
	case e.Kind == weir.EventCall && e.Attempt > 0 && e.Model != "":
		switch e.Verdict {
		case weir.Transient, weir.ServerFault, weir.Stalled, weir.Throttled:
			n.beginLocked(key{failing, e.Model}, "error", "A call has failed for good after %d attempts, the last on model %q: %s.", e.Attempt, e.Model, e.Cause)
		}
	}
}

func (n *Notifier) budgetLocked(e *weir.Event) {
	b := e.Budget
	for _, level := range []struct {
		kind, severity, what string
		at                   int
	}{{near, "warning", "spent 80% of", 80}, {spent, "critical", "used up", 100}} {
		k := key{level.kind, e.Client}
		if i := n.incidents[k]; b.Level == level.at {
			n.beginLocked(k, level.severity, "Client %q has %s its budget: $%.2f of %v, until %s.",
				e.Client, level.what, b.Spent.Dollars(), b.Limit, b.Renews.Format("2006-01-02 15:04 MST")).ends = b.Renews
		} else if i != nil && b.Level < level.at {
			i.ends = e.Time
		}
	}
}

// Redis takes note that Redis has been lost or, if err is nil, is back.
func (n *Notifier) Redis(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if k := (key{lost, "redis"}); err != nil {
		n.beginLocked(k, "error", "Redis is lost, and each replica keeps to its share of the limits: %v.", err)
	} else {
		n.mendLocked(k)
	}
}

// beginLocked returns the incident, and announces it if it is new.
func (n *Notifier) beginLocked(k key, severity, format string, args ...any) *incident {
	i := n.incidents[k]
	if i == nil {
		now := time.Now()
		id := fmt.Sprintf("weir-%s-%.6x", k.kind, sha256.Sum256([]byte(k.subject)))
		i = &incident{Alert: Alert{id, "firing", k.kind, k.subject, severity, fmt.Sprintf(format, args...), now, now}}
		if len(n.incidents) < maxIncidents {
			n.incidents[k] = i
			n.open.Add(1)
			n.sendLocked(i.Alert)
		}
	}
	i.ends = time.Time{}
	return i
}

func (n *Notifier) mendLocked(k key) {
	if i := n.incidents[k]; i != nil && time.Since(i.broken) > 5*calm && i.ends.IsZero() {
		i.ends = time.Now().Add(calm)
	}
}

func (n *Notifier) resolve(now time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for k, i := range n.incidents {
		if i.ends.IsZero() && (k.kind == failing || k.kind == parked) && n.removedLocked(k.subject) {
			i.ends = now.Add(calm)
		}
		if !i.ends.IsZero() && !now.Before(i.ends) {
			delete(n.incidents, k)
			n.open.Add(-1)
			i.Status, i.Time, i.Summary = "resolved", now, fmt.Sprintf("Over after %v: %s", now.Sub(i.Since).Round(time.Second), i.Summary)
			n.sendLocked(i.Alert)
		}
	}
}

// SetModels says which models are left after a reload. The incidents of any other end, as nothing would mend them.
func (n *Notifier) SetModels(models map[string]weir.Model) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.models = models
}

func (n *Notifier) removedLocked(model string) bool {
	_, listed := n.models[model]
	_, unlisted := n.models["*"]
	return n.models != nil && !listed && !unlisted
}

func (n *Notifier) sendLocked(a Alert) {
	for _, s := range n.senders {
		select {
		case s.queue <- a:
		default:
			n.log.Warn("alert dropped", "kind", s.Kind, "alert", a.ID, "cause", "too many are waiting")
		}
	}
}

// SetTargets says where alerts go from now on. Those queued for a target that stays are kept.
func (n *Notifier) SetTargets(targets []Target) {
	n.mu.Lock()
	defer n.mu.Unlock()
	next := map[Target]*sender{}
	for _, t := range targets {
		if next[t] = cmp.Or(next[t], n.senders[t]); next[t] == nil {
			s := &sender{Target: t, queue: make(chan Alert, maxQueued), done: make(chan struct{})}
			next[t] = s
			n.running.Go(func() { s.run(n.ctx, n.log) })
		}
	}
	for t, s := range n.senders {
		if next[t] == nil {
			close(s.queue)
		}
	}
	n.senders = next
}

// Close gives what is queued a moment to be delivered.
func (n *Notifier) Close() {
	n.mu.Lock()
	senders := n.senders
	n.mu.Unlock()
	n.SetTargets(nil)
	defer time.AfterFunc(2*time.Second, n.stop).Stop()
	for _, s := range senders {
		<-s.done
	}
	n.stop()
	n.running.Wait()
}
