package enginetest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/credential"
	"github.com/weir/weir/weirtest"
)

// login is a source of tokens that takes a while, and can be made to fail.
type login struct {
	*Tokens
	takes     time.Duration
	undated   bool // it does not say when its tokens expire
	down      atomic.Bool
	failsFrom int64 // if not zero, the number of the first fetch to find it down
	fetches   atomic.Int64
}

func newLogin(t *testing.T, life, takes time.Duration) *login {
	t.Cleanup(func() { time.Sleep(time.Minute) }) // A fetch may outlast the test's calls.
	return &login{Tokens: NewTokens(life, Faulty(weirtest.Status(401))), takes: takes}
}

func (*login) Cloud() string { return string(weir.Azure) }

func (l *login) Fetch(ctx context.Context, _ string) (*credential.Grant, error) {
	if l.fetches.Add(1) == l.failsFrom {
		l.down.Store(true)
	}
	select {
	case <-time.After(l.takes):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l.down.Load() {
		return nil, errors.New("the login is down\nfor " + strings.Repeat("s3cr3t", 8))
	}
	token, expires := l.Issue()
	if l.undated {
		expires = time.Time{}
	}
	return &credential.Grant{Token: token, Secrets: []string{token}, Expires: expires}, nil
}

// rig returns a rig with n models, of which the first takes the login's tokens.
func (l *login) rig(t *testing.T, n int) *Rig {
	return RigFor(t, OnCloud(weir.Policy{}, n, l), l, Healthy())
}

func TestCloudTokens(t *testing.T) {
	Virtual(t, "they expire under load, and only the first calls wait", func(t *testing.T) {
		l := newLogin(t, 20*second, 2*second)
		r := l.rig(t, 1)
		replies := r.Crowd(500, 200*time.Millisecond, Plain)
		WantAllWhole(t, replies)
		Equal(t, "requests", len(r.Sent()), 500)
		for i, reply := range replies[11:] {
			Equal(t, fmt.Sprint("time of call ", 11+i), reply.Took, 0)
		}
		Between(t, "tokens", l.Issued(), 8, 10)
	})
	Virtual(t, "they are revoked under load", func(t *testing.T) {
		l := newLogin(t, time.Hour, second)
		l.WantNoCallLostToRevocation(t, l.rig(t, 1))
	})
	Virtual(t, "those that never expire are looked up again, and no call waits for that", func(t *testing.T) {
		l := newLogin(t, time.Hour, second)
		l.undated = true
		replies := l.rig(t, 1).Crowd(15, time.Minute, Plain)
		WantAllWhole(t, replies)
		for _, reply := range replies[1:] {
			Equal(t, "time", reply.Took, 0)
		}
		Equal(t, "tokens", l.Issued(), 3)
	})
	Virtual(t, "a request that is not a model call is sent again too", func(t *testing.T) {
		l := newLogin(t, time.Hour, 0)
		l.healthy = Canned(200, "{}")
		l.refuse = Canned(401, "{}")
		r := l.rig(t, 1)
		for target, want := range map[string]int{"/v1/models": 200, "/v1/models/m": 200, "/v1/files": 403} {
			req, _ := http.NewRequest(http.MethodGet, target, nil)
			Do(r, req).Want(t, want)
			l.Revoke()
		}
	})
	Virtual(t, "a fetch outlives the caller who began it", func(t *testing.T) {
		l := newLogin(t, time.Hour, 2*second)
		r := l.rig(t, 1)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(second, cancel)
		Equal(t, "error", Do(r, Request(ctx, ChatPath, Plain)).Err, context.Canceled)
		Equal(t, "the next call's time", r.Chat(Plain).Took, second)
		Equal(t, "fetches", l.fetches.Load(), 1)
	})
	Virtual(t, "the old one serves while the login is down", func(t *testing.T) {
		l := newLogin(t, time.Hour, 0)
		r := l.rig(t, 1)
		r.Chat(Plain).Want(t, 200)
		l.down.Store(true)
		time.Sleep(58 * time.Minute)
		WantAllWhole(t, r.Crowd(300, 200*time.Millisecond, Plain))
		Between(t, "fetches", int(l.fetches.Load()), 5, 13)
	})
	Virtual(t, "a stray refusal while the login is down does not cost the old one", func(t *testing.T) {
		l := newLogin(t, time.Hour, second)
		r := RigFor(t, OnCloud(weir.Policy{}, 1, l), FaultyAtFirst(1, weirtest.Status(401)))
		l.failsFrom = 2
		WantAllWhole(t, r.Crowd(10, second, Plain))
		Equal(t, "tokens", l.Issued(), 1)
	})
	Virtual(t, "without one the call falls back, and nothing is held against the model", func(t *testing.T) {
		l := newLogin(t, time.Hour, 0)
		l.down.Store(true)
		r := l.rig(t, 2)
		for _, reply := range r.Crowd(50, 100*time.Millisecond, Plain) {
			reply.Want(t, 200, "X-Weir-Model", "b", "X-Weir-Attempts", "1")
			Equal(t, "time", reply.Took, 0)
		}
		Equal(t, "changes of the breaker", len(r.EventsOf(weir.EventBreaker)), 0)
		l.down.Store(false)
		time.Sleep(10 * second)
		r.Chat(Plain).Want(t, 200, "X-Weir-Model", "a")
	})
	Virtual(t, "a login that hangs delays only the first calls by much", func(t *testing.T) {
		r := newLogin(t, time.Hour, time.Hour).rig(t, 2)
		replies := r.Crowd(60, second, Plain)
		WantAllWhole(t, replies)
		for _, reply := range replies[15:] {
			Between(t, "time", reply.Took, 0, second)
		}
	})
	Virtual(t, "with no fallback a blip is waited out, and an outage names its cause", func(t *testing.T) {
		l := newLogin(t, time.Minute, 0)
		r := l.rig(t, 1)
		l.down.Store(true)
		time.AfterFunc(100*time.Millisecond, func() { l.down.Store(false) })
		r.Chat(Plain).Want(t, 200)
		l.down.Store(true)
		time.Sleep(time.Hour)
		got := r.Chat(Plain)
		got.Want(t, 502, "X-Weir-Reason", "provider_credentials")
		Contains(t, "error", got.Body, `no credentials for provider \"a\": the login is down for [redacted]`)
	})
	Virtual(t, "refusals that no token cures do not wear out the login", func(t *testing.T) {
		l := newLogin(t, time.Hour, 0)
		r := RigFor(t, OnCloud(weir.Policy{}, 2, l), Faulty(weirtest.Status(401)), Healthy())
		WantAllWhole(t, r.Crowd(50, 100*time.Millisecond, Plain))
		Equal(t, "tokens", l.Issued(), 2)
	})
	Virtual(t, "they replace the caller's key, are never echoed, and survive a reload", func(t *testing.T) {
		const token = "planted-token-000001"
		l := newLogin(t, time.Hour, 0)
		r := RigFor(t, OnCloud(weir.Policy{}, 1, l), Canned(400, `{"error":{"message":"`+token+`"}}`, "X-Echo", token))
		for range 2 {
			got := r.Chat(Plain, "X-Api-Key", "mine")
			got.Want(t, 400, "X-Echo", "")
			Equal(t, "reply", got.Body, `{"error":{"message":"[redacted]"}}`)
			r.MustReload(t, OnCloud(weir.Policy{}, 2, l))
		}
		Equal(t, "tokens", l.Issued(), 1)
		Equal(t, "the caller's key", r.Sent()[0].Header.Get("X-Api-Key"), "")
	})
}

func TestCredentialsThatAreMisconfigured(t *testing.T) {
	for want, p := range map[string]weir.Provider{
		"weirazure.Credentials()":      {Cloud: weir.Azure},
		"cloud: must be azure":         {Credentials: new(login)},
		"both Credentials and a key":   {Cloud: weir.Azure, Credentials: new(login), APIKey: "k"},
		"api_key_file: cannot be used": {APIKey: "k", APIKeyFile: "key"},
		"providers.a.api_key_file: ":   {APIKeyFile: filepath.Join(t.TempDir(), "missing")},
	} {
		p.BaseURL = "http://a/v1"
		_, err := weir.New(weir.Config{Providers: map[string]weir.Provider{"a": p}})
		Contains(t, "error", fmt.Sprint(err), want)
	}
}

// mountedKey is a key in a folder laid out as Kubernetes mounts a secret.
type mountedKey struct {
	t   *testing.T
	dir string
}

func (m mountedKey) path() string { return filepath.Join(m.dir, "key") }

// swap writes the text to a new folder, and points the link to the data at that.
func (m mountedKey) swap(text string) {
	version, err := os.MkdirTemp(m.dir, "version")
	next := filepath.Join(m.dir, "next")
	if err := errors.Join(err,
		os.WriteFile(filepath.Join(version, "key"), []byte(text), 0o600),
		os.Symlink(version, next),
		os.Rename(next, filepath.Join(m.dir, "data")),
	); err != nil {
		m.t.Fatal(err)
	}
}

func rigWithKeyFile(t *testing.T, key string, providers ...http.RoundTripper) (*Rig, mountedKey) {
	m := mountedKey{t, t.TempDir()}
	if err := os.Symlink(filepath.Join("data", "key"), m.path()); err != nil {
		t.Skip("symbolic links cannot be made here:", err)
	}
	m.swap(key)
	c := Pair(weir.Policy{}, len(providers))
	c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", APIKeyFile: m.path()}
	return RigFor(t, c, providers...), m
}

func TestKeyFiles(t *testing.T) {
	Virtual(t, "they change under load, and the old key ends at once", func(t *testing.T) {
		account := NewTokens(time.Hour, Faulty(weirtest.Status(401)))
		key, _ := account.Issue()
		r, file := rigWithKeyFile(t, key, account)
		var wg sync.WaitGroup
		var replies []Reply
		wg.Go(func() { replies = r.Crowd(300, 20*time.Millisecond, Plain) })
		for range 8 {
			time.Sleep(701 * time.Millisecond)
			account.Revoke()
			key, _ = account.Issue()
			file.swap(key + "\n")
		}
		wg.Wait()
		WantAllWhole(t, replies)
		Between(t, "requests", len(r.Sent()), 301, 308)
	})
	Virtual(t, "a new key is taken up, and a file of no use changes nothing", func(t *testing.T) {
		r, file := rigWithKeyFile(t, "first", Healthy())
		for _, change := range []func(){
			func() { file.swap("second") },
			func() { file.swap("") },
			func() { file.swap("two\nlines") },
			func() { os.Remove(file.path()) },
		} {
			change()
			time.Sleep(second)
			r.Chat(Plain, "Authorization", "Bearer mine").Want(t, 200)
		}
		for _, sent := range r.Sent() {
			Equal(t, "key", sent.Header.Get("Authorization"), "Bearer second")
		}
	})
	for name, refusal := range map[string]weirtest.Fault{"refused": weirtest.Status(401), "out of credit": weirtest.NoCredit()} {
		Virtual(t, "a new key unparks one that was "+name, func(t *testing.T) {
			account := NewTokens(time.Hour, Faulty(refusal))
			r, file := rigWithKeyFile(t, "useless", account, Healthy())
			r.Crowd(5, second, Plain)
			Equal(t, "hosts once it is parked", strings.HasSuffix(r.Hosts(), "bbb"), true)
			key, _ := account.Issue()
			file.swap(key)
			time.Sleep(second)
			r.Chat(Plain).Want(t, 200, "X-Weir-Model", "a")
		})
	}
	Virtual(t, "a reload keeps the last good key, unless the path is new", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "key")
		Equal(t, "writing", os.WriteFile(path, []byte("first"), 0o600), nil)
		c := four(routes{"chat": listed("a")})
		p := c.Providers["a"]
		p.APIKey, p.APIKeyFile = "", path
		c.Providers["a"] = p
		r := RigFor(t, c, Healthy())
		Equal(t, "removing", os.Remove(path), nil)

		p.Pool.Connections = new(7)
		c.Providers["a"] = p
		r.MustReload(t, c)
		r.Chat(Plain).Want(t, 200)
		Equal(t, "key", r.Sent()[0].Header.Get("Authorization"), "Bearer first")

		p.APIKeyFile += "-other"
		c.Providers["a"] = p
		Contains(t, "the error", fmt.Sprint(r.Reload(c)), "providers.a.api_key_file")

		Equal(t, "writing", os.WriteFile(path, []byte("second"), 0o600), nil)
		time.Sleep(second)
		r.Chat(Plain).Want(t, 200)
		Equal(t, "the next key", r.Sent()[1].Header.Get("Authorization"), "Bearer second")
	})
	Virtual(t, "neither the old key nor the new one is echoed", func(t *testing.T) {
		r, file := rigWithKeyFile(t, "the-old-key", Canned(400, `{"error":{"message":"the-old-key the-new-key"}}`))
		file.swap("the-new-key")
		time.Sleep(second)
		Equal(t, "reply", r.Chat(Plain).Body, `{"error":{"message":"[redacted] [redacted]"}}`)
	})
}
