package weirredis

import (
	_ "embed"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir/internal/spend"
)

const (
	// refreshEvery is how often the other replicas' parts of a total are fetched while it is in use.
	refreshEvery = 2 * time.Second
	// rewriteEvery mends what Redis loses with no error, as when a primary hands over to one that lags.
	rewriteEvery = time.Minute
	// accountLifetime keeps a month's total through the whole of the next month.
	accountLifetime = 70 * 24 * time.Hour
)

//go:embed spend.lua
var spendSource string

var spendScript = valkey.NewLuaScript(spendSource)

// accounts is a spend.Book in Redis.
//
// A total is the sum of one part for each replica, and a replica writes only its own. A part is an
// absolute amount with a serial number, never an increment. So writing it twice or late does no harm,
// and a Redis that has lost its data gets back what the living replicas have spent.
type accounts struct {
	link *link

	mu          sync.Mutex // guards the rest and each account; never held while Redis is asked
	all         map[spend.Entry]*account
	lastFailure time.Time // when Redis last failed, and so may have lost its data
}

// account is one client's total for one period, as this replica knows it.
type account struct {
	key    string
	own    part
	serial int64     // counts the changes of own
	used   time.Time // when it was last read or changed

	// The rest is from the latest exchange with Redis.
	others       part // the sum of the other replicas' parts
	storedTotal  int64
	storedSerial int64
	synced       time.Time // when that exchange began
}

// part is some of a total.
type part struct {
	total int64
	held  int64 // how much of total is only set aside, for attempts in flight
}

func (p part) spent() int64 { return p.total - p.held }

// Take implements spend.Book. It adds first and looks after, so of two replicas that race for the
// last of a budget, at least one sees the other.
func (as *accounts) Take(client string, at time.Time, per spend.Period, amount, limit int64) bool {
	as.add(client, at, part{total: amount, held: amount})
	as.mu.Lock()
	a := as.findLocked(client, at, per)
	own := a.own.total
	as.mu.Unlock()

	if !as.link.lost.Load() {
		if err := as.exchange(as.link.requestTimeout(), a); err != nil {
			as.link.fail(err)
		}
	}

	as.mu.Lock()
	total := own + a.others.total
	if as.link.lost.Load() {
		// Each other replica may have spent as much as this one since Redis last heard from it.
		unreported := max(0, own-a.storedTotal)
		total += unreported * (as.link.replicas.Load() - 1)
	}
	as.mu.Unlock()

	if total > limit {
		as.Settle(client, at, amount, 0)
		return false
	}
	return true
}

// Settle implements spend.Book.
func (as *accounts) Settle(client string, at time.Time, setAside, cost int64) {
	as.add(client, at, part{total: cost - setAside, held: -setAside})
}

// Total implements spend.Book.
func (as *accounts) Total(client string, at time.Time, per spend.Period) int64 {
	as.mu.Lock()
	defer as.mu.Unlock()
	a := as.findLocked(client, at, per)
	return a.own.spent() + a.others.spent()
}

// add changes this replica's part of both the day and the month that hold a time.
func (as *accounts) add(client string, at time.Time, change part) {
	as.mu.Lock()
	defer as.mu.Unlock()
	for _, per := range []spend.Period{spend.Day, spend.Month} {
		a := as.findLocked(client, at, per)
		a.own.total += change.total
		a.own.held += change.held
		a.serial++
	}
}

// findLocked returns an account and marks it as used. Making a new one forgets those long unused.
func (as *accounts) findLocked(client string, at time.Time, per spend.Period) *account {
	entry := spend.Entry{Client: client, Period: per.Name(at)}
	a := as.all[entry]
	if a == nil {
		if as.all == nil {
			as.all = map[spend.Entry]*account{}
		}
		maps.DeleteFunc(as.all, func(_ spend.Entry, old *account) bool { return time.Since(old.used) > accountLifetime })
		a = &account{key: as.link.prefix + "spend:{" + url.QueryEscape(client) + "}:" + entry.Period}
		as.all[entry] = a
	}
	a.used = time.Now()
	return a
}

// exchange writes this replica's part of an account, and reads the others'.
func (as *accounts) exchange(timeout time.Duration, a *account) error {
	as.mu.Lock()
	own := a.own
	serial := a.serial
	began := time.Now()
	as.mu.Unlock()

	reply, err := as.link.eval(timeout, spendScript, []string{a.key}, []string{
		as.link.replica,
		strconv.FormatInt(serial, 10),
		strconv.FormatInt(own.total, 10),
		strconv.FormatInt(own.held, 10),
		strconv.Itoa(int(accountLifetime.Seconds())),
	})
	if err != nil {
		return err
	}
	others, ok := sumParts(reply)
	if !ok {
		return fmt.Errorf("the total at %s is damaged", a.key)
	}

	as.mu.Lock()
	defer as.mu.Unlock()
	// Several exchanges can be in flight at once, and get here in any order.
	if serial >= a.storedSerial {
		a.others = others
		a.storedTotal = own.total
		a.storedSerial = serial
		a.synced = began
	}
	return nil
}

// sumParts adds up the reply of spend.lua.
func sumParts(reply []string) (sum part, ok bool) {
	for i := 0; i+1 < len(reply); i += 2 {
		total, totalErr := strconv.ParseInt(reply[i], 10, 64)
		held, heldErr := strconv.ParseInt(reply[i+1], 10, 64)
		if totalErr != nil || heldErr != nil {
			return part{}, false
		}
		sum.total += total
		sum.held += held
	}
	return sum, true
}

// rewriteAll has the next flush write this replica's parts of the current periods again.
func (as *accounts) rewriteAll() {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.lastFailure = time.Now()
}

// unsaved returns the spend that Redis has not confirmed.
func (as *accounts) unsaved() spend.Unsaved {
	as.mu.Lock()
	defer as.mu.Unlock()
	unsaved := spend.Unsaved{}
	for entry, a := range as.all {
		if a.own.total > a.storedTotal {
			unsaved[entry] = a.own.total - a.storedTotal
		}
	}
	return unsaved
}

// flush exchanges every account that has changed, is stale, or may have been lost by Redis.
func (as *accounts) flush() error {
	now := time.Now()
	today := spend.Day.Name(now)
	thisMonth := spend.Month.Name(now)

	var due []*account
	as.mu.Lock()
	for entry, a := range as.all {
		changed := a.serial > a.storedSerial
		// An account that holds money is written regularly, or the others would take this replica for dead.
		inUse := a.used.After(a.synced) || a.own.held > 0
		stale := inUse && now.Sub(a.synced) > refreshEvery
		current := entry.Period == today || entry.Period == thisMonth
		doubtful := a.synced.Before(as.lastFailure) || now.Sub(a.synced) > rewriteEvery
		maybeLost := current && a.serial > 0 && doubtful
		if changed || stale || maybeLost {
			due = append(due, a)
		}
	}
	as.mu.Unlock()
	return inParallel(due, func(a *account) error { return as.exchange(as.link.timeouts.background, a) })
}
