// Package weirredis lets the replicas of a program share quotas, breakers and spend through Redis or
// Valkey, be it one server or a cluster:
//
//	store, err := weirredis.Open("redis://127.0.0.1:6379", weirredis.Options{})
//	...
//	defer store.Close()
//	t, err := weir.New(weir.Config{Store: store})
//
// A request waits 90 ms for Redis, or up to 250 ms for one that is far away. While it is slow or gone,
// each replica keeps to its share of every limit, and it rejoins by itself.
package weirredis

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir"
)

const (
	defaultPrefix = "weir"
	// keyFormat is part of every key. It changes only with a migration.
	keyFormat = "1"
)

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
	shared // Its methods are for Weir to call, and are not part of the stable API.
	link   *link
}

var _ weir.Store = (*Store)(nil)

// shared gathers the methods of a Store from the things that replicas share.
type shared struct {
	*ledgers  // quotas
	*news     // changes of breakers
	*accounts // spend
	history   // usage, which only a gateway keeps
}

// Open connects to the server at a redis:// or rediss:// URL, which may hold a user, a password and a
// database. Whether it is a cluster is found out; further nodes can be named as in ?addr=host:port.
// With ?master_set=name, the addresses are those of sentinels.
//
// It fails if the URL is bad or the server refuses the password. A server that cannot be reached is
// reported to OnChange, and joined when it can be.
func Open(url string, o Options) (*Store, error) {
	return openURL(url, o, defaultTimeouts())
}

func openURL(url string, o Options, limits timeouts) (*Store, error) {
	option, err := valkey.ParseURL(url)
	if err != nil {
		// The parser's error is left out, because it may quote the password.
		return nil, errors.New("weirredis: the URL must be like redis://user:password@host:6379/0, or begin with rediss:// for TLS")
	}
	// In a cluster, the first braces of a key choose its hash slot.
	if strings.ContainsAny(o.Prefix, "{}") {
		return nil, errors.New("weirredis: the prefix must not hold braces")
	}
	if option.TLSConfig != nil && o.TLS != nil {
		host := option.TLSConfig.ServerName
		option.TLSConfig = o.TLS.Clone()
		option.TLSConfig.ServerName = cmp.Or(o.TLS.ServerName, host)
	}
	return connect(withSentinel(option, url), o, limits)
}

// connect makes a Store that reaches its server as option says.
func connect(option valkey.ClientOption, o Options, limits timeouts) (*Store, error) {
	option.DisableCache = true
	option.DisableRetry = true // A script that is run twice would take twice.
	option.AlwaysPipelining = true
	option.PipelineMultiplex = -1 // This means one connection to each server.
	option.Dialer.Timeout = limits.background
	option.Sentinel.Dialer = option.Dialer
	option.ConnWriteTimeout = limits.background

	prefix := cmp.Or(o.Prefix, defaultPrefix) + ":" + keyFormat + ":"
	l := newLink(option, prefix, limits, o.OnChange)
	if _, err := l.heartbeat(); err != nil {
		if wrongSettings.MatchString(err.Error()) {
			l.close()
			return nil, fmt.Errorf("weirredis: %w", err)
		}
		l.setLost(err)
	}
	l.running.Go(l.run)
	parts := shared{ledgers: &l.ledgers, news: &l.news, accounts: &l.accounts, history: history{link: l}}
	return &Store{shared: parts, link: l}, nil
}

// Close writes what is pending and leaves the fleet. Close the Transport first. If spend could not be
// saved, the error says how much.
func (s *Store) Close() error { return s.link.close() }
