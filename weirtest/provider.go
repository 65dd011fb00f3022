package weirtest

import (
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir/internal/clock"
)

// Config describes a provider. With the zero Config, every call is answered at once.
type Config struct {
	Key    string   // the API key that calls must carry; empty accepts any
	Models []string // the models that exist; nil accepts any name
	Quota  Quota    // shared by all models and keys
	Script Script   // chooses each call's fault; nil means none

	// Cloud has the provider take that cloud's paths and credentials, and no others. On Bedrock, Key
	// is also the secret of any access key that signs a call.
	Cloud Cloud
	// TokenLifetime, with a Cloud, has the provider issue temporary credentials that last so long. A
	// call must then carry those, or Key.
	TokenLifetime time.Duration

	OutputTokens    int           // the length of an answer; zero means 16
	FirstToken      time.Duration // the wait for the first token
	TokensPerSecond float64       // the pace of the rest; zero means no wait

	// Spread varies each call's times by a log-normal factor with this sigma.
	// At 0.5, about one call in twelve takes over twice as long as the median.
	Spread float64
	// Tail is the share of calls that wait from 10 to 1,000 times FirstToken, on a Pareto curve.
	Tail float64
	// Seed fixes the draws for Spread and Tail.
	Seed uint64

	// Strict also refuses what the format's own vendor refuses and some compatible servers take:
	// unknown fields, and OpenAI's limits on names and ids.
	Strict bool

	// ToolCalls scripts a task. The model makes the first of these calls whose tool a request offers,
	// and answers a result with text that repeats it. If none is offered, it answers in text.
	ToolCalls []ToolCall
	// ParallelCalls is the most tool calls in one answer, up to 128; zero means 1.
	ParallelCalls int

	// Plan, if set, is handed the plan that the fields above give for a call,
	// and returns the one to follow. It may be called concurrently.
	Plan func(Call, Plan) Plan
}

// Call is a well-formed request, as a [Script] or Config.Plan sees it. They must
// not change Header or Body.
type Call struct {
	// Seq numbers calls from 1, and Elapsed is the time since call 1.
	// Both start afresh after [Provider.SetScript].
	Seq     int
	Elapsed time.Duration

	Path   string
	Model  string
	Stream bool
	Header http.Header
	Body   []byte
}

// Stats counts a provider's work. Calls is the sum of the six fields after it.
type Stats struct {
	Calls     int
	Answered  int // sent whole
	Refused   int // given a 429 by the quota
	Faulted   int // failed by the script, whatever the status
	Invalid   int // malformed, or with a wrong key, path or model
	Cancelled int // left by the caller before the end or the fault
	InFlight  int

	PeakInFlight int
	InputTokens  int // of the calls that the quota let through and that have ended
	OutputTokens int // sent to those calls

	Logins  int // temporary credentials that were issued; these are not calls
	Expired int // those of the invalid calls whose credentials had expired
}

// Provider is a simulated provider, and is safe for concurrent use. It answers
// any host and, unless it is a cloud, any base path.
// Its memory does not grow with the number of calls.
type Provider struct {
	config Config // never changed; its Script and Quota are only the initial ones
	issuer issuer

	// mu guards all below. It is never held while a Script, Config.Plan or Quota.Charge runs.
	mu        sync.Mutex
	script    Script
	seq       int       // the number of the latest call under this script
	firstCall time.Time // when call 1 under this script came
	limiter   limiter
	stats     Stats

	expiredUpTo int // the serial number of the last token that ExpireTokens ended
}

// New returns a provider with its quota unspent. It needs no closing.
func New(c Config) *Provider {
	p := &Provider{config: c, issuer: newIssuer(), script: c.Script}
	p.limiter.setQuota(c.Quota)
	return p
}

// SetScript replaces the script for calls yet to come. Nil mends the provider.
func (p *Provider) SetScript(s Script) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script = s
	p.seq = 0
}

// SetQuota replaces the quota. What was spent under a limit stays spent,
// unless that limit is lifted or its Window changes.
func (p *Provider) SetQuota(q Quota) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limiter.setQuota(q)
}

// Stats returns the counts so far.
func (p *Provider) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// number fills in a call's Seq and Elapsed, and returns the script that they count under.
func (p *Provider) number(c *Call, clk clock.Clock) Script {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := clk.Now() // It is read under the lock, so that a later call never has an earlier time.
	p.seq++
	if p.seq == 1 {
		p.firstCall = now
	}
	c.Seq = p.seq
	c.Elapsed = now.Sub(p.firstCall)
	return p.script
}

// admit puts a call that costs so many tokens to the quota, and counts it. One that passes is in
// flight until its exchange is settled.
func (p *Provider) admit(clk clock.Clock, tokens int) decision {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.limiter.admit(clk.Now(), tokens, p.stats.InFlight)
	if d.refused() {
		p.stats.addRefused()
	} else {
		p.stats.addInFlight()
	}
	return d
}

// quota returns the quota in force.
func (p *Provider) quota() Quota {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.limiter.quota
}

// updateStats changes the stats under the lock.
func (p *Provider) updateStats(change func(*Stats)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.stats)
}

// Each call is added to the stats once, by one of the four methods below, which keeps Calls the sum
// of its parts. A call that was added as in flight later moves to another part.

func (s *Stats) addInFlight() {
	s.Calls++
	s.InFlight++
	s.PeakInFlight = max(s.PeakInFlight, s.InFlight)
}

func (s *Stats) addRefused() {
	s.Calls++
	s.Refused++
}

func (s *Stats) addFaulted() {
	s.Calls++
	s.Faulted++
}

func (s *Stats) addInvalid() {
	s.Calls++
	s.Invalid++
}
