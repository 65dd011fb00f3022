// Package weirredis lets the replicas of a program share quotas, breakers and spend through Redis or
// Valkey, be it one server or a cluster:
//
//	store, err := weirredis.Open("redis://127.0.0.1:6379", weirredis.Options{})
//	...
//	defer store.Close()
//	t, err := weir.New(weir.Config{Store: store})
//
// No request waits over 100 ms for Redis. While it is slow or gone, each replica keeps to its share
// of every limit, and it rejoins by itself.
package weirredis

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir"
)

const (
	// format is part of every key. It changes only with a migration.
	format = "1"

	connectTimeout = 2 * time.Second
	beatEvery      = 250 * time.Millisecond
	renewEvery     = 3 * time.Second // leases last 10 s
)

// patience is how long a request waits for Redis. Only tests change it.
var patience = 90 * time.Millisecond

// wrongSettings matches the refusals that waiting does not cure, unlike LOADING or CLUSTERDOWN.
var wrongSettings = regexp.MustCompile(`WRONGPASS|NOAUTH|NOPERM|AUTH <password>|DB index`)

// Options are the optional settings of a [Store].
type Options struct {
	// Prefix begins every key, and keeps apart fleets that use one Redis. Empty means "weir".
	Prefix string
	// TLS replaces the default settings for a rediss:// URL.
	TLS *tls.Config
	// OnChange is told the cause when Redis is lost, and nil when it is back. It should return quickly.
	OnChange func(error)
}

// Store is a [weir.Store] in Redis. It is safe for concurrent use.
type Store struct {
	shared // the methods are Weir's own business
	link   *link
}

var _ weir.Store = (*Store)(nil)

// Open connects to the server at a redis:// or rediss:// URL, which may hold a user, a password and a
// database. Whether it is a cluster is found out; further nodes can be named as in ?addr=host:port.
//
// It fails if the URL is bad or the server refuses the password. A server that cannot be reached is
// reported to OnChange, and joined when it can be.
func Open(url string, o Options) (*Store, error) {
	option, err := valkey.ParseURL(url)
	if err != nil { // which may quote the password
		return nil, errors.New("weirredis: the URL must be like redis://user:password@host:6379/0, or begin with rediss:// for TLS")
	}
	if strings.ContainsAny(o.Prefix, "{}") {
		return nil, errors.New("weirredis: the prefix must not hold braces")
	}
	if option.TLSConfig != nil && o.TLS != nil {
		name := option.TLSConfig.ServerName
		option.TLSConfig = o.TLS.Clone()
		option.TLSConfig.ServerName = cmp.Or(o.TLS.ServerName, name)
	}
	return connect(option, o)
}

// connect makes a Store that reaches its server as option says.
func connect(option valkey.ClientOption, o Options) (*Store, error) {
	option.DisableCache, option.DisableRetry, option.AlwaysPipelining = true, true, true
	option.PipelineMultiplex = -1 // one connection a server
	option.Dialer.Timeout, option.ConnWriteTimeout = connectTimeout, connectTimeout

	l := &link{
		option: option, prefix: cmp.Or(o.Prefix, "weir") + ":" + format + ":", replica: rand.Text()[:12],
		onChange: o.OnChange, wake: make(chan struct{}, 1),
	}
	l.ledgers.link, l.news.link, l.accounts.link = l, l, l
	l.ledgers.busy = map[*ledger]bool{}
	l.replicas.Store(1)
	l.ctx, l.stop = context.WithCancel(context.Background())
	if err := l.sync(true); err != nil {
		if wrongSettings.MatchString(err.Error()) {
			l.close()
			return nil, fmt.Errorf("weirredis: %w", err)
		}
		l.change(err)
	}
	l.running.Go(l.run)
	return &Store{shared: shared{&l.ledgers, &l.news, &l.accounts}, link: l}, nil
}

// Close writes what is pending and leaves the fleet. Close the Transport first.
func (s *Store) Close() error { return s.link.close() }

// shared is the parts of a weir.Store.
type shared struct {
	*ledgers
	*news
	*accounts
}

// link is the connection to Redis, and the goroutine that writes behind the requests' backs.
type link struct {
	option          valkey.ClientOption
	prefix, replica string
	client          atomic.Pointer[valkey.Client]
	replicas        atomic.Int64 // as last known
	leases          atomic.Int64 // counts those given out

	ledgers  ledgers
	news     news
	accounts accounts

	lost     atomic.Bool
	changing sync.Mutex // orders the calls of onChange
	onChange func(error)

	wake    chan struct{}
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (l *link) run() {
	beat := time.NewTicker(beatEvery)
	defer beat.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.wake:
			if !l.lost.Load() {
				l.fail(l.sync(false))
			}
		case <-beat.C:
			began := time.Now()
			if err := l.sync(true); err != nil {
				l.fail(err)
			} else if time.Since(began) < patience {
				l.change(nil)
			}
		}
	}
}

// sync writes all that is pending. With beat, it also says that this replica lives and reads the news.
func (l *link) sync(beat bool) error {
	if l.client.Load() == nil {
		client, err := valkey.NewClient(l.option)
		if err != nil {
			if client != nil {
				client.Close()
			}
			return err
		}
		l.client.Store(&client)
	}
	if err := l.news.sync(connectTimeout, beat); err != nil {
		return err
	}
	return cmp.Or(l.ledgers.sync(connectTimeout), l.accounts.sync(connectTimeout))
}

// nudge has what is pending written soon.
func (l *link) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

var errSlow = errors.New("no answer in time")

// eval runs a script, and returns within timeout even if the client is busy reconnecting.
func (l *link) eval(timeout time.Duration, script *valkey.Lua, keys, args []string) ([]string, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout, errSlow)
	defer cancel()
	done := make(chan valkey.ValkeyResult, 1)
	go func() { done <- script.Exec(ctx, *l.client.Load(), keys, args) }()
	select {
	case result := <-done:
		if ctx.Err() == nil || result.Error() == nil {
			return result.AsStrSlice()
		}
	case <-ctx.Done():
	}
	return nil, errSlow
}

// each calls f for all items, several at a time so that their commands share round trips. It returns
// the first error.
func each[T any](items []T, f func(T) error) error {
	const atOnce = 64
	for len(items) > 0 {
		errs := make([]error, min(len(items), atOnce))
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { errs[i] = f(items[i]) })
		}
		wg.Wait()
		if err := cmp.Or(errs...); err != nil {
			return err
		}
		items = items[len(errs):]
	}
	return nil
}

func (l *link) fail(err error) {
	if err != nil {
		l.accounts.doubt()
		l.change(err)
	}
}

func (l *link) change(err error) {
	l.changing.Lock()
	defer l.changing.Unlock()
	if lost := err != nil; l.lost.Swap(lost) != lost && l.onChange != nil {
		l.onChange(err)
	}
}

func (l *link) close() (err error) {
	if l.ctx.Err() != nil {
		return nil
	}
	l.stop()
	l.running.Wait()
	if client := l.client.Load(); client != nil {
		if err = l.sync(false); err == nil {
			err = l.news.leave()
		}
		(*client).Close()
	}
	l.lost.Store(true) // a call that is still in flight finds its share
	return err
}
