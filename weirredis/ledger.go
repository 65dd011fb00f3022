package weirredis

import (
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/clock"
)

//go:embed ledger.lua
var ledgerSource string

var ledgerScript = valkey.NewLuaScript(ledgerSource)

// maxPending bounds the amendments that wait to be written. Past it, leases expire and refunds are lost.
const maxPending = 4096

// ledgers makes ledgers, and keeps hold of those that have something to write or renew.
type ledgers struct {
	link *link
	mu   sync.Mutex // guards busy
	busy map[*ledger]bool
}

// Clock implements fleet.Store. Replicas keep real time.
func (*ledgers) Clock() clock.Clock { return clock.Clock{} }

// Ledger implements fleet.Store.
func (ls *ledgers) Ledger(quota string) admit.Ledger {
	key := ls.link.prefix + "{" + quota + "}:"
	return &ledger{link: ls.link, keys: []string{key + "state", key + "leases", key + "log"}, held: map[int64]bool{}}
}

func (ls *ledgers) mark(l *ledger, busy bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if busy {
		ls.busy[l] = true
	} else {
		delete(ls.busy, l)
	}
}

func (ls *ledgers) sync(timeout time.Duration) error {
	ls.mu.Lock()
	busy := slices.Collect(maps.Keys(ls.busy))
	ls.mu.Unlock()
	return each(busy, func(l *ledger) error { return l.flush(timeout) })
}

// ledger is an admit.Ledger in Redis. Amendments travel with the next Take, or else soon by themselves.
type ledger struct {
	link *link
	keys []string

	mu      sync.Mutex // guards the rest; never held while Redis is asked
	rules   *admit.Rules
	encoded [2]string // their configured and learned halves
	stored  int64     // the version that Redis is known to have
	pending []string
	held    map[int64]bool // leases
	renewed time.Time
	last    sighting
	share   *share // nil unless Redis has been done without since it last answered
}

// Take implements admit.Ledger.
func (l *ledger) Take(now time.Time, rules *admit.Rules, cost admit.Cost) admit.Answer {
	lease := l.link.leases.Add(1)
	if !l.link.lost.Load() {
		l.mu.Lock()
		l.followLocked(rules)
		args := l.argsLocked(false, strconv.FormatInt(lease, 10), words(cost[:]...))
		l.mu.Unlock()
		a, err := l.ask(patience, args)
		if err == nil {
			a.Receipt.At = now
			return l.hold(a, lease)
		}
		l.link.fail(err)
	}
	l.mu.Lock()
	l.followLocked(rules)
	a := l.shareLocked(now).take(now, rules, cost, len(l.held))
	if a.Granted { // at once, so that the next caller counts it
		l.held[lease] = true
	}
	l.mu.Unlock()
	return l.hold(a, lease)
}

func (l *ledger) hold(a admit.Answer, lease int64) admit.Answer {
	if a.Granted {
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.held) == 0 && l.share == nil {
			l.renewed = time.Now()
		}
		a.Receipt.Private[0], l.held[lease] = lease, true
		l.link.ledgers.mark(l, true)
	}
	return a
}

// Amend implements admit.Ledger.
func (l *ledger) Amend(now time.Time, rules *admit.Rules, a admit.Amendment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.followLocked(rules)
	if a.Release {
		delete(l.held, a.Receipt.Private[0])
	}
	if l.link.lost.Load() {
		l.shareLocked(now).amend(now, rules, a)
		a = admit.Amendment{Receipt: a.Receipt, Release: a.Release} // the rest will be stale
	}
	if len(l.pending) < maxPending {
		l.pending = append(l.pending, encodeAmendment(&a))
	}
	l.link.ledgers.mark(l, true)
	l.link.nudge()
}

func (l *ledger) shareLocked(now time.Time) *share {
	if l.share == nil {
		l.share = newShare(now, int(l.link.replicas.Load()), l.rules, l.last)
		l.link.ledgers.mark(l, true)
	}
	return l.share
}

// flush writes what is pending, and renews the leases if they are due.
func (l *ledger) flush(timeout time.Duration) error {
	l.mu.Lock()
	renew := l.share != nil || len(l.held) > 0 && time.Since(l.renewed) > renewEvery
	if !renew && len(l.pending) == 0 {
		l.link.ledgers.mark(l, len(l.held) > 0)
		l.mu.Unlock()
		return nil
	}
	args := l.argsLocked(renew, "", "")
	l.mu.Unlock()
	_, err := l.ask(timeout, args)
	return err
}

func (l *ledger) followLocked(rules *admit.Rules) {
	if l.rules != rules && (l.rules == nil || rules.Version >= l.rules.Version) {
		l.rules = rules
		l.encoded[0] = encodeRules(rules.Concurrency, rules.Meters[:admit.GuessedRequests])
		l.encoded[1] = encodeRules(rules.GuessedSlots, rules.Meters[admit.GuessedRequests:])
	}
}

// argsLocked returns the script's arguments, and counts what is pending as sent: a script that has
// timed out may yet run, so none is ever sent twice.
func (l *ledger) argsLocked(renew bool, lease, cost string) []string {
	var learned, floor, leases string
	if l.rules.Version > l.stored {
		text, _ := json.Marshal(l.rules) // its numbers are finite
		learned = string(text)
	}
	if l.share != nil {
		used := l.share.used(time.Now())
		floor, renew = words(used[:]...), true
	}
	if renew {
		var list []float64
		for lease := range l.held {
			list = append(list, float64(lease))
		}
		leases, l.renewed = words(list...), time.Now()
	}
	args := append([]string{
		l.encoded[0], l.encoded[1], strconv.FormatInt(l.rules.Version, 10), learned, floor, leases, l.link.replica, lease, cost,
	}, l.pending...)
	l.pending = nil
	return args
}

func (l *ledger) ask(timeout time.Duration, args []string) (a admit.Answer, err error) {
	reply, err := l.link.eval(timeout, ledgerScript, l.keys, args)
	if err != nil {
		return a, err
	}
	n := numbers(reply[0])
	if len(n) != 8+3*admit.NumMeters {
		return a, errors.New("a quota's books are damaged")
	}
	a.Granted, a.Wait, a.Firm = n[0] == 1, duration(n[1]), duration(n[2])
	a.Receipt = admit.Receipt{InFlight: int(n[3]), Books: int64(n[5]), Number: uint64(n[7])}
	a.Receipt.Private[1] = int64(math.Round(n[6] * 1000))
	seen := sighting{receipt: a.Receipt, at: time.Now()}
	for i := range admit.NumMeters {
		a.Used[i], a.Receipt.Spent[i] = n[8+3*i], n[9+3*i]
		seen.used[i], seen.logged[i] = a.Used[i], n[10+3*i]
	}
	if reply[1] != "" {
		err = json.Unmarshal([]byte(reply[1]), &a.Learned)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	// A flush and a Take can be in flight at once, and get here in either order.
	if last := &l.last.receipt; a.Receipt.Books != last.Books || a.Receipt.Number >= last.Number {
		l.stored, l.last = int64(n[4]), seen
	}
	if !l.link.lost.Load() {
		l.share = nil
	}
	return a, err
}

func encodeRules(slots int, meters []admit.Rule) string {
	list := []float64{float64(slots)}
	for _, r := range meters {
		var rate, span float64
		if r.Limit > 0 {
			rate = r.Rate() / 1000
		}
		if r.Window {
			span = milliseconds(r.Span())
		}
		list = append(list, float64(r.Unit), r.Limit, rate, r.Burst, r.Spare, milliseconds(r.Period), span)
	}
	return words(list...)
}

func encodeAmendment(a *admit.Amendment) string {
	r := &a.Receipt
	list := append([]float64{
		flag(a.Release) * float64(r.Private[0]), float64(r.Books), float64(r.Private[1]) / 1000, float64(r.Number),
		milliseconds(a.Pause), flag(a.Drain), flag(a.Refused),
	}, a.Delta[:]...)
	for i, left := range a.Remaining {
		if !a.Read[i] {
			left = -1
		}
		list = append(list, left, r.Spent[admit.Stated+i])
	}
	return words(list...)
}

func flag(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func duration(ms float64) time.Duration {
	return time.Duration(math.Ceil(ms * float64(time.Millisecond)))
}

// words writes numbers with spaces between, and numbers reads them back.
func words(list ...float64) string {
	var b []byte
	for _, n := range list {
		b = append(strconv.AppendFloat(b, n, 'f', -1, 64), ' ')
	}
	return string(b)
}

func numbers(text string) (list []float64) {
	for word := range strings.FieldsSeq(text) {
		if n, err := strconv.ParseFloat(word, 64); err == nil {
			list = append(list, n)
		}
	}
	return list
}
