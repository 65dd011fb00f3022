package weirredis

import (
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
	refreshEvery = 2 * time.Second // of a total that is in use
	keepFor      = 70 * 24 * time.Hour
)

// spendScript writes one replica's part of a total, and returns the others' parts, each followed by
// how much of it is only set aside. A part is absolute and has a serial number, so writing it twice or
// late does no harm, and a Redis that has lost its data gets back what the living replicas spent. What
// was set aside by a replica that has not written for a minute counts as spent.
var spendScript = valkey.NewLuaScript(`
local reply, newer, now = {}, ARGV[2] ~= '0', redis.call('TIME')[1]
local parts = redis.call('HGETALL', KEYS[1])
for i = 1, #parts, 2 do
  local serial, amount, held, at = string.match(parts[i + 1], '(%S+) (%S+) (%S+) (%S+)')
  if parts[i] == ARGV[1] then
    newer = tonumber(ARGV[2]) >= tonumber(serial)
  else
    reply[#reply + 1] = amount
    reply[#reply + 1] = now - at < 60 and held or '0'
  end
end
if newer then
  redis.call('HSET', KEYS[1], ARGV[1], table.concat({ARGV[2], ARGV[3], ARGV[4], now}, ' '))
  redis.call('EXPIRE', KEYS[1], ARGV[5])
end
return reply
`)

// accounts is a spend.Book in Redis.
type accounts struct {
	link    *link
	mu      sync.Mutex // guards the rest and each account; never held while Redis is asked
	all     map[spend.Entry]*account
	doubted time.Time // when Redis last failed, and so may have lost its data
}

// account is one client's total for one period.
type account struct {
	key          string
	own, others  part
	serial       int64 // counts the changes of own
	written      int64 // own.total, as Redis is known to have it
	confirmed    int64 // and its serial
	used, synced time.Time
}

// part is some of a total, and how much of that is only set aside.
type part struct{ total, held int64 }

func (as *accounts) findLocked(client string, at time.Time, per spend.Period) *account {
	e := spend.Entry{Client: client, Period: per.Name(at)}
	if as.all[e] == nil {
		if as.all == nil {
			as.all = map[spend.Entry]*account{}
		}
		maps.DeleteFunc(as.all, func(_ spend.Entry, a *account) bool { return time.Since(a.used) > keepFor })
		as.all[e] = &account{key: as.link.prefix + "spend:{" + url.QueryEscape(client) + "}:" + e.Period}
	}
	as.all[e].used = time.Now()
	return as.all[e]
}

// Settle implements spend.Book.
func (as *accounts) Settle(client string, at time.Time, setAside, cost int64) {
	as.add(client, at, part{cost - setAside, -setAside})
}

func (as *accounts) add(client string, at time.Time, p part) {
	as.mu.Lock()
	defer as.mu.Unlock()
	for _, per := range []spend.Period{spend.Day, spend.Month} {
		a := as.findLocked(client, at, per)
		a.own = part{a.own.total + p.total, a.own.held + p.held}
		a.serial++
	}
}

// Take implements spend.Book. It adds first and looks after, so of two replicas that race for the
// last of a budget, at least one sees the other.
func (as *accounts) Take(client string, at time.Time, per spend.Period, amount, limit int64) bool {
	as.add(client, at, part{amount, amount})
	as.mu.Lock()
	a := as.findLocked(client, at, per)
	own := a.own.total
	as.mu.Unlock()
	if !as.link.lost.Load() {
		as.link.fail(as.write(patience, a))
	}

	as.mu.Lock()
	total := a.others.total + own
	if as.link.lost.Load() { // the others may be spending as much as this one
		total += max(0, own-a.written) * (as.link.replicas.Load() - 1)
	}
	as.mu.Unlock()
	if total > limit {
		as.Settle(client, at, amount, 0)
	}
	return total <= limit
}

// Total implements spend.Book.
func (as *accounts) Total(client string, at time.Time, per spend.Period) int64 {
	as.mu.Lock()
	defer as.mu.Unlock()
	a := as.findLocked(client, at, per)
	return a.own.total - a.own.held + a.others.total - a.others.held
}

func (as *accounts) write(timeout time.Duration, a *account) error {
	as.mu.Lock()
	own, serial, began := a.own, a.serial, time.Now()
	as.mu.Unlock()
	parts, err := as.link.eval(timeout, spendScript, []string{a.key},
		[]string{as.link.replica, fmt.Sprint(serial), fmt.Sprint(own.total), fmt.Sprint(own.held), fmt.Sprint(int(keepFor.Seconds()))})
	if err != nil {
		return err
	}
	var sums [2]int64
	for i, text := range parts {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return fmt.Errorf("the total at %s is damaged", a.key)
		}
		sums[i%2] += n
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	if serial >= a.confirmed {
		a.others, a.written, a.confirmed, a.synced = part{sums[0], sums[1]}, own.total, serial, began
	}
	return nil
}

// doubt has this replica's parts of the current totals written again.
func (as *accounts) doubt() {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.doubted = time.Now()
}

func (as *accounts) sync(timeout time.Duration) error {
	var due []*account
	now := time.Now()
	day, month := spend.Day.Name(now), spend.Month.Name(now)
	as.mu.Lock()
	for e, a := range as.all {
		inUse, current := a.used.After(a.synced) || a.own.held > 0, e.Period == day || e.Period == month
		if a.serial > a.confirmed || inUse && now.Sub(a.synced) > refreshEvery || current && a.serial > 0 && a.synced.Before(as.doubted) {
			due = append(due, a)
		}
	}
	as.mu.Unlock()
	return each(due, func(a *account) error { return as.write(timeout, a) })
}
