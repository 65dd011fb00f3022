package weirredis

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/clock"
)

const (
	// renewEvery leaves room for two renewals to fail within the 10 s that ledger.lua gives a lease.
	renewEvery = 3 * time.Second
	// maxPending bounds the amendments that wait to be written. Past it, leases expire and refunds are lost.
	maxPending = 4096
	// maxPendingInAll is the same bound over all quotas.
	maxPendingInAll = 65536
	// maxActive bounds the ledgers that are flushed in the background. Others write with their next Take.
	maxActive = 65536
)

// ledgers makes ledgers, and flushes those that are active: that have amendments to write, leases to
// renew, or a local share to report. It keeps no reference to the others, so they need no closing.
type ledgers struct {
	link   *link
	mu     sync.Mutex // guards active; it may be taken while a ledger's mutex is held
	active map[*ledger]bool

	pending atomic.Int64 // the amendments that wait, in all ledgers
}

// Clock implements fleet.Store. Replicas keep real time.
func (*ledgers) Clock() clock.Clock { return clock.Clock{} }

// Ledger implements fleet.Store.
func (ls *ledgers) Ledger(quota string) admit.Ledger {
	// The braces put a quota's keys in one hash slot, as a script in a cluster needs.
	stem := ls.link.prefix + "{" + quota + "}:"
	keys := []string{stem + "state", stem + "leases", stem + "log"}
	return &ledger{
		link:   ls.link,
		keys:   keys,
		gauge:  gauge{link: ls.link, keys: append(keys, stem+"minute")},
		leases: map[int64]bool{},
	}
}

// setActive reports whether the ledger is now active, which it cannot become if too many are.
func (ls *ledgers) setActive(l *ledger, active bool) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if !active {
		delete(ls.active, l)
	} else if len(ls.active) < maxActive {
		ls.active[l] = true
	}
	return ls.active[l]
}

func (ls *ledgers) flush() error {
	ls.mu.Lock()
	active := slices.Collect(maps.Keys(ls.active))
	ls.mu.Unlock()
	return inParallel(active, (*ledger).flush)
}

// ledger is an admit.Ledger whose state is in Redis, where ledger.lua works on it.
//
// Take is one run of the script. Amend does no I/O: amendments travel with the next Take, or are
// flushed soon in the background. Each is sent at most once, because a script that has timed out may
// yet run. A slot is a lease that its holder renews, so the slots of a dead replica come back.
//
// While Redis is lost, a [localShare] answers in its place. When Redis is back, what the share has
// used is reported as a floor under each bucket, and the share is dropped.
type ledger struct {
	link  *link
	keys  []string
	gauge gauge

	mu            sync.Mutex // guards the rest; never held while Redis is asked
	rules         *admit.Rules
	encodedRules  encodedRules
	storedVersion int64          // of the learned rules that Redis is known to have
	pending       []string       // encoded amendments
	leases        map[int64]bool // the slots that this replica holds
	renewed       time.Time      // when the leases were last given their full time
	lastSeen      observation
	share         *localShare // nil unless Redis has been done without since it last answered
}

// Take implements admit.Ledger.
func (l *ledger) Take(now time.Time, rules *admit.Rules, cost admit.Cost) admit.Answer {
	answer := l.take(now, rules, cost)
	if answer.Granted {
		l.gauge.add(now, now, rules, cost)
	}
	return answer
}

// InUse implements admit.Ledger.
func (l *ledger) InUse(now time.Time, rules *admit.Rules) admit.InUse {
	inUse := l.gauge.inUse(now, rules)
	l.mu.Lock()
	defer l.mu.Unlock()
	inUse.Slots = max(inUse.Slots, len(l.leases))
	if !inUse.Shared {
		inUse.Day = l.lastSeen.logged[admit.RPD] // A day's count is little the worse for its age.
	}
	return inUse
}

func (l *ledger) take(now time.Time, rules *admit.Rules, cost admit.Cost) admit.Answer {
	lease := l.link.lastLease.Add(1)
	if !l.link.lost.Load() {
		answer, err := l.takeFromRedis(now, rules, cost, lease)
		if err == nil {
			return answer
		}
		l.link.fail(err)
	}
	return l.takeFromShare(now, rules, cost, lease)
}

func (l *ledger) takeFromRedis(now time.Time, rules *admit.Rules, cost admit.Cost, lease int64) (admit.Answer, error) {
	l.mu.Lock()
	l.setRulesLocked(rules)
	request := l.nextRequestLocked(false)
	l.mu.Unlock()
	request.newLease = lease
	request.cost = cost

	answer, err := l.send(l.link.requestTimeout(), &request)
	if err != nil {
		return admit.Answer{}, err
	}
	answer.Receipt.At = now
	if answer.Granted {
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.leases) == 0 && l.share == nil {
			l.renewed = time.Now() // The only lease is brand new.
		}
		l.holdLocked(&answer.Receipt, lease)
	}
	return answer, nil
}

func (l *ledger) takeFromShare(now time.Time, rules *admit.Rules, cost admit.Cost, lease int64) admit.Answer {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setRulesLocked(rules)
	answer := l.shareLocked(now).take(now, rules, cost, len(l.leases))
	if answer.Granted {
		l.holdLocked(&answer.Receipt, lease)
	}
	return answer
}

// holdLocked notes a lease that has been granted, here and in its receipt.
func (l *ledger) holdLocked(receipt *admit.Receipt, lease int64) {
	receipt.Private[privateLease] = lease
	l.leases[lease] = true
	l.link.ledgers.setActive(l, true)
}

// Amend implements admit.Ledger.
func (l *ledger) Amend(now time.Time, rules *admit.Rules, a admit.Amendment) {
	l.gauge.add(now, a.Receipt.At, rules, a.Delta)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setRulesLocked(rules)
	if a.Release {
		delete(l.leases, a.Receipt.Private[privateLease])
	}
	if l.link.lost.Load() {
		l.shareLocked(now).amend(now, rules, a)
		// Only the release is kept for Redis. The rest will be stale by the time that it is back.
		if !a.Release {
			return
		}
		a = admit.Amendment{Receipt: a.Receipt, Release: true}
	}
	active := l.link.ledgers.setActive(l, true)
	hasRoom := len(l.pending) < maxPending && l.link.ledgers.pending.Load() < maxPendingInAll
	if active && hasRoom {
		l.pending = append(l.pending, encodeAmendment(&a))
		l.link.ledgers.pending.Add(1)
	}
	l.link.wake()
}

// shareLocked returns the local share, which it makes on first use.
func (l *ledger) shareLocked(now time.Time) *localShare {
	if l.share == nil {
		l.share = newLocalShare(now, int(l.link.replicas.Load()), l.rules, l.lastSeen)
		l.link.ledgers.setActive(l, true)
	}
	return l.share
}

// flush writes what is pending, and renews the leases if they are due.
func (l *ledger) flush() error {
	l.mu.Lock()
	renewalDue := len(l.leases) > 0 && time.Since(l.renewed) > renewEvery
	if !renewalDue && l.share == nil && len(l.pending) == 0 {
		l.link.ledgers.setActive(l, len(l.leases) > 0)
		l.mu.Unlock()
		return nil
	}
	request := l.nextRequestLocked(renewalDue)
	l.mu.Unlock()
	_, err := l.send(l.link.timeouts.background, &request)
	return err
}

// setRulesLocked adopts rules, unless later ones are in force. Callers get their rules before they
// get the lock, so older ones can arrive after newer ones.
func (l *ledger) setRulesLocked(rules *admit.Rules) {
	if rules == l.rules {
		return
	}
	if l.rules != nil && rules.Version < l.rules.Version {
		return
	}
	l.rules = rules
	l.encodedRules = encodeRules(rules)
}

// nextRequestLocked returns a request that takes nothing, and carries all that Redis has yet to be
// told. The pending amendments count as sent from now on.
func (l *ledger) nextRequestLocked(renewalDue bool) ledgerRequest {
	request := ledgerRequest{rules: l.encodedRules, replica: l.link.replica, amendments: l.pending}
	l.link.ledgers.pending.Add(-int64(len(l.pending)))
	l.pending = nil
	if l.rules.Version > l.storedVersion {
		// This cannot fail, because every number in the rules is finite.
		request.rulesJSON, _ = json.Marshal(l.rules)
	}
	if l.share != nil {
		used := l.share.used(time.Now())
		request.floor = used[:]
	}
	// Redis has never heard of the leases that a share has granted, and may have lost the others.
	if renewalDue || l.share != nil {
		request.renew = slices.Collect(maps.Keys(l.leases))
		l.renewed = time.Now()
	}
	return request
}

// send runs the script, and remembers the state that it reports.
func (l *ledger) send(timeout time.Duration, request *ledgerRequest) (admit.Answer, error) {
	text, err := l.link.eval(timeout, ledgerScript, l.keys, request.args())
	if err != nil {
		return admit.Answer{}, err
	}
	reply, err := decodeLedgerReply(text)
	if err != nil {
		return admit.Answer{}, err
	}
	l.observe(&reply)
	if reply.learnedJSON != "" {
		err = json.Unmarshal([]byte(reply.learnedJSON), &reply.answer.Learned)
	}
	return reply.answer, err
}

func (l *ledger) observe(reply *ledgerReply) {
	seen := observation{at: time.Now(), receipt: reply.answer.Receipt, used: reply.answer.Used, logged: reply.logged}

	l.mu.Lock()
	defer l.mu.Unlock()
	// A flush and a Take can be in flight at once, and get here in either order.
	last := &l.lastSeen.receipt
	outdated := seen.receipt.Books == last.Books && seen.receipt.Number < last.Number
	if !outdated {
		l.storedVersion = reply.storedVersion
		l.lastSeen = seen
	}
	if !l.link.lost.Load() {
		l.share = nil
	}
}
