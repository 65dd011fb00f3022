package weirredis

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/fleet"
)

// maxNews bounds the changes of breakers that are kept, in Redis and here.
const maxNews = 4096

// beatScript counts the living replicas, adds one's news and returns what it has not read. Each item
// is scored by a serial number, which is the time in microseconds unless that would repeat one.
var beatScript = valkey.NewLuaScript(`
local replicas, news = KEYS[1], KEYS[2]
local function exact(n) return string.format('%.17g', n) end
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
if ARGV[2] == 'leave' then
  redis.call('ZREM', replicas, ARGV[1])
  return {}
end
-- After a freeze all seem dead. The first to return gives the others time to do so.
local newest = redis.call('ZRANGE', replicas, -1, -1, 'WITHSCORES')[2]
if newest and newest + 0 < now - 2e6 and redis.call('ZSCORE', replicas, ARGV[1]) then
  for _, other in ipairs(redis.call('ZRANGE', replicas, 0, -1)) do redis.call('ZADD', replicas, exact(now), other) end
end
redis.call('ZADD', replicas, exact(now), ARGV[1])
redis.call('ZREMRANGEBYSCORE', replicas, '-inf', exact(now - 5e6))

local serial = tonumber(redis.call('ZRANGE', news, -1, -1, 'WITHSCORES')[2]) or 0
for i = 4, #ARGV do
  serial = math.max(serial + 1, now)
  redis.call('ZADD', news, exact(serial), exact(serial) .. ' ' .. ARGV[1] .. ' ' .. ARGV[i])
end
redis.call('ZREMRANGEBYRANK', news, 0, -1 - ARGV[3])
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, 3600) end
local reply = redis.call('ZRANGEBYSCORE', news, '(' .. ARGV[2], '+inf')
table.insert(reply, 1, exact(now) .. ' ' .. redis.call('ZCARD', replicas))
return reply
`)

// news carries the changes of breakers between replicas.
type news struct {
	link *link
	read uint64 // the last serial; only sync touches it

	mu    sync.RWMutex // guards the rest
	told  []string
	heard map[string]fleet.News
}

// Tell implements fleet.Store.
func (n *news) Tell(name string, change breaker.Change) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.heard, name)
	if !n.link.lost.Load() && len(n.told) < maxNews {
		n.told = append(n.told, fmt.Sprint(name, " ", change.To, " ", change.For.Microseconds()))
		n.link.nudge()
	}
}

// Heard implements fleet.Store.
func (n *news) Heard(name string) (fleet.News, bool) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	item, ok := n.heard[name]
	return item, ok
}

func (n *news) keys() []string {
	return []string{n.link.prefix + "{fleet}:replicas", n.link.prefix + "{fleet}:news"}
}

func (n *news) sync(timeout time.Duration, beat bool) error {
	n.mu.Lock()
	told := n.told
	n.told = nil
	n.mu.Unlock()
	if !beat && len(told) == 0 {
		return nil
	}
	args := append([]string{n.link.replica, strconv.FormatUint(n.read, 10), strconv.Itoa(maxNews)}, told...)
	reply, err := n.link.eval(timeout, beatScript, n.keys(), args)
	if err != nil {
		return err
	}
	var serverNow, replicas int64
	if _, err := fmt.Sscan(reply[0], &serverNow, &replicas); err != nil {
		return err
	}
	n.link.replicas.Store(replicas)

	n.mu.Lock()
	defer n.mu.Unlock()
	for _, text := range reply[1:] {
		var item fleet.News
		var replica, name string
		var rest int64
		if _, err := fmt.Sscan(text, &item.Serial, &replica, &name, &item.State, &rest); err != nil {
			continue
		}
		if n.heard == nil || len(n.heard) == maxNews {
			n.heard = map[string]fleet.News{}
		}
		item.Until = time.Now().Add(time.Duration(int64(item.Serial)+rest-serverNow) * time.Microsecond)
		if n.read, n.heard[name] = item.Serial, item; replica == n.link.replica {
			delete(n.heard, name)
		}
	}
	return nil
}

func (n *news) leave() error {
	_, err := n.link.eval(connectTimeout, beatScript, n.keys(), []string{n.link.replica, "leave"})
	return err
}
