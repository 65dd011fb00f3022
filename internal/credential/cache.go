package credential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/redact"
)

const (
	// refreshLead is how long before its end a grant is replaced, unless that is over half of its life.
	refreshLead = 5 * time.Minute
	// undatedRefresh is how often a grant that never expires is looked up again. Its owner may have replaced
	// it with one that has other rights, and a refusal for lack of rights does not show that.
	undatedRefresh = 5 * time.Minute
	// fetchTimeout leaves time for a chain that ends in a command-line tool.
	fetchTimeout = 15 * time.Second
	// waitAfterFailure bounds the wait for a source whose last fetch failed, so that one which hangs does
	// not keep every call from its fallback.
	waitAfterFailure = time.Second
	// The pause between fetches doubles with each failure in a row.
	shortestPause = 250 * time.Millisecond
	longestPause  = 10 * time.Second
	// maxCause is how many bytes of a source's error are kept.
	maxCause = 400
)

// Cache is the [Keeper] of a [Source]. It fetches nothing until it is first asked.
//
// At most one fetch runs at a time, on a goroutine that belongs to no caller and ends with its own
// timeout. Callers wait for it only if there is no grant that they can trust.
type Cache struct {
	source  Source
	region  string
	secrets redact.Secrets

	mu        sync.Mutex // guards the rest
	grant     *Grant     // nil before the first
	refused   bool       // the provider has refused grant
	expires   time.Time  // of grant, or zero for never
	refreshAt time.Time  // of grant
	fetch     *fetch     // in flight, or nil

	err     error         // of the last fetch
	pause   time.Duration // after the last fetch, if that failed
	retryAt time.Time     // the end of that pause

	renewedAt time.Time // when a refusal last made a fetch due
}

// fetch is one request to the source. Its results are set before done is closed.
type fetch struct {
	began time.Time
	wait  time.Duration // for how long from then callers wait for it
	done  chan struct{}
	grant *Grant
	err   error
}

// NewCache returns an empty cache, which adds whatever it fetches to secrets.
func NewCache(source Source, region string, secrets redact.Secrets) *Cache {
	return &Cache{source: source, region: region, secrets: secrets}
}

// Get implements [Keeper]. A grant that was refused is still better than none, since a refusal may be
// a stray one.
func (c *Cache) Get(ctx context.Context) (*Grant, error) {
	v := c.look(time.Now())
	expectsBetter := v.refused && v.err == nil
	if v.grant != nil && !expectsBetter {
		return v.grant, nil
	}
	fetched, err := v.await(ctx)
	if err != nil && v.grant != nil && ctx.Err() == nil {
		return v.grant, nil
	}
	return fetched, err
}

// view is what a cache has to offer at one moment.
type view struct {
	grant   *Grant // nil if there is none, or it has expired
	refused bool
	fetch   *fetch // nil if none is due, or the last one failed a moment ago
	err     error
}

// look starts a fetch if one is due.
func (c *Cache) look(now time.Time) view {
	c.mu.Lock()
	defer c.mu.Unlock()
	reached := func(t time.Time) bool { return !t.IsZero() && !now.Before(t) }

	due := c.grant == nil || c.refused || reached(c.refreshAt)
	if due && c.fetch == nil && !now.Before(c.retryAt) {
		c.fetch = &fetch{began: now, wait: fetchTimeout, done: make(chan struct{})}
		if c.err != nil {
			c.fetch.wait = waitAfterFailure
		}
		go c.run(c.fetch)
	}

	v := view{refused: c.refused, fetch: c.fetch, err: c.err}
	if !reached(c.expires) {
		v.grant = c.grant
	}
	return v
}

var errNoAnswer = fmt.Errorf("their source did not answer within %v", fetchTimeout)

// await returns the outcome of the fetch that was due.
func (v view) await(ctx context.Context) (*Grant, error) {
	if v.fetch == nil {
		return nil, v.err
	}
	timer := time.NewTimer(time.Until(v.fetch.began.Add(v.fetch.wait)))
	defer timer.Stop()
	select {
	case <-v.fetch.done:
		return v.fetch.grant, v.fetch.err
	case <-timer.C:
		return nil, cmp.Or(v.err, errNoAnswer)
	case <-ctx.Done():
		return nil, errors.New("their source had not answered when the attempt's time ran out")
	}
}

func (c *Cache) run(f *fetch) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	grant, err := c.source.Fetch(ctx, c.region)
	switch {
	case err == nil:
		c.secrets.Add(grant.Secrets...)
		f.grant = grant
	case ctx.Err() != nil:
		f.err = errNoAnswer
	default:
		f.err = c.fitToShow(err)
	}
	c.record(time.Now(), f)
	close(f.done)
}

// record takes in the outcome of a fetch. A failure leaves the old grant in use for as long as it lasts.
func (c *Cache) record(now time.Time, f *fetch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetch = nil
	c.err = f.err
	if f.err != nil {
		c.pause = min(max(2*c.pause, shortestPause), longestPause)
		c.retryAt = now.Add(c.pause)
		return
	}
	c.pause = 0
	c.grant = f.grant
	c.refused = false
	c.expires, c.refreshAt = schedule(now, f.grant.Expires)
}

// schedule returns until when a grant is used, and from when it is replaced. The times are by the wall
// clock, which goes on while a machine sleeps.
func schedule(now, stated time.Time) (expires, refreshAt time.Time) {
	if stated.IsZero() {
		return time.Time{}, now.Add(undatedRefresh).Round(0)
	}
	life := stated.Sub(now)
	if life <= 0 {
		// This machine's clock may be wrong, so the provider is left to judge.
		life = 2 * longestPause
	}
	life = max(life, 2*shortestPause)
	expires = now.Add(life).Round(0)
	return expires, expires.Add(-min(refreshLead, life/2))
}

// Renew implements [Keeper].
func (c *Cache) Renew(ctx context.Context, refused *Grant) (bool, error) {
	now := time.Now()
	c.noteRefusal(now, refused)
	v := c.look(now)
	next := v.grant
	if next == nil || v.refused {
		var err error
		next, err = v.await(ctx)
		if err != nil {
			return false, err
		}
	}
	return !slices.Equal(next.Secrets, refused.Secrets), nil
}

// noteRefusal has a refused grant replaced, unless it has only just replaced another and has never
// worked. The trouble is then not its age, and the source is spared.
func (c *Cache) noteRefusal(now time.Time, refused *Grant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	renewalDidNotHelp := !refused.accepted.Load() && now.Sub(c.renewedAt) < longestPause
	if c.grant == refused && !renewalDidNotHelp {
		c.refused = true
		c.renewedAt = now
	}
}

// opaque matches what is too long to be a word, and so may be a secret that was never handed to Weir.
var opaque = regexp.MustCompile(`[\w+=~-]{32,}`)

// fitToShow returns a source's error as one short line with nothing in it that looks like a secret.
func (c *Cache) fitToShow(err error) error {
	text := string(c.secrets.FromError([]byte(err.Error())))
	text = opaque.ReplaceAllString(text, redact.Placeholder)
	text = strings.Join(strings.Fields(text), " ")
	return errors.New(strings.ToValidUTF8(text[:min(len(text), maxCause)], ""))
}
