package weirredis

// During an upgrade, replicas of two releases share one Redis. These tests hold today's code to the
// keys that release 7a6dd3b wrote: it must understand them, and write the same ones itself.
//
// testdata/7a6dd3b/keys.json is every key of a real Redis 7.0 at one moment, while two gateways of
// that release were calling its simulator. record.sh, beside it, made it. Never edit or regenerate
// the file with later code. The tests run on virtual time, set to the moment of the recording.

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

// recording is the contents of a Redis at one moment.
type recording struct {
	UnixMilli int64                  `json:"unix_ms"`
	Keys      map[string]recordedKey `json:"keys"`
}

type recordedKey struct {
	Type     string            `json:"type"`
	TTLMilli int64             `json:"ttl_ms"`
	Contents map[string]string `json:"contents"` // a hash's fields and values, or a sorted set's members and scores
}

func (k recordedKey) ttl() time.Duration { return time.Duration(k.TTLMilli) * time.Millisecond }

// The client in the recording. Its name needs escaping in a key.
const recordedClient = "team {a}"

// recordedQuotas says whose quota each digest in the recording names.
var recordedQuotas = map[string]string{
	"6b7db16937a59a234f900f53bfe9d49d": "the model configured",
	"1f2741aef5376133d89ba691e1099981": "the model stated",
	"e7e6a1ab77ca34d2800d25196f31e559": "the model guessed",
	"5693530e58ec976d15cc534074f4cade": "the model paused",
	"0b21f83b8e07a832df4f9d44d862438f": "the model down",
	"05af7a77d5c887051e1986fde02cd87f": "the model parked",
	"cd576546f00eb3f0ff6516558a2f7503": "the model recovered",
	"2f55f3fc96fa1fbdc87c49c477d821b5": "the model busy",
	"da04f0c78e293e946cf03bb836eeb11e": "a model that is not listed",
	"419a37affff8fc16ceeaee95fe50d74b": "the counting of tokens",
	"9a513510bcd611a871af649e29d653c1": "the group pool",
	"1f7b6c14499189cbc82cf3a389cc83af": "the client",
	"71e357af1f68842d44171dcfaa2c2b79": "a caller's own key",
}

// upgrade is a Redis and a replica of today's code that has the configuration of record.sh.
type upgrade struct {
	*testing.T
	release   recording
	redis     *miniredis.Miniredis
	providers byPort
	transport *weir.Transport
}

// byPort sends each request to the simulator that stands for its port.
type byPort map[string]*weirtest.Provider

func (p byPort) RoundTrip(req *http.Request) (*http.Response, error) {
	return p[req.URL.Port()].RoundTrip(req)
}

// atRecording runs f at the moment of the recording, with an empty Redis and no replica yet.
func atRecording(t *testing.T, f func(*upgrade)) {
	text, err := os.ReadFile("testdata/7a6dd3b/keys.json")
	if err != nil {
		t.Fatal(err)
	}
	var release recording
	if err := json.Unmarshal(text, &release); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.UnixMilli(release.UnixMilli)))
		u := &upgrade{T: t, release: release, redis: newVirtualRedis(t), providers: byPort{}}
		for port := 47101; port <= 47108; port++ {
			u.providers[strconv.Itoa(port)] = weirtest.New(weirtest.Config{})
		}
		f(u)
	})
}

// restore puts every recorded key into Redis.
func (u *upgrade) restore() {
	for name, key := range u.release.Keys {
		for field, value := range key.Contents {
			if key.Type == "hash" {
				u.redis.HSet(name, field, value)
				continue
			}
			score, err := strconv.ParseFloat(value, 64)
			if err != nil {
				u.Fatal(err)
			}
			if _, err := u.redis.ZAdd(name, score, field); err != nil {
				u.Fatal(err)
			}
		}
		u.redis.SetTTL(name, key.ttl())
	}
}

// startReplica makes the Transport. A call waits at most maxWait for quota.
func (u *upgrade) startReplica(maxWait time.Duration) {
	at := func(port string) weir.Provider {
		return weir.Provider{BaseURL: "http://127.0.0.1:" + port + "/v1", APIKey: "key"}
	}
	keyless := at("47101")
	keyless.APIKey = ""
	anthropic := at("47101")
	anthropic.API = weir.Anthropic
	price := &weir.Price{Output: 10_000}
	pool := weir.Policy{Limits: weir.Limits{Group: "pool", RPD: new(4)}}
	opensFor := func(d time.Duration) weir.Policy {
		return weir.Policy{Breaker: weir.Breaker{ConsecutiveFailures: new(1), OpenFor: &d}}
	}

	transport, err := weir.New(weir.Config{
		Store: openVirtual(u.T, u.redis, Options{OnChange: failIfLost(u.T)}),
		Base:  u.providers,
		Defaults: weir.Policy{
			MaxTokens: new(20),
			Retry:     weir.Retry{MaxRetries: new(0), MaxThrottled: new(0)},
			Queue:     weir.Queue{MaxWait: &maxWait},
		},
		Providers: map[string]weir.Provider{
			"plain": at("47101"), "keyless": keyless, "anthropic": anthropic,
			"stated": at("47102"), "guessed": at("47103"), "paused": at("47104"), "down": at("47105"),
			"parked": at("47106"), "recovered": at("47107"), "busy": at("47108"),
		},
		Models: map[string]weir.Model{
			"configured": {Provider: "plain", Price: price, Policy: weir.Policy{Limits: weir.Limits{RPM: new(600), RPD: new(5), TPM: new(10_000)}}},
			"grouped-a":  {Provider: "plain", Policy: pool},
			"grouped-b":  {Provider: "plain", Policy: pool},
			"own-key":    {Provider: "keyless"},
			"counted":    {Provider: "anthropic"},
			"stated":     {Provider: "stated"},
			"guessed":    {Provider: "guessed"},
			"paused":     {Provider: "paused"},
			"down":       {Provider: "down", Policy: opensFor(10 * time.Minute)},
			"parked":     {Provider: "parked"},
			"recovered":  {Provider: "recovered", Policy: opensFor(time.Second)},
			"busy":       {Provider: "busy", Price: price, Policy: weir.Policy{Limits: weir.Limits{Concurrency: new(1)}}},
			"*":          {Provider: "plain"},
			// This one is not in the recording. It lets the client call without spending.
			"free": {Provider: "plain", Price: &weir.Price{}},
		},
		Clients: map[string]weir.Client{
			recordedClient: {Limits: weir.Limits{RPD: new(7)}, Budget: &weir.Budget{USD: 1, Per: weir.Day}},
		},
	})
	if err != nil {
		u.Fatal(err)
	}
	u.Cleanup(func() { transport.Close() })
	u.transport = transport
}

// post makes a call with the caller's key of the recording, and returns why it failed, or "".
func (u *upgrade) post(ctx context.Context, path, model string) string {
	body := `{"model":"` + model + `","messages":[{"role":"user","content":"Hello."}]}`
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer sk-caller")
	resp, err := u.transport.RoundTrip(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.Header.Get("X-Weir-Reason")
}

func (u *upgrade) call(model string) string {
	return u.post(u.Context(), "/v1/chat/completions", model)
}

func (u *upgrade) callAsClient(model string) string {
	return u.post(weir.WithClient(u.Context(), recordedClient), "/v1/chat/completions", model)
}

// wantReasons makes one call for each reason, where "" stands for an answer.
func (u *upgrade) wantReasons(call func(model string) string, model string, reasons ...string) {
	u.Helper()
	for i, want := range reasons {
		if got := call(model); got != want {
			u.Errorf("call %d of %s ended with %q, want %q", i+1, model, got, want)
		}
	}
}

func (u *upgrade) status(model string) weir.ModelStatus {
	u.Helper()
	for _, m := range u.transport.Snapshot().Models {
		if m.Model == model {
			return m
		}
	}
	u.Fatalf("the snapshot has no model %s", model)
	return weir.ModelStatus{}
}

func (u *upgrade) wantLimit(model, source, unit string, limit float64) {
	u.Helper()
	limits := u.status(model).Limits
	for _, l := range limits {
		if l.Source == source && l.Unit == unit && l.Limit == limit {
			return
		}
	}
	u.Errorf("%s has no %s limit of %v %s among %+v", model, source, limit, unit, limits)
}

func (u *upgrade) wantSpent(cents weir.USD) {
	u.Helper()
	if got, want := u.transport.Snapshot().Clients[0].Budget.Spent, cents*weir.Dollar/100; got != want {
		u.Errorf("the client has spent %v, want %v", got, want)
	}
}

func TestTheReleasesKeysAreUnderstood(t *testing.T) {
	for name, check := range map[string]func(*upgrade){
		"three of a model's five calls a day are used": func(u *upgrade) {
			u.wantReasons(u.call, "configured", "", "", "rate_limited")
		},
		"two of a group's four are used": func(u *upgrade) {
			u.wantReasons(u.call, "grouped-a", "")
			u.wantReasons(u.call, "grouped-b", "", "rate_limited")
		},
		"four of a client's seven are used": func(u *upgrade) {
			u.wantReasons(u.callAsClient, "free", "", "", "", "rate_limited")
		},
		"stated limits are adopted": func(u *upgrade) {
			u.wantReasons(u.call, "stated", "")
			u.wantLimit("stated", "stated", "requests", 50)
			u.wantLimit("stated", "stated", "tokens", 30_000)
		},
		"a guessed limit is adopted": func(u *upgrade) {
			u.wantReasons(u.call, "guessed", "")
			limits := u.status("guessed").Limits
			// The release paced at 570 a minute. The pace moves a little with each call.
			if len(limits) != 1 || limits[0].Source != "guessed" || limits[0].Limit < 540 || limits[0].Limit > 630 {
				u.Errorf("the limits are %+v, want a guess of about 570 requests", limits)
			}
		},
		"a pause of ten minutes holds": func(u *upgrade) {
			u.wantReasons(u.call, "paused", "rate_limited")
			if left := u.status("paused").Paused; left.Round(10*time.Second) != 10*time.Minute {
				u.Errorf("paused for %v", left)
			}
		},
		"a slot is held until its lease ends": func(u *upgrade) {
			time.Sleep(7 * time.Second)
			u.wantReasons(u.call, "busy", "rate_limited", "") // The lease has over 9 s left, and a call waits 2 s.
		},
		"breakers are as the news left them": func(u *upgrade) {
			u.call("down")
			u.call("parked")
			u.wantReasons(u.call, "recovered", "")
			for model, want := range map[string]weir.BreakerState{"down": weir.BreakerOpen, "parked": weir.BreakerParked, "recovered": weir.BreakerClosed} {
				if got := u.status(model).Breaker; got != want {
					u.Errorf("%s is %s, want %s", model, got, want)
				}
			}
			if calls := u.providers["47105"].Stats().Calls + u.providers["47106"].Stats().Calls; calls > 0 {
				u.Errorf("%d calls went to models that are out of service", calls)
			}
		},
		"48 cents are spent and 20 set aside": func(u *upgrade) {
			// A call sets aside 20 cents and costs 16, so only one more fits in the dollar. The next waits in
			// vain for what the release's replica has set aside.
			u.wantReasons(u.callAsClient, "configured", "", "rate_limited")
			u.wantSpent(48 + 16)
			// Once the release's replica has been silent for a minute, what it set aside counts as spent.
			time.Sleep(time.Minute)
			u.wantReasons(u.callAsClient, "configured", "budget_exceeded")
			u.wantSpent(48 + 16 + 20)
		},
		"a month's budget finds the same total": func(u *upgrade) {
			err := u.transport.Reload(weir.Config{Clients: map[string]weir.Client{recordedClient: {Budget: &weir.Budget{USD: 1, Per: weir.Month}}}})
			if err != nil {
				u.Fatal(err)
			}
			u.transport.Snapshot() // A total is fetched in the background once it has been asked for.
			time.Sleep(3 * time.Second)
			u.wantSpent(48)
		},
		"both replicas are counted beside this one": func(u *upgrade) {
			if replicas, _ := u.redis.ZMembers("weir:1:{fleet}:replicas"); len(replicas) != 3 {
				u.Errorf("the replicas are %q", replicas)
			}
		},
		"quotas with no limit are carried on": func(u *upgrade) {
			u.wantReasons(u.call, "own-key", "")
			u.wantReasons(u.call, "unlisted", "")
			if reason := u.post(u.Context(), "/v1/messages/count_tokens", "counted"); reason != "" {
				u.Errorf("counting tokens ended with %q", reason)
			}
			for _, digest := range []string{"71e357af1f68842d44171dcfaa2c2b79", "da04f0c78e293e946cf03bb836eeb11e", "419a37affff8fc16ceeaee95fe50d74b"} {
				// The first word says when the ledger was made, and the third counts its admissions.
				name := "weir:1:{" + digest + "}:state"
				before := strings.Fields(u.release.Keys[name].Contents["books"])
				after := strings.Fields(u.redis.HGet(name, "books"))
				if after[0] != before[0] || after[2] != "2" {
					u.Errorf("the ledger of %s went from %q to %q", recordedQuotas[digest], before[:3], after[:3])
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			atRecording(t, func(u *upgrade) {
				u.restore()
				u.startReplica(2 * time.Second)
				check(u)
			})
		})
	}
}

// The calls of record.sh, made by today's code on an empty Redis, leave only the release's keys.
// This pins the name that is derived for each kind of quota, and the layout of each value.
func TestTheReleasesKeysAreWritten(t *testing.T) {
	atRecording(t, func(u *upgrade) {
		u.providers["47102"].SetQuota(weirtest.Quota{RPM: 50, TPM: 30_000})
		u.providers["47103"].SetQuota(weirtest.Quota{RPM: 60, Burst: 3, Hints: weirtest.Silent})
		u.providers["47104"].SetScript(weirtest.Always(weirtest.Status(429).WithHeader("Retry-After", "600")))
		u.providers["47105"].SetScript(weirtest.Always(weirtest.Status(503)))
		u.providers["47106"].SetScript(weirtest.Always(weirtest.NoCredit()))
		u.providers["47107"].SetScript(weirtest.Always(weirtest.Status(503)).First(1))
		u.providers["47108"].SetScript(weirtest.Always(weirtest.BlackHole()))
		u.startReplica(time.Minute)

		for range 10 {
			u.call("guessed")
		}
		u.call("recovered")
		time.Sleep(1500 * time.Millisecond)
		for _, model := range []string{"recovered", "grouped-a", "grouped-b", "own-key", "unlisted", "down", "paused", "stated", "stated", "parked"} {
			u.call(model)
		}
		u.post(u.Context(), "/v1/messages/count_tokens", "counted")
		for range 3 {
			u.callAsClient("configured")
		}
		go u.callAsClient("busy")
		time.Sleep(time.Second)

		for _, name := range u.redis.Keys() {
			// The release has no log of a quota's last minute, and never reads one. It lies beside the state.
			if stem, isMinute := strings.CutSuffix(name, ":minute"); isMinute {
				name = stem + ":state"
			}
			if _, recorded := u.release.Keys[name]; !recorded {
				u.Errorf("%s is not a key of the release", name)
			}
		}
		for name, want := range u.release.Keys {
			// The release backed a stated limit with a window, and today's code has nothing to log for one.
			if name != "weir:1:{1f2741aef5376133d89ba691e1099981}:log" {
				u.wantKeyLike(name, want)
			}
		}
		if got, want := newsIn(u.read("weir:1:{fleet}:news")), newsIn(u.release.Keys["weir:1:{fleet}:news"]); !slices.Equal(got, want) {
			u.Errorf("the news is %q, want %q", got, want)
		}
	})
}

// read returns a key as it is now, without the scores of a sorted set.
func (u *upgrade) read(name string) recordedKey {
	key := recordedKey{Type: u.redis.Type(name), TTLMilli: u.redis.TTL(name).Milliseconds(), Contents: map[string]string{}}
	fields, _ := u.redis.HKeys(name)
	for _, field := range fields {
		key.Contents[field] = u.redis.HGet(name, field)
	}
	members, _ := u.redis.ZMembers(name)
	for _, member := range members {
		key.Contents[member] = ""
	}
	return key
}

func (u *upgrade) wantKeyLike(name string, want recordedKey) {
	u.Helper()
	got := u.read(name)
	if got.Type != want.Type {
		_, rest, _ := strings.Cut(name, "{")
		digest, _, _ := strings.Cut(rest, "}")
		u.Errorf("%s (%s) has the type %q, want %q", name, recordedQuotas[digest], got.Type, want.Type)
		return
	}
	if got.ttl().Round(time.Minute) != want.ttl().Round(time.Minute) {
		u.Errorf("%s lasts %v, want %v", name, got.ttl(), want.ttl())
	}
	for _, field := range jsonField.FindAllString(got.Contents["json"], -1) {
		if !strings.Contains(want.Contents["json"], field) {
			u.Errorf("%s has the field %s, which the release would drop", name, field)
		}
	}
	if got, want := layoutOf(got), layoutOf(want); !slices.Equal(got, want) {
		u.Errorf("%s is laid out as\n%q, want\n%q", name, got, want)
	}
}

var jsonField = regexp.MustCompile(`"\w+":`)

// These are the parts of a value that differ from run to run, in the order in which layoutOf masks them.
var varying = []struct {
	pattern *regexp.Regexp
	mask    string
}{
	{regexp.MustCompile(`"Guess":.*,"Version"`), "GUESS"}, // Today's has only some of the release's fields.
	{regexp.MustCompile(`\b(true|false)\b`), "BOOL"},
	{regexp.MustCompile(`\b[0-9a-f]{32}\b`), "DIGEST"},
	{regexp.MustCompile(`\b[A-Z2-7]{12}\b`), "REPLICA"},
	{regexp.MustCompile(`"\d{4}-\d\d-\d\dT[^"]+"`), "TIME"},
	{regexp.MustCompile(`-?\d[\d.]*(e[-+]?\d+)?`), "N"},
}

// layoutOf returns the distinct entries of a key, with names, times and numbers masked.
func layoutOf(key recordedKey) []string {
	layouts := map[string]bool{}
	for entry, value := range key.Contents {
		// The line is empty unless a replica is waiting at that very moment.
		if key.Type == "hash" && entry != "line" {
			entry += " = " + value
		}
		for _, v := range varying {
			entry = v.pattern.ReplaceAllString(entry, v.mask)
		}
		layouts[entry] = true
	}
	return slices.Sorted(maps.Keys(layouts))
}

// newsIn returns the breaker's name, state and duration from each item, in order.
func newsIn(key recordedKey) (news []string) {
	for _, item := range slices.Sorted(maps.Keys(key.Contents)) {
		news = append(news, strings.Join(strings.Fields(item)[2:], " "))
	}
	return news
}
