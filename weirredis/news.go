package weirredis

import (
	_ "embed"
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

//go:embed news.lua
var newsSource string

var newsScript = valkey.NewLuaScript(numbersSource + newsSource)

// news carries the changes of breakers between replicas.
//
// Redis holds one log of changes for the whole fleet. Each heartbeat appends this replica's and reads
// what is new, so calls never wait for it. Delivery is not guaranteed: a replica that misses a change
// finds out from its own attempts.
type news struct {
	link     *link
	lastRead uint64 // a serial; only exchange touches it, and that never runs twice at once

	mu     sync.RWMutex // guards the rest
	outbox []string     // this replica's changes, each as "name state microseconds"
	// heard has the latest change of each breaker, but only where another replica made it.
	heard map[string]fleet.News
}

// Tell implements fleet.Store.
func (n *news) Tell(name string, change breaker.Change) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.heard, name)
	// A change that is made while Redis is lost would be stale by the time that it could be sent.
	if n.link.lost.Load() || len(n.outbox) >= maxNews {
		return
	}
	n.outbox = append(n.outbox, fmt.Sprintf("%s %s %d", name, change.To, change.For.Microseconds()))
	n.link.wake()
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

// flush is exchange, but only if this replica has something to tell.
func (n *news) flush() error {
	n.mu.RLock()
	empty := len(n.outbox) == 0
	n.mu.RUnlock()
	if empty {
		return nil
	}
	return n.exchange()
}

// exchange publishes this replica's changes, and learns the others' and the size of the fleet.
func (n *news) exchange() error {
	n.mu.Lock()
	changes := n.outbox
	n.outbox = nil
	n.mu.Unlock()

	args := append([]string{n.link.replica, strconv.FormatUint(n.lastRead, 10), strconv.Itoa(maxNews)}, changes...)
	reply, err := n.link.eval(n.link.timeouts.background, newsScript, n.keys(), args)
	if err != nil {
		return err
	}
	var serverMicros, replicas int64
	if _, err := fmt.Sscan(reply[0], &serverMicros, &replicas); err != nil {
		return err
	}
	n.link.replicas.Store(replicas)

	n.mu.Lock()
	defer n.mu.Unlock()
	for _, item := range reply[1:] {
		n.readLocked(item, serverMicros)
	}
	return nil
}

// readLocked takes in one item of the log, given the server's time. It skips one that it cannot parse.
func (n *news) readLocked(text string, serverMicros int64) {
	var item fleet.News
	var author, name string
	var forMicros int64
	if _, err := fmt.Sscan(text, &item.Serial, &author, &name, &item.State, &forMicros); err != nil {
		return
	}
	n.lastRead = item.Serial
	if n.heard == nil || len(n.heard) == maxNews {
		n.heard = map[string]fleet.News{}
	}
	if author == n.link.replica {
		delete(n.heard, name) // This replica's own change is later than any that it has heard.
		return
	}
	// A serial is also the server's time of publishing, so the replicas' clocks need not agree.
	leftMicros := int64(item.Serial) + forMicros - serverMicros
	item.Until = time.Now().Add(time.Duration(leftMicros) * time.Microsecond)
	n.heard[name] = item
}

// leave takes this replica out of the count of the fleet.
func (n *news) leave() error {
	_, err := n.link.eval(n.link.timeouts.background, newsScript, n.keys(), []string{n.link.replica, "leave"})
	return err
}
