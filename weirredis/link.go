package weirredis

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"
)

const (
	heartbeatEvery  = 250 * time.Millisecond
	replicaIDLength = 12
	// maxParallel bounds the scripts that the background goroutine has in flight.
	maxParallel = 64
)

// timeouts bound the waits for Redis. Missing any of them means that Redis is lost.
type timeouts struct {
	// A script that a call is waiting on gets a few round trips, within these bounds.
	minRequest time.Duration
	maxRequest time.Duration

	background time.Duration // for connecting, and for a script that no call is waiting on
}

func defaultTimeouts() timeouts {
	return timeouts{minRequest: 90 * time.Millisecond, maxRequest: 250 * time.Millisecond, background: 2 * time.Second}
}

var errTimeout = errors.New("no answer in time")

// link is one replica's connection to Redis, and the goroutine that writes to it in the background.
//
// A call talks to Redis only to take quota or money. Everything else is noted in memory, and written
// by the background goroutine when it is woken or at the next heartbeat.
//
// A link is either up or lost. Any script that fails makes it lost, and from then on no call talks
// to Redis. Heartbeats go on, and the first whose own round trip is quick enough makes the link up
// again, however long it then takes to write what is pending.
type link struct {
	option   valkey.ClientOption
	timeouts timeouts
	prefix   string // begins every key
	replica  string // this process's random name in the fleet

	client    atomic.Pointer[valkey.Client] // nil until the first connection, and the link is lost until then
	replicas  atomic.Int64                  // the size of the fleet as last known, with this replica
	lastLease atomic.Int64                  // the number of the latest lease, over all quotas

	roundTrips roundTrips
	// redial says that the client may be tied to the wrong server. Only one goroutine at a time
	// touches it: that of Open, then the background one, then that of Close.
	redial bool

	ledgers  ledgers
	gauges   gauges
	news     news
	accounts accounts

	lost     atomic.Bool
	changing sync.Mutex // is held while onChange runs, so that changes are told in order
	onChange func(error)

	wakeup  chan struct{}
	ctx     context.Context // ends when the link is closed
	stop    context.CancelFunc
	running sync.WaitGroup
}

// newLink returns a link that has not connected, and whose goroutine has not been started.
func newLink(option valkey.ClientOption, prefix string, limits timeouts, onChange func(error)) *link {
	l := &link{
		option:   option,
		timeouts: limits,
		prefix:   prefix,
		replica:  rand.Text()[:replicaIDLength],
		onChange: onChange,
		wakeup:   make(chan struct{}, 1),
	}
	l.ledgers = ledgers{link: l, active: map[*ledger]bool{}}
	l.news.link = l
	l.accounts.link = l
	l.replicas.Store(1)
	l.ctx, l.stop = context.WithCancel(context.Background())
	return l
}

// run is the background goroutine.
func (l *link) run() {
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.wakeup:
			if l.lost.Load() {
				continue
			}
			if err := l.flush(); err != nil {
				l.fail(err)
			}
		case <-ticker.C:
			roundTrip, err := l.heartbeat()
			if err != nil {
				l.fail(err)
			} else if l.quickEnough(roundTrip) {
				l.setLost(nil)
				l.gauges.readDue()
			}
		}
	}
}

// wake asks the background goroutine to flush soon. It does not block.
func (l *link) wake() {
	select {
	case l.wakeup <- struct{}{}:
	default:
	}
}

// heartbeat says that this replica is alive, reads the news, and writes what was pending by then. It
// returns how long the first of these took, which is one round trip whatever the traffic.
func (l *link) heartbeat() (time.Duration, error) {
	if err := l.dial(); err != nil {
		return 0, err
	}
	began := time.Now()
	if err := l.news.exchange(); err != nil {
		// After a failover, the connection leads to a server that answers READONLY, or not at all.
		l.redial = true
		return 0, err
	}
	roundTrip := time.Since(began)
	l.roundTrips.add(roundTrip)
	return roundTrip, cmp.Or(l.ledgers.flush(), l.accounts.flush())
}

// flush writes all that is pending. It needs a client.
func (l *link) flush() error {
	if err := l.news.flush(); err != nil {
		return err
	}
	return cmp.Or(l.ledgers.flush(), l.accounts.flush())
}

// dial makes a new client, which resolves the address afresh, unless there is one that works.
func (l *link) dial() error {
	if l.client.Load() != nil && !l.redial {
		return nil
	}
	client, err := newClient(l.option)
	if err != nil {
		return err
	}
	l.redial = false
	old := l.client.Swap(&client)
	if old != nil {
		// Closing can wait for a server that does not answer.
		l.running.Go((*old).Close)
	}
	return nil
}

// eval runs a script and returns its reply. After errTimeout, the script may still be run.
func (l *link) eval(timeout time.Duration, script *valkey.Lua, keys, args []string) ([]string, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout, errTimeout)
	defer cancel()
	// The client can overstay its context while it reconnects, so it gets a goroutine of its own.
	done := make(chan valkey.ValkeyResult, 1)
	go func() { done <- script.Exec(ctx, *l.client.Load(), keys, args) }()
	select {
	case result := <-done:
		if result.Error() != nil && ctx.Err() != nil {
			return nil, errTimeout
		}
		return result.AsStrSlice()
	case <-ctx.Done():
		return nil, errTimeout
	}
}

// fail notes that a script has failed.
func (l *link) fail(err error) {
	l.accounts.rewriteAll() // Redis may come back without its data.
	l.setLost(err)
}

// setLost makes the link lost for a cause, or up if that is nil, and tells onChange if that is a change.
func (l *link) setLost(cause error) {
	l.changing.Lock()
	defer l.changing.Unlock()
	lost := cause != nil
	wasLost := l.lost.Swap(lost)
	if lost != wasLost && l.onChange != nil {
		l.onChange(cause)
	}
}

// close stops the goroutine, writes what is pending and leaves the fleet. Closing again does nothing.
func (l *link) close() error {
	if l.ctx.Err() != nil {
		return nil
	}
	l.stop()
	l.running.Wait()
	// A call that is still in flight must fall back on its local share, and not use a closed client.
	defer l.lost.Store(true)

	err := l.leave()
	if err != nil {
		// A failover may have gone unnoticed so far, and there will be no later chance.
		l.accounts.rewriteAll()
		l.redial = true
		err = l.leave()
	}
	client := l.client.Load()
	if client != nil {
		(*client).Close()
	}
	l.running.Wait()

	unsaved := l.accounts.unsaved()
	neverJoined := client == nil
	if neverJoined && len(unsaved) == 0 {
		return nil
	}
	return unsaved.Explain(err)
}

// leave writes what is pending, and takes this replica out of the fleet. Spend goes first, because
// the rest mends itself with time.
func (l *link) leave() error {
	if err := l.dial(); err != nil {
		return err
	}
	if err := l.accounts.flush(); err != nil {
		return err
	}
	if err := l.flush(); err != nil {
		return err
	}
	return l.news.leave()
}

// inParallel calls f for all items, several at a time so that their commands share round trips. It
// stops after a group in which any failed, and returns that group's first error.
func inParallel[T any](items []T, f func(T) error) error {
	for group := range slices.Chunk(items, maxParallel) {
		errs := make([]error, len(group))
		var wg sync.WaitGroup
		for i, item := range group {
			wg.Go(func() { errs[i] = f(item) })
		}
		wg.Wait()
		if err := cmp.Or(errs...); err != nil {
			return err
		}
	}
	return nil
}
