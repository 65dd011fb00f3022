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

// spendScript writes one replica's part of a total, and returns the others' parts. A part is absolute
// and has a serial number, so writing it twice or late does no harm, and a Redis that has lost its
// data gets back what the living replicas spent.
var spendScript = valkey.NewLuaScript(`
local reply, newer = {}, ARGV[2] ~= '0'
local parts = redis.call('HGETALL', KEYS[1])
for i = 1, #parts, 2 do
  local serial, amount = string.match(parts[i + 1], '(%S+) (%S+)')
  if parts[i] == ARGV[1] then newer = tonumber(ARGV[2]) > tonumber(serial) else reply[#reply + 1] = amount end
end
if newer then
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2] .. ' ' .. ARGV[3])
  redis.call('EXPIRE', KEYS[1], ARGV[4])
end
return reply
`)

// accounts is a spend.Book in Redis.
type accounts struct {
	link *link
	mu   sync.Mutex // guards all and each account; never held while Redis is asked
	all  map[spend.Entry]*account
}

// account is one client's total for one period.
type account struct {
	key          string
	own, others  int64
	serial       int64 // counts the changes of own
	written      int64 // own, as Redis is known to have it
	confirmed    int64 // and its serial
	used, synced time.Time
}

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

// Add implements spend.Book.
func (as *accounts) Add(client string, at time.Time, amount int64) {
	as.mu.Lock()
	defer as.mu.Unlock()
	for _, per := range []spend.Period{spend.Day, spend.Month} {
		a := as.findLocked(client, at, per)
		a.own += amount
		a.serial++
	}
}

// Take implements spend.Book. It adds first and looks after, so of two replicas that race for the
// last of a budget, at least one sees the other.
func (as *accounts) Take(client string, at time.Time, per spend.Period, amount, limit int64) bool {
	as.Add(client, at, amount)
	as.mu.Lock()
	a := as.findLocked(client, at, per)
	own := a.own
	as.mu.Unlock()
	if !as.link.lost.Load() {
		as.link.fail(as.write(patience, a))
	}

	as.mu.Lock()
	total := a.others + own
	if as.link.lost.Load() { // the others may be spending as much as this one
		total += max(0, own-a.written) * (as.link.replicas.Load() - 1)
	}
	as.mu.Unlock()
	if total > limit {
		as.Add(client, at, -amount)
	}
	return total <= limit
}

// Total implements spend.Book.
func (as *accounts) Total(client string, at time.Time, per spend.Period) int64 {
	as.mu.Lock()
	defer as.mu.Unlock()
	a := as.findLocked(client, at, per)
	return a.own + a.others
}

func (as *accounts) write(timeout time.Duration, a *account) error {
	as.mu.Lock()
	own, serial := a.own, a.serial
	as.mu.Unlock()
	parts, err := as.link.eval(timeout, spendScript, []string{a.key},
		[]string{as.link.replica, fmt.Sprint(serial), fmt.Sprint(own), fmt.Sprint(int(keepFor.Seconds()))})
	if err != nil {
		return err
	}
	var others int64
	for _, part := range parts {
		n, err := strconv.ParseInt(part, 10, 64)
		if err != nil {
			return fmt.Errorf("the total at %s is damaged", a.key)
		}
		others += n
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	if serial >= a.confirmed {
		a.others, a.written, a.confirmed, a.synced = others, own, serial, time.Now()
	}
	return nil
}

func (as *accounts) sync(timeout time.Duration) error {
	var due []*account
	as.mu.Lock()
	for _, a := range as.all {
		if a.serial > a.confirmed || a.used.After(a.synced) && time.Since(a.synced) > refreshEvery {
			due = append(due, a)
		}
	}
	as.mu.Unlock()
	return each(due, func(a *account) error { return as.write(timeout, a) })
}
